//! Consumers and producers, in each of the ways that people write a set of hosts.

use super::node::{Node, Shape};
use crate::pool::{Consumer, Flaw, Id, Invalid, limits};

/// What can be said about a member besides its id.
pub trait Description: Default + PartialEq {
    const FIELDS: &[&str];
    const LIMIT: usize;

    fn set(&mut self, field: &str, value: Node) -> Result<(), Invalid>;

    /// Drops what only spells out a default that depends on the id.
    fn normalize(&mut self, _id: &Id) {}
}

impl Description for Consumer {
    const FIELDS: &[&str] = &["id", "address", "weight", "zone"];
    const LIMIT: usize = limits::CONSUMERS;

    fn set(&mut self, field: &str, value: Node) -> Result<(), Invalid> {
        match field {
            "address" => self.address = value.parse()?,
            "weight" => self.weight = value.parse()?.unwrap_or_default(),
            _ => self.zone = value.parse()?,
        }
        Ok(())
    }

    fn normalize(&mut self, id: &Id) {
        self.address.take_if(|address| address == id);
    }
}

/// A producer has nothing but its id.
impl Description for () {
    const FIELDS: &[&str] = &["id"];
    const LIMIT: usize = limits::PRODUCERS;

    fn set(&mut self, _field: &str, _value: Node) -> Result<(), Invalid> {
        Ok(())
    }
}

/// The ids in one string, separated by commas or white space.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty())
}

pub fn read_ids(node: Node) -> Result<Vec<Id>, Invalid> {
    Ok(read::<()>(node)?.into_iter().map(|(id, ())| id).collect())
}

/// The members, sorted by id and without repeats.
pub fn read<D: Description>(node: Node) -> Result<Vec<(Id, D)>, Invalid> {
    let mut members = Members::new(D::LIMIT);
    match node.shape() {
        Shape::Null => {}
        Shape::Scalar => {
            split(&node.text()?).try_for_each(|id| members.add(id.parse()?, D::default()))?;
        }
        Shape::Map => node.entries(|id, fields| {
            let (id, description) = describe(Some(id.parse()?), fields)?;
            members.add(id, description)
        })?,
        Shape::List => node.items(|item| {
            let (id, description) = match item.shape() {
                _ if item.is_empty() => return Ok(()),
                Shape::Map => describe(None, item)?,
                _ => (item.text()?.parse()?, D::default()),
            };
            members.add(id, description)
        })?,
    }
    members.finish()
}

fn describe<D: Description>(mut id: Option<Id>, fields: Node) -> Result<(Id, D), Invalid> {
    let mut description = D::default();
    fields.fields(D::FIELDS, |field, value| match field {
        "id" => agree_on_id(&mut id, value),
        _ => description.set(field, value),
    })?;
    let id =
        id.ok_or_else(|| Flaw::InvalidValue.because("a member in a list needs an `id`").at("id"))?;
    description.normalize(&id);
    Ok((id, description))
}

pub fn agree_on_id(id: &mut Option<Id>, value: Node) -> Result<(), Invalid> {
    match (&id, value.parse::<Id>()?) {
        (Some(key), Some(field)) if *key != field => Err(Flaw::ConflictingMembers
            .because(format_args!("the key says `{key}` and `id` says `{field}`; keep one"))),
        (None, field) => {
            *id = field;
            Ok(())
        }
        _ => Ok(()),
    }
}

/// Collects entries by id, and stops before too many have taken their memory.
pub struct Members<D> {
    entries: Vec<(Id, D)>,
    limit: usize,
}

impl<D: PartialEq> Members<D> {
    pub fn new(limit: usize) -> Self {
        Self { entries: Vec::new(), limit }
    }

    pub fn add(&mut self, id: Id, description: D) -> Result<(), Invalid> {
        self.entries.push((id, description));
        // Repeats count once, so a long list may still be within the limit.
        if self.entries.len() > 2 * self.limit { self.settle() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Vec<(Id, D)>, Invalid> {
        self.settle()?;
        self.entries.shrink_to_fit();
        Ok(self.entries)
    }

    fn settle(&mut self) -> Result<(), Invalid> {
        self.entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.entries.dedup();
        if let Some([(id, _), _]) = self.entries.array_windows().find(|[a, b]| a.0 == b.0) {
            let clash = format!("`{id}` is described twice, differently; keep one description");
            return Err(Flaw::ConflictingMembers.because(clash).at(id));
        }
        if self.entries.len() > self.limit {
            let excess = format!("more entries than the limit of {}; split the pool", self.limit);
            return Err(Flaw::LimitExceeded.because(excess));
        }
        Ok(())
    }
}
