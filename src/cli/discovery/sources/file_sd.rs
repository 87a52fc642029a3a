//! Reads a file of Prometheus targets, in JSON or YAML.
//!
//! Prometheus scrapes a target once for each set of labels that the file gives it. So each of those
//! is a producer of its own. A consumer is one place, however often it is named.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::labels::{LabelSieve, LabelUpdate, exact_labels};
use super::member::{Discovered, Field, as_text};
use super::reading::Reading;
use crate::pool::{Address, Cases, Id, LabelName, Role, limits, to_json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    targets: Option<Vec<Value>>,
    labels: Option<BTreeMap<String, Value>>,
}

type LabelSet = BTreeMap<String, String>;

/// A label with the name of one of these sets that field too.
const FIELDS: [Field; 2] = [Field::Weight, Field::Zone];

fn is_field(label: &str) -> bool {
    FIELDS.iter().any(|field| field.name() == label)
}

pub fn read(bytes: &[u8], role: Role) -> Result<Reading> {
    let groups: Option<Vec<Group>> = serde_json::from_str(&to_json(bytes)?)
        .context("expected a list of groups, each with `targets` and any `labels`")?;
    let groups = groups.unwrap_or_default();
    let label_sets: Vec<_> = groups.iter().map(Group::label_set).try_collect()?;
    let mut targets = Targets::new();
    for (group, labels) in groups.iter().zip(&label_sets) {
        for target in group.targets.iter().flatten() {
            targets.entry(as_text(target)?.trim().to_owned()).or_default().insert(labels);
        }
    }
    Ok(match role {
        Role::Consumer => consumers(&targets),
        Role::Producer => producers(&targets),
    })
}

/// Each target, with the different sets of labels that the file gives it.
type Targets<'a> = BTreeMap<String, BTreeSet<&'a LabelSet>>;

impl Group {
    /// Leaves out the labels that Prometheus would take as unset or replace, and allot's own.
    fn label_set(&self) -> Result<LabelSet> {
        let mut set = LabelSet::new();
        for (name, value) in self.labels.iter().flatten() {
            set.insert(name.clone(), as_text(value)?.trim().to_owned());
        }
        // An empty `weight` or `zone` still resets that field.
        set.retain(|name, value| {
            !LabelName::is_reserved(name) && (!value.is_empty() || is_field(name))
        });
        Ok(set)
    }
}

fn producers(targets: &Targets) -> Reading {
    let mut reading = Reading::default();
    for (target, label_sets) in targets {
        for &labels in label_sets {
            reading.add(member(target, |member| {
                member.long_id =
                    Some(id_with_hash(target, &serde_json::to_vec(&(target, labels))?)?);
                let exact = exact_labels(labels).with_context(|| format!("`{target}`"))?;
                member.labels = LabelUpdate::All(exact);
                set_weight_and_zone(member, labels)
            }));
        }
    }
    reading
}

fn consumers(targets: &Targets) -> Reading {
    let (mut reading, mut sieve, mut disputed) = <(Reading, LabelSieve, Cases)>::default();
    for (target, label_sets) in targets {
        reading.add(member(target, |member| {
            let pairs = BTreeSet::from_iter(label_sets.iter().copied().flatten());
            let mut agreed = LabelSet::new();
            for (values, (name, value)) in pairs.into_iter().dedup_by_with_count(|a, b| a.0 == b.0)
            {
                if values == 1 {
                    agreed.insert(name.clone(), value.clone());
                    continue;
                }
                ensure!(
                    !is_field(name),
                    "`{target}` is in groups with different {name}s; keep one"
                );
                disputed.add(format_args!("`{}` of `{target}`", name.escape_debug()));
            }
            member.labels = LabelUpdate::All(sieve.sift(agreed.iter()));
            set_weight_and_zone(member, &agreed)
        }));
    }
    reading.notes.extend(sieve.note());
    reading.note("these labels differ between a consumer's groups, and are left out", disputed);
    reading
}

/// A target is its own id, unless it has a query, which only an address can hold.
fn member(
    target: &str,
    describe: impl FnOnce(&mut Discovered) -> Result<()>,
) -> Result<Discovered> {
    let address: Address = target.parse()?;
    if let Ok(id) = target.parse() {
        return Ok(Discovered::described(id, describe));
    }
    let member = Discovered::described(id_with_hash(target, target.as_bytes())?, describe);
    Ok(Discovered { address: Some(Some(address)), ..member })
}

/// Makes an id such as `web-1:9115@5f3a09c2`, from a target without its query and a hash.
fn id_with_hash(target: &str, hashed: &[u8]) -> Result<Id> {
    let suffix = format!("@{:08x}", xxh3_64(hashed) as u32);
    let start = target.split(['?', '&']).next().unwrap_or(target);
    let start = &start[..start.floor_char_boundary(limits::ID_BYTES - suffix.len())];
    Ok(format!("{start}{suffix}").parse()?)
}

fn set_weight_and_zone(member: &mut Discovered, labels: &LabelSet) -> Result<()> {
    for field in FIELDS {
        if let Some(value) = labels.get(field.name()) {
            member.set(field, value)?;
        }
    }
    Ok(())
}
