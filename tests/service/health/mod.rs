//! Consumers that die: urgent drains, reports, the setting `health`, and the real prober.

mod fleet;
mod prober;
mod reports;
mod urgent;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Api, names};
use crate::{TABLE, TSDB};

type Lists = BTreeMap<String, Vec<String>>;

fn lists(api: &Api) -> Lists {
    let table = api.get(TABLE).json();
    let lists = table["assignments"].as_object().unwrap().iter();
    lists.map(|(producer, list)| (producer.clone(), names(&list["consumers"]))).collect()
}

/// Checks that the consumers have left every list, and that nothing else has moved.
#[track_caller]
fn assert_only_left(consumers: &[&str], before: &Lists, after: &Lists) {
    for (producer, list) in after {
        let mut staying = before[producer].clone();
        staying.retain(|member| !consumers.contains(&member.as_str()));
        assert!(list.starts_with(&staying), "{producer} has {list:?} after {staying:?}");
        assert!(!list.iter().any(|member| consumers.contains(&member.as_str())), "{producer}");
    }
}

fn problems(api: &Api) -> Vec<String> {
    let status = api.status();
    let problems = status["problems"].as_array().unwrap().iter();
    problems.map(|problem| problem["code"].as_str().unwrap().to_owned()).collect()
}

/// Returns the consumers that are out for being down.
fn out(api: &Api) -> Vec<String> {
    let report = api.get(&format!("{TSDB}/report")).json();
    let rows = report["consumers"].as_object().unwrap().iter();
    rows.filter(|(_, row)| row["down"] == true).map(|(id, _)| id.clone()).collect()
}

/// Returns the generations with one of these actions, oldest first.
fn generations(api: &Api, actions: &str) -> Vec<Value> {
    let page = api.get(&format!("{TSDB}/generations?action={actions}")).json();
    page["generations"].as_array().unwrap().iter().rev().cloned().collect()
}
