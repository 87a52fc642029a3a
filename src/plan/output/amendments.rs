//! Each setting and each field of a member that differs between two plans, with both values.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::plan::{Plan, pair_up};
use crate::pool::{Consumer, Id, Producer, Settings};

/// Members that come or go are not in it.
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
    /// Of a consumer.
    #[serde(skip_serializing_if = "Option::is_none")]
    drained: Option<Box<Shift>>,
    /// Of a producer: `listed` or `enrolled`.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<Box<Shift>>,
}

/// One setting or field, for people.
pub struct Amendment<'a> {
    /// `consumer` or `producer`, and its id; `None` for a setting.
    pub member: Option<(&'static str, &'a Id)>,
    pub field: &'a str,
    pub shift: &'a Shift,
}

fn shift<T: PartialEq + Serialize>(from: T, to: T) -> Option<Box<Shift>> {
    (from != to).then(|| Shift { from: json!(from), to: json!(to) }.into())
}

impl Amendments {
    /// `None` stands for a pool that is not yet created, or retired.
    pub fn between(before: Option<&Plan>, after: Option<&Plan>) -> Self {
        let mut all = Self::default();
        let Some((before, after)) = before.zip(after) else { return all };
        let both = [before, after];
        all.note_settings(before.document.settings, after.document.settings);
        for pair in Plan::consumers_apart(both.map(Some)) {
            if let Some((old, new)) = pair.before.zip(pair.after) {
                all.note_consumer(pair.id, old, new);
            }
        }
        let stays = |id: &Id| both.iter().all(|plan| plan.roster_index(id.as_str()).is_some());
        let [old, new] = Plan::descriptions_apart(both.map(Some));
        for pair in pair_up(old, new) {
            let [old, new] = [pair.before, pair.after].map(|it| it.unwrap_or(Producer::PLAIN));
            if old != new && stays(pair.id) {
                all.note_producer(pair.id, old, new);
            }
        }
        let is_shared = Plan::share_the_listed(both.map(Some));
        let [old, new] = both.map(|plan| {
            plan.document.producers.iter().take_while(move |_| !is_shared).map(|id| (id, ()))
        });
        for pair in pair_up(old, new).filter(|pair| pair.before != pair.after && stays(pair.id)) {
            all.note_new_source(pair.id, pair.after.is_none());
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
            fields.drained = shift(old.is_drained, new.is_drained);
        }
    }

    pub fn note_producer(&mut self, id: &Id, old: &Producer, new: &Producer) {
        if old != new {
            let fields = self.producers.entry(id.clone()).or_default();
            fields.address = shift(&old.address, &new.address);
            fields.weight = shift(old.weight, new.weight);
            fields.zone = shift(&old.zone, &new.zone);
        }
    }

    pub fn note_new_source(&mut self, id: &Id, is_enrolled: bool) {
        let [old, new] = if is_enrolled { ["listed", "enrolled"] } else { ["enrolled", "listed"] };
        self.producers.entry(id.clone()).or_default().source = shift(old, new);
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

    /// The first few in one line, such as `rebalance always -> never, db-1 zone a -> b and 7 more`.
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
        let Self { address, weight, zone, drained, source } = self;
        let names = ["address", "weight", "zone", "drained", "source"].into_iter();
        names.zip([address, weight, zone, drained, source]).filter_map(move |(field, shift)| {
            Some(Amendment { member: Some(member), field, shift: shift.as_ref()? })
        })
    }
}

impl Shift {
    /// The old and the new value, for people.
    pub fn in_words(&self) -> [String; 2] {
        [&self.from, &self.to].map(|value| match value {
            Value::Null => "(unset)".to_owned(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        })
    }
}

impl fmt::Display for Amendment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.member.iter().try_for_each(|(_, id)| write!(f, "{id} "))?;
        let [from, to] = self.shift.in_words();
        write!(f, "{} {from} -> {to}", self.field)
    }
}
