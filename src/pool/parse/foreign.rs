//! Files that are given as a pool by mistake. An error about one of their fields would mislead.

use super::FIELDS;
use super::node::{Node, Shape};
use crate::pool::Invalid;

/// `error`, or a better one if the text is some other tool's.
pub fn explain(error: Invalid, text: &str, root: Option<Node>) -> Invalid {
    let Some(kind) = root.and_then(kind_of).or_else(|| is_ini(text).then_some(INVENTORY)) else {
        return error;
    };
    error.flaw.because(format_args!(
        "this is no pool document{kind}; one needs `consumers`, and usually `producers`, \
         as in {{consumers: [db-1, db-2, db-3], producers: [web-1]}}"
    ))
}

const INVENTORY: &str = ", but seems to be an Ansible inventory";

fn kind_of(root: Node) -> Option<&'static str> {
    let has = |node: Node, wanted: &dyn Fn(&str, Node) -> bool| {
        let mut found = false;
        // A list's items come with an empty key.
        let _ = node.children(&mut |key, value| {
            found = found || wanted(key, value);
            Ok(())
        });
        found
    };
    let has_grandchild =
        |names: &[&str]| has(root, &|_, child| has(child, &|key, _| names.contains(&key)));
    let is_field = |key: &str| {
        let key = format!("{key:.32}").to_lowercase();
        key == "<<" || FIELDS.iter().any(|field| strsim::osa_distance(field, &key) <= 2)
    };
    match root.shape() {
        _ if root.is_empty() => None,
        Shape::List if has_grandchild(&["targets"]) => {
            Some(", but seems to be Prometheus's file_sd")
        }
        Shape::Map if has_grandchild(&["hosts", "children", "hostvars"]) => Some(INVENTORY),
        Shape::Map if has_grandchild(&["value"]) && has_grandchild(&["type"]) => {
            Some(", but seems to be Terraform's output")
        }
        Shape::Map if has(root, &|key, _| is_field(key)) => None,
        Shape::Map | Shape::List | Shape::Scalar | Shape::Null => Some(""),
    }
}

fn is_ini(text: &str) -> bool {
    let mut lines = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']));
    lines.next().is_some_and(|first| first.starts_with('[') && first.ends_with(']'))
        && lines.next().is_some()
}
