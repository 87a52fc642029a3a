//! Reads a file of Prometheus targets, in JSON or YAML. Each target is its own id.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::member::{Discovered, as_text};
use crate::pool::to_json;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    targets: Option<Vec<Value>>,
    labels: Option<BTreeMap<String, Value>>,
}

pub fn read(bytes: &[u8]) -> Result<Vec<Discovered>> {
    let groups: Option<Vec<Group>> = serde_json::from_str(&to_json(bytes)?)
        .context("expected a list of groups, each with `targets` and any `labels`")?;
    let mut found = Vec::new();
    for Group { targets, labels } in groups.into_iter().flatten() {
        for target in targets.iter().flatten() {
            let mut member = Discovered::new(as_text(target)?.trim().parse()?);
            for field in ["weight", "zone"] {
                if let Some(value) = labels.as_ref().and_then(|labels| labels.get(field)) {
                    member.set(field, &as_text(value)?)?;
                }
            }
            found.push(member);
        }
    }
    Ok(found)
}
