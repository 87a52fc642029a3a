//! Another tool's file is sometimes given as a pool by mistake. An error about one of its fields
//! would mislead, so this file recognises the common ones and says what they seem to be.

use super::syntax::{MERGE_KEY, Node, Shape};
use crate::pool::error::Invalid;
use crate::pool::fields;

/// Returns a better error than `error` if `text` is no pool document at all, and `error` otherwise.
/// `root` is the parsed text, if it could be parsed.
pub fn explain(error: Invalid, text: &str, root: Option<Node>) -> Invalid {
    let kind = match root.and_then(kind_of) {
        Some(kind) => kind,
        None if looks_like_ini(text) => Kind::AnsibleInventory,
        None => return error,
    };
    let guess = match kind {
        Kind::AnsibleInventory => ", but seems to be an Ansible inventory",
        Kind::PrometheusFileSd => ", but seems to be Prometheus's file_sd",
        Kind::TerraformOutput => ", but seems to be Terraform's output",
        Kind::Unknown => "",
    };
    error.flaw.because(format_args!(
        "this is no pool document{guess}; one needs `consumers`, and usually `producers`, \
         as in {{consumers: [db-1, db-2, db-3], producers: [web-1]}}"
    ))
}

enum Kind {
    AnsibleInventory,
    PrometheusFileSd,
    TerraformOutput,
    Unknown,
}

/// Returns what kind of foreign file `root` is, or `None` if it may be meant as a pool document.
fn kind_of(root: Node) -> Option<Kind> {
    let has_grandchild =
        |keys: &[&str]| any_child(root, |_, child| any_child(child, |key, _| keys.contains(&key)));
    match root.shape() {
        _ if root.is_empty() => None,
        Shape::List if has_grandchild(&["targets"]) => Some(Kind::PrometheusFileSd),
        Shape::Map if has_grandchild(&["hosts", "children", "hostvars"]) => {
            Some(Kind::AnsibleInventory)
        }
        Shape::Map if has_grandchild(&["value"]) && has_grandchild(&["type"]) => {
            Some(Kind::TerraformOutput)
        }
        Shape::Map if any_child(root, |key, _| resembles_a_field(key)) => None,
        Shape::Map | Shape::List | Shape::Scalar | Shape::Null => Some(Kind::Unknown),
    }
}

/// Returns whether any child of `node` passes `test`. A list's items come with an empty key.
fn any_child(node: Node, test: impl Fn(&str, Node) -> bool) -> bool {
    let mut found = false;
    // `children` fails on a scalar, which here simply has no children.
    let _ = node.children(&mut |key, value| {
        found = found || test(key, value);
        Ok(())
    });
    found
}

/// A key counts as a document's field if it is within two typos of one, or is YAML's merge key.
fn resembles_a_field(key: &str) -> bool {
    let key = format!("{key:.32}").to_lowercase();
    key == MERGE_KEY || fields::DOCUMENT.iter().any(|field| strsim::osa_distance(field, &key) <= 2)
}

/// An INI file has a `[section]` line first and at least one line after it, apart from comments.
fn looks_like_ini(text: &str) -> bool {
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with(['#', ';']);
    let mut lines = text.lines().map(str::trim).filter(is_content);
    let is_section = |line: &str| line.starts_with('[') && line.ends_with(']');
    lines.next().is_some_and(is_section) && lines.next().is_some()
}
