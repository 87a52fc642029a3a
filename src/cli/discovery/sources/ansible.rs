//! Reads a group from the output of `ansible-inventory --list`, with the same host variables that
//! allot's Ansible role reads.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::member::{Discovered, Field, as_text};
use super::reading::Reading;
use crate::cli::shared::client::mirrors::Members;
use crate::pool::{Role, decode};

/// Without this variable, the command succeeds and lists part of the fleet if a source is broken.
const COMMAND: &str = "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED=1 ansible-inventory --list";

pub fn read(bytes: &[u8], group: &str, role: Role, consumers: &Members) -> Result<Reading> {
    let inventory = serde_json::from_str::<Value>(&decode(bytes)?).ok();
    let inventory =
        inventory.filter(|inventory| inventory["_meta"].is_object()).with_context(|| {
            format!("this is not the output of `{COMMAND}`; pipe that in, and give - as the file")
        })?;
    let groups = inventory.as_object().into_iter().flatten();
    let mut group_variables = groups.filter_map(|(_, group)| group["vars"].as_object()).flatten();
    if let Some((name, _)) = group_variables.find(|(name, _)| name.starts_with("allot_")) {
        bail!("{name} is set on a group, not on its hosts; run `{COMMAND}` without --export");
    }
    let mut reading = Reading::default();
    for host in hosts_of(&inventory, group)? {
        let variables = &inventory["_meta"]["hostvars"][&host];
        let is_consumer = consumers.contains_key(host.as_str());
        let describe = |member: &mut _| describe_host(member, variables, role, is_consumer);
        reading.add(host.parse().map(|id| Discovered::described(id, describe)).map_err(Into::into));
    }
    Ok(reading)
}

fn describe_host(
    member: &mut Discovered,
    variables: &Value,
    role: Role,
    is_consumer: bool,
) -> Result<()> {
    let host = member.id.clone();
    for field in Field::ALL {
        let names = variable_names(field, role, is_consumer);
        let Some(name) = names.iter().find(|&name| variables.get(name).is_some()) else { continue };
        let text = text_of(&variables[name]).with_context(|| format!("{name} of `{host}`"))?;
        ensure!(
            !text.contains("{{") && !text.contains("{%"),
            "{name} of `{host}` is a template, which ansible-inventory does not render; \
             give it a plain value, or publish with the role"
        );
        member.set(field, &text)?;
    }
    Ok(())
}

/// Returns the variables that may hold a host's `field`, in their order of precedence.
fn variable_names(field: Field, role: Role, is_consumer: bool) -> Vec<String> {
    let (plain, for_producer) = (format!("allot_{field}"), format!("allot_producer_{field}"));
    match role {
        Role::Consumer => vec![plain],
        // On a host that has both roles, the plain address and weight are the consumer's.
        Role::Producer if is_consumer && field != Field::Zone => vec![for_producer],
        Role::Producer => vec![for_producer, plain],
    }
}

/// Returns the hosts of a group and of all its descendants. A group without hosts has no entry in
/// the inventory, so an unknown group is just empty.
fn hosts_of(inventory: &Value, group: &str) -> Result<BTreeSet<String>> {
    let (mut hosts, mut visited) = (BTreeSet::new(), BTreeSet::new());
    let mut to_visit = vec![group.to_owned()];
    while let Some(group) = to_visit.pop() {
        let names = |key| inventory[&group][key].as_array().into_iter().flatten().map(text_of);
        if visited.insert(group.clone()) {
            hosts.extend(names("hosts").collect::<Result<Vec<_>>>()?);
            to_visit.extend(names("children").collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(hosts)
}

/// Returns a value's text, without the wrapper that Ansible puts around an `!unsafe` one.
fn text_of(value: &Value) -> Result<String> {
    ensure!(value.get("__ansible_vault").is_none(), "it is encrypted");
    as_text(value.get("__ansible_unsafe").unwrap_or(value))
}
