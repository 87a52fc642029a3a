//! Reads a file of Prometheus targets, in JSON or YAML.
//!
//! Prometheus scrapes a target once for each set of labels that the file gives it. So each of those
//! is a producer of its own. A consumer is one place, however often it is named.

mod ids;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::labels::{LabelSieve, LabelUpdate, exact_labels};
use super::member::{Discovered, Field, as_text};
use super::reading::Reading;
use crate::cli::shared::client::mirrors::Members;
use crate::pool::{Address, Cases, LabelName, Labels, Role, quoted, to_json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    targets: Option<Vec<Value>>,
    labels: Option<BTreeMap<String, Value>>,
}

type LabelSet = BTreeMap<String, String>;

/// A label with the name of one of these sets that field too.
const FIELDS: [Field; 2] = [Field::Weight, Field::Zone];

pub fn read(bytes: &[u8], role: Role, present: &Members) -> Result<Reading> {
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
        Role::Consumer => consumers(&targets, present),
        Role::Producer => producers(&targets, present),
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
        set.retain(|name, value| !LabelName::is_reserved(name) && !value.is_empty());
        Ok(set)
    }
}

fn producers(targets: &Targets, present: &Members) -> Reading {
    let mut reading = Reading::default();
    for (target, label_sets) in targets {
        let label_sets = Vec::from_iter(label_sets.iter().copied());
        for (id, labels) in ids::ids_of(target, &label_sets, present).iter().zip(label_sets) {
            reading.add(member(target, id, present, || exact_labels(labels)));
        }
    }
    reading
}

fn consumers(targets: &Targets, present: &Members) -> Reading {
    let (mut reading, mut sieve, mut disputed) = <(Reading, LabelSieve, Cases)>::default();
    for (target, label_sets) in targets {
        reading.add(member(target, &ids::id_of(target), present, || {
            let pairs = BTreeSet::from_iter(label_sets.iter().copied().flatten());
            let by_name = pairs.into_iter().dedup_by_with_count(|a, b| a.0 == b.0);
            let (agreed, others): (Vec<_>, Vec<_>) = by_name.partition(|&(values, _)| values == 1);
            for (_, (name, _)) in others {
                let is_field = FIELDS.iter().any(|field| field.name() == name);
                ensure!(!is_field, "it is in groups with different {name}s; keep one");
                disputed.add(format_args!("{} of `{target}`", quoted(name)));
            }
            Ok(sieve.sift(agreed.into_iter().map(|(_, label)| label)))
        }));
    }
    sieve.note_dropped(&mut reading);
    reading.note("these labels differ between a consumer's groups, and are left out", disputed);
    reading
}

/// Makes the member `id` for a target. Its `weight` and `zone` go with the labels that gave them, but
/// one that was set by hand stays.
fn member(
    target: &str,
    id: &str,
    present: &Members,
    labels: impl FnOnce() -> Result<Labels>,
) -> Result<Discovered> {
    let address: Address = target.parse()?;
    Ok(Discovered::described(id.parse()?, |member| {
        member.address = (id != target).then_some(Some(address));
        let labels = labels().with_context(|| format!("`{target}`"))?;
        let had_label = |name| present.get(id).is_some_and(|it| it.labels.get(name).is_some());
        for field in FIELDS {
            match labels.get(field.name()) {
                Some(value) => member.set(field, value.as_str())?,
                None if had_label(field.name()) => member.set(field, "")?,
                None => {}
            }
        }
        member.labels = LabelUpdate::All(labels);
        Ok(())
    }))
}
