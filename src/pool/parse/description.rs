//! A description is what a document says about one member besides its id.

use super::syntax::Node;
use crate::pool::error::{Flaw, Invalid, quoted};
use crate::pool::member::{Consumer, Producer};
use crate::pool::value::Id;
use crate::pool::{fields, limits};

/// This trait lets one reader serve both consumers and producers.
pub trait Description: Clone + Default + PartialEq {
    /// A pool may have this many members of the kind.
    const LIMIT: usize;

    /// Sets one field. An empty `value` resets it to its default.
    fn set(&mut self, field: &str, value: Node) -> Result<(), Invalid>;

    /// Drops whatever only repeats `id`, so that two spellings of one description compare equal.
    fn normalize(&mut self, id: &Id);
}

impl Description for Consumer {
    const LIMIT: usize = limits::CONSUMERS;

    fn set(&mut self, field: &str, value: Node) -> Result<(), Invalid> {
        match field {
            "address" => self.address = value.parse()?,
            "weight" => self.weight = value.parse()?.unwrap_or_default(),
            "zone" => self.zone = value.parse()?,
            _ => return Err(Flaw::UnknownField.because("a consumer has no such field")),
        }
        Ok(())
    }

    fn normalize(&mut self, id: &Id) {
        self.drop_default_address(id);
    }
}

impl Description for Producer {
    const LIMIT: usize = limits::PRODUCERS;

    fn set(&mut self, field: &str, value: Node) -> Result<(), Invalid> {
        match field {
            "address" => self.address = value.parse()?,
            "weight" => self.weight = value.parse()?.unwrap_or_default(),
            "zone" => self.zone = value.parse()?,
            _ => return Err(Flaw::UnknownField.because("a producer has no such field")),
        }
        Ok(())
    }

    fn normalize(&mut self, id: &Id) {
        self.drop_default_address(id);
    }
}

/// Reads a member's fields, and returns its `id` field, if it has one, and its description.
pub fn read_description<D: Description>(member: Node) -> Result<(Option<Node>, D), Invalid> {
    let (mut id_field, mut description) = (None, D::default());
    member.fields(fields::MEMBER, |field, value| {
        match field {
            "id" if value.is_empty() => {}
            "id" => id_field = Some(value),
            _ => description.set(field, value)?,
        }
        Ok(())
    })?;
    Ok((id_field, description))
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
