//! A description is what a document says about one member besides its id.

use super::labels::LabelEdits;
use super::syntax::Node;
use crate::pool::error::{Flaw, Invalid, quoted};
use crate::pool::member::{Consumer, Producer};
use crate::pool::value::Id;
use crate::pool::{fields, limits};

/// This trait lets one reader serve both consumers and producers.
pub trait Description: Clone + Default + PartialEq {
    /// A pool may have this many members of the kind.
    const LIMIT: usize;
    const FIELDS: &[&str];

    /// Sets one field. An empty `value` resets it to its default.
    fn set(&mut self, field: &str, value: Node) -> Result<(), Invalid>;

    /// Drops whatever only repeats `id`, so that two spellings of one description compare equal.
    fn normalize(&mut self, id: &Id);

    /// Takes from a range that holds the member each field that its own entry leaves out.
    fn inherit(&mut self, range: &Self, states_weight: bool);
}

impl Description for Consumer {
    const LIMIT: usize = limits::CONSUMERS;
    const FIELDS: &[&str] = fields::CONSUMER;

    fn set(&mut self, field: &str, value: Node) -> Result<(), Invalid> {
        match field {
            "address" => self.address = value.parse()?,
            "weight" => self.weight = value.parse()?.unwrap_or_default(),
            "zone" => self.zone = value.parse()?,
            "labels" => self.labels = LabelEdits::read(value)?.applied_to(&self.labels),
            "leaving" => self.is_leaving = !value.is_empty() && value.boolean("true or false")?,
            _ => return Err(Flaw::UnknownField.because("a consumer has no such field")),
        }
        Ok(())
    }

    fn inherit(&mut self, range: &Self, states_weight: bool) {
        self.address = self.address.take().or_else(|| range.address.clone());
        self.weight = if states_weight { self.weight } else { range.weight };
        self.zone = self.zone.take().or_else(|| range.zone.clone());
        self.labels = self.labels.over(&range.labels);
        self.is_leaving |= range.is_leaving;
    }

    fn normalize(&mut self, id: &Id) {
        self.drop_default_address(id);
    }
}

impl Description for Producer {
    const LIMIT: usize = limits::PRODUCERS;
    const FIELDS: &[&str] = fields::PRODUCER;

    fn set(&mut self, field: &str, value: Node) -> Result<(), Invalid> {
        match field {
            "address" => self.address = value.parse()?,
            "weight" => self.weight = value.parse()?.unwrap_or_default(),
            "zone" => self.zone = value.parse()?,
            "labels" => self.labels = LabelEdits::read(value)?.applied_to(&self.labels),
            "pin" => self.pin = value.parse()?,
            _ => return Err(Flaw::UnknownField.because("a producer has no such field")),
        }
        Ok(())
    }

    fn inherit(&mut self, range: &Self, states_weight: bool) {
        self.address = self.address.take().or_else(|| range.address.clone());
        self.weight = if states_weight { self.weight } else { range.weight };
        self.zone = self.zone.take().or_else(|| range.zone.clone());
        self.labels = self.labels.over(&range.labels);
        self.pin = self.pin.take().or_else(|| range.pin.clone());
    }

    fn normalize(&mut self, id: &Id) {
        self.drop_default_address(id);
    }
}

/// One member, or one range, as it is written.
#[derive(Default)]
pub struct Entry<'a, D> {
    pub id_field: Option<Node<'a>>,
    pub description: D,
    /// A weight of 1 that is spelled out overrides that of a range.
    pub states_weight: bool,
}

impl<'a, D: Description> Entry<'a, D> {
    pub fn read(member: Node<'a>) -> Result<Self, Invalid> {
        let mut entry = Self::default();
        member.fields(D::FIELDS, |field, value| {
            entry.states_weight |= field == "weight" && !value.is_empty();
            match field {
                "id" if value.is_empty() => {}
                "id" => entry.id_field = Some(value),
                _ => entry.description.set(field, value)?,
            }
            Ok(())
        })?;
        Ok(entry)
    }
}

/// A member in a map may repeat its key in an `id` field, but the two must agree.
pub fn check_id_matches_key(key: &str, id_field: Option<Node>) -> Result<(), Invalid> {
    let Some(id_field) = id_field else { return Ok(()) };
    match id_field.parse::<Id>().map_err(|error| error.at("id"))? {
        Some(id) if id.as_str() != key => {
            let detail = format!("the key says {} and `id` says `{id}`; keep one", quoted(key));
            Err(Flaw::ConflictingMembers.because(detail).at("id"))
        }
        _ => Ok(()),
    }
}
