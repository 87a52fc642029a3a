//! A group in the output of `ansible-inventory --list`, with the variables that the role reads.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::{Found, Role, as_text};
use crate::pool::{Id, decode};

pub fn read(
    bytes: &[u8],
    group: &str,
    role: Role,
    is_consumer: &dyn Fn(&Id) -> bool,
) -> Result<Vec<Found>> {
    let inventory = serde_json::from_str::<Value>(&decode(bytes)?).ok();
    let inventory = inventory.filter(|inventory| inventory["_meta"].is_object()).context(
        "this is not the output of `ansible-inventory --list`; pipe that in, and give - as the file",
    )?;
    let groups = inventory.as_object().into_iter().flatten();
    let mut shared = groups.filter_map(|(_, group)| group["vars"].as_object()).flatten();
    if let Some((name, _)) = shared.find(|(name, _)| name.starts_with("allot_")) {
        bail!("{name} is set on a group, not on its hosts; run ansible-inventory without --export");
    }
    let member = |host: String| {
        let (mut member, variables) =
            (Found::new(host.parse()?), &inventory["_meta"]["hostvars"][&host]);
        for field in ["address", "weight", "zone"] {
            // A host that is also a consumer has that one's address and weight in the plain names.
            let is_shared = role == Role::Consumer || field == "zone" || !is_consumer(&member.id);
            let own = (role == Role::Producer).then(|| format!("allot_producer_{field}"));
            let mut names = own.into_iter().chain(is_shared.then(|| format!("allot_{field}")));
            let Some((value, name)) = names.find_map(|name| Some((variables.get(&name)?, name)))
            else {
                continue;
            };
            let text = text_of(value).with_context(|| format!("{name} of `{host}`"))?;
            ensure!(
                !text.contains("{{") && !text.contains("{%"),
                "{name} of `{host}` is a template, which ansible-inventory does not render; \
                 give it a plain value, or publish with the role"
            );
            member.set(field, &text)?;
        }
        Ok(member)
    };
    hosts_of(&inventory, group)?.into_iter().map(member).collect()
}

/// A group without hosts has no entry.
fn hosts_of(inventory: &Value, group: &str) -> Result<BTreeSet<String>> {
    let (mut hosts, mut seen, mut due) = (BTreeSet::new(), BTreeSet::new(), vec![group.to_owned()]);
    while let Some(group) = due.pop() {
        let names = |key| inventory[&group][key].as_array().into_iter().flatten().map(text_of);
        if seen.insert(group.clone()) {
            hosts.extend(names("hosts").collect::<Result<Vec<_>>>()?);
            due.extend(names("children").collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(hosts)
}

fn text_of(value: &Value) -> Result<String> {
    ensure!(value.get("__ansible_vault").is_none(), "it is encrypted");
    as_text(value.get("__ansible_unsafe").unwrap_or(value))
}
