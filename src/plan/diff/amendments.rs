//! Each setting and each field of a member that differs between two plans, with both values.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Diff;
use crate::pool::{Consumer, Id, Producer, Settings};

/// The settings and the members' fields that differ. Members that come or go are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Amendments {
    /// The settings that differ, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Shift>,
    /// The consumers whose fields differ, by id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, Fields>))]
    pub consumers: BTreeMap<Id, Fields>,
    /// The producers whose fields differ, by id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, Fields>))]
    pub producers: BTreeMap<Id, Fields>,
}

/// An old and a new value. `null` is one that is not set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Shift {
    pub from: Value,
    pub to: Value,
}

/// The fields of one member that differ.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Fields {
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Box<Shift>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    weight: Option<Box<Shift>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<Box<Shift>>,
    /// Either value has all of the member's labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<Box<Shift>>,
    /// Only a producer has this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pin: Option<Box<Shift>>,
    /// Only a consumer has this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    leaving: Option<Box<Shift>>,
    /// Only a consumer has this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    drained: Option<Box<Shift>>,
    /// Only a consumer has this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    down: Option<Box<Shift>>,
    /// Only a producer has this field, which is `listed` or `enrolled`.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Box<Shift>>,
}

/// One setting or field that differs, to be shown to a person.
pub struct Amendment<'a> {
    /// The word `consumer` or `producer`, and that member's id. A setting has no member.
    pub member: Option<(&'static str, &'a Id)>,
    pub field: &'a str,
    pub shift: &'a Shift,
}

fn shift<T: PartialEq + Serialize>(from: T, to: T) -> Option<Box<Shift>> {
    (from != to).then(|| Shift { from: json!(from), to: json!(to) }.into())
}

impl Amendments {
    pub fn of(diff: &Diff) -> Self {
        let mut all = Self::default();
        let (Some(before), after) = (diff.before(), diff.after()) else { return all };
        all.note_settings(before.document.settings, after.document.settings);
        for consumer in diff.consumers() {
            if let Some((old, new)) = consumer.before.zip(consumer.after) {
                all.note_consumer(consumer.id, old, new);
            }
        }
        for (id, is_drained) in diff.drained_while_absent() {
            all.note_drain(id, is_drained);
        }
        for (id, old, new) in diff.redescribed() {
            all.note_producer(id, old, new);
        }
        for id in diff.switched_sources() {
            all.note_new_source(id, !after.document.lists(id));
        }
        all
    }

    pub fn note_settings(&mut self, old: Settings, new: Settings) {
        let [old, new] = [json!(old), json!(new)];
        let names = [&old, &new].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        let shifts = names.filter_map(|name| Some((name.clone(), *shift(&old[name], &new[name])?)));
        self.settings.extend(shifts);
    }

    pub fn note_consumer(&mut self, id: &Id, old: &Consumer, new: &Consumer) {
        if old != new {
            let fields = self.consumers.entry(id.clone()).or_default();
            fields.address = shift(&old.address, &new.address);
            fields.weight = shift(old.weight, new.weight);
            fields.zone = shift(&old.zone, &new.zone);
            fields.labels = shift(&old.labels, &new.labels);
            fields.leaving = shift(old.is_leaving, new.is_leaving);
            fields.drained = shift(old.is_drained, new.is_drained);
            fields.down = shift(old.is_down, new.is_down);
        }
    }

    pub fn note_drain(&mut self, id: &Id, is_drained: bool) {
        self.consumers.entry(id.clone()).or_default().drained = shift(!is_drained, is_drained);
    }

    pub fn note_producer(&mut self, id: &Id, old: &Producer, new: &Producer) {
        if old != new {
            let fields = self.producers.entry(id.clone()).or_default();
            fields.address = shift(&old.address, &new.address);
            fields.weight = shift(old.weight, new.weight);
            fields.zone = shift(&old.zone, &new.zone);
            fields.labels = shift(&old.labels, &new.labels);
            fields.pin = shift(&old.pin, &new.pin);
        }
    }

    pub fn note_new_source(&mut self, id: &Id, is_enrolled: bool) {
        let [old, new] = if is_enrolled { ["listed", "enrolled"] } else { ["enrolled", "listed"] };
        self.producers.entry(id.clone()).or_default().source = shift(old, new);
    }

    /// Returns the consumers that have another address.
    pub fn readdressed(&self) -> impl Iterator<Item = &Id> {
        self.consumers.iter().filter(|(_, fields)| fields.address.is_some()).map(|(id, _)| id)
    }

    /// Tells whether a setting or a producer differs in a way that can change any list.
    pub fn may_change_any_list(&self) -> bool {
        let shapes_lists =
            |name: &String| !matches!(&**name, "rollout" | "lease" | "health" | "unlisted");
        let asks_otherwise =
            |it: &Fields| it.weight.is_some() || it.zone.is_some() || it.pin.is_some();
        self.settings.keys().any(shapes_lists) || self.producers.values().any(asks_otherwise)
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = Amendment<'_>> {
        let settings = self.settings.iter();
        let settings = settings.map(|(field, shift)| Amendment { member: None, field, shift });
        let members = [("consumer", &self.consumers), ("producer", &self.producers)];
        let members = members.into_iter().flat_map(|(role, members)| {
            members.iter().flat_map(move |(id, fields)| fields.of((role, id)))
        });
        settings.chain(members)
    }

    /// Puts the first few in one line, such as `rebalance always -> never, db-1 zone a -> b and 7
    /// more`.
    pub fn summary(&self) -> Option<String> {
        let shown = self.settings.len() + 3;
        let first: Vec<_> = self.iter().take(shown).map(|one| one.to_string()).collect();
        let rest = match self.iter().skip(shown).count() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        (!first.is_empty()).then(|| first.join(", ") + &rest)
    }
}

impl Fields {
    fn of<'a>(&'a self, member: (&'static str, &'a Id)) -> impl Iterator<Item = Amendment<'a>> {
        let Self { address, weight, zone, labels, pin, leaving, drained, down, source } = self;
        let names =
            ["address", "weight", "zone", "labels", "pin", "leaving", "drained", "down", "source"];
        let shifts = [address, weight, zone, labels, pin, leaving, drained, down, source];
        names.into_iter().zip(shifts).filter_map(move |(field, shift)| {
            Some(Amendment { member: Some(member), field, shift: shift.as_ref()? })
        })
    }
}

impl Shift {
    /// Spells the old and the new value for a person to read.
    pub fn in_words(&self) -> [String; 2] {
        [&self.from, &self.to].map(value_in_words)
    }
}

/// A value that has parts reads as in `batch=5 interval=30s`.
fn value_in_words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(parts) if !parts.is_empty() => {
            parts.iter().map(|(name, part)| format!("{name}={}", value_in_words(part))).join(" ")
        }
        Value::Null | Value::Object(_) => "(unset)".to_owned(),
        other => other.to_string(),
    }
}

impl fmt::Display for Amendment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.member.iter().try_for_each(|(_, id)| write!(f, "{id} "))?;
        let [from, to] = self.shift.in_words();
        write!(f, "{} {from} -> {to}", self.field)
    }
}
