//! Consumers and producers, in each of the ways that people write a set of hosts.

use super::node::{Node, Shape};
use crate::pool::ranges::Pattern;
use crate::pool::{Consumer, Flaw, Id, Invalid, Producer, limits, quoted};

/// What can be said about a member besides its id.
pub trait Description: Clone + Default + PartialEq {
    const FIELDS: &[&str];
    const LIMIT: usize;

    fn set(&mut self, field: &str, value: Node) -> Result<(), Invalid>;

    /// Drops what only spells out a default that depends on the id.
    fn normalize(&mut self, id: &Id);
}

impl Description for Consumer {
    const FIELDS: &[&str] = &["id", "address", "weight", "zone"];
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
        self.address.take_if(|address| address.as_str() == id.as_str());
    }
}

impl Description for Producer {
    const FIELDS: &[&str] = Consumer::FIELDS;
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
        self.address.take_if(|address| address.as_str() == id.as_str());
    }
}

/// The names in one string, separated by commas or white space, without `#` comments.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).flat_map(|line| {
        let mut is_bracketed = false;
        let words = line.split(move |c: char| {
            is_bracketed = c == '[' || is_bracketed && c != ']' && !c.is_whitespace();
            c.is_whitespace() || c == ',' && !is_bracketed
        });
        words.filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('#'))
    })
}

/// Visits each member's name and description. The flag says that the name is a map's key.
fn walk<D: Description>(
    node: Node,
    mut visit: impl FnMut(&str, D, bool) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    match node.shape() {
        Shape::Null => Ok(()),
        Shape::Scalar => split(&node.text()?).try_for_each(|name| visit(name, D::default(), false)),
        Shape::Map => node.entries(|key, fields| {
            let (name, description) = describe(fields)?;
            check_same_name(key, name)?;
            visit(key, description, true)
        }),
        Shape::List => node.items(|item| match item.shape() {
            _ if item.is_empty() => Ok(()),
            Shape::Map => {
                let (name, description) = describe(item)?;
                let name = name.ok_or_else(|| {
                    Flaw::InvalidValue.because("a member in a list needs an `id`").at("id")
                })?;
                visit(&name.text()?, description, false).map_err(|error| error.at("id"))
            }
            _ => visit(&item.text()?, D::default(), false),
        }),
    }
}

/// A member's fields, with its `id` apart.
fn describe<D: Description>(fields: Node) -> Result<(Option<Node>, D), Invalid> {
    let (mut name, mut description) = (None, D::default());
    fields.fields(D::FIELDS, |field, value| {
        match field {
            "id" => name = Some(value).filter(|value| !value.is_empty()),
            _ => description.set(field, value)?,
        }
        Ok(())
    })?;
    Ok((name, description))
}

pub fn check_same_name(key: &str, field: Option<Node>) -> Result<(), Invalid> {
    let field = field.map_or(Ok(None), Node::parse::<Id>).map_err(|error| error.at("id"))?;
    let Some(field) = field.filter(|field| field.as_str() != key) else { return Ok(()) };
    let clash = format!("the key says {} and `id` says `{field}`; keep one", quoted(key));
    Err(Flaw::ConflictingMembers.because(clash).at("id"))
}

/// Sorted, without repeats, and with no range expanded.
pub fn read_ids(node: Node) -> Result<Vec<Id>, Invalid> {
    let mut ids = Members::new(limits::PRODUCERS);
    walk(node, |name, _: Producer, _| ids.add(name.parse()?, ()))?;
    Ok(ids.finish()?.into_iter().map(|(id, ())| id).collect())
}

/// The ids in one string, with its ranges expanded.
pub fn read_names(text: &str) -> Result<Vec<Id>, Invalid> {
    let json = serde_json::Value::from(text).to_string();
    let names = Listing::<Producer>::read(Node::from_json(&json)?)?.expand()?;
    Ok(names.into_iter().map(|(id, _)| id).collect())
}

/// Members as they were written: those that are named, and ranges that are within the limits.
pub struct Listing<D> {
    named: Members<D>,
    ranges: Vec<(Pattern, D)>,
    range_members: u64,
    range_bytes: u64,
}

impl<D: Description> Default for Listing<D> {
    fn default() -> Self {
        Self { named: Members::new(D::LIMIT), ranges: Vec::new(), range_members: 0, range_bytes: 0 }
    }
}

impl<D: Description> Listing<D> {
    pub fn read(node: Node) -> Result<Self, Invalid> {
        let mut listing = Self::default();
        walk(node, |name, description, is_key| {
            match (name.parse(), is_key) {
            // A key stays literal, so that a stored document reads back unchanged.
            (Ok(id), true) => listing.add(id, description),
            (Err(_), true) if Pattern::is_in(name) => Err(Flaw::InvalidValue
                .because("a map's key takes no range; write the members as a list, with the range in an `id`")),
            (id, _) => match Pattern::parse(name)? {
                Some(pattern) => listing.add_range(pattern, description),
                None => listing.add(id?, description),
            },
        }
        })?;
        Ok(listing)
    }

    fn add(&mut self, id: Id, mut description: D) -> Result<(), Invalid> {
        description.normalize(&id);
        self.named.add(id, description)
    }

    fn add_range(&mut self, pattern: Pattern, description: D) -> Result<(), Invalid> {
        /// What the canonical form puts around an id.
        const PUNCTUATION: u64 = r#""":{},"#.len() as u64;
        let count = pattern.count();
        self.range_members = self.range_members.saturating_add(count);
        self.range_bytes =
            self.range_bytes.saturating_add(count.saturating_mul(pattern.longest() + PUNCTUATION));
        let excess = if self.range_members > D::LIMIT as u64 {
            format!("{} members", D::LIMIT)
        } else if self.range_bytes > limits::DOCUMENT_BYTES as u64 {
            format!("{} MiB", limits::DOCUMENT_BYTES >> 20)
        } else {
            self.ranges.push((pattern, description));
            return Ok(());
        };
        Err(Flaw::LimitExceeded
            .because(format_args!("the ranges expand past the limit of {excess}; split the pool")))
    }

    pub fn range_bytes(&self) -> usize {
        self.range_bytes as usize
    }

    /// The members, sorted by id and without repeats.
    pub fn expand(mut self) -> Result<Vec<(Id, D)>, Invalid> {
        for (pattern, description) in std::mem::take(&mut self.ranges) {
            pattern.expand(&mut |id| self.add(id, description.clone()))?;
        }
        self.named.finish()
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
