//! People write a set of hosts as a map, as a list or as one string. This file reads all three.

use super::description::{Description, Entry, check_id_matches_key};
use super::syntax::{Node, Shape};
use crate::pool::error::{Flaw, Invalid};
use crate::pool::member::{ID_PUNCTUATION_BYTES, Producer};
use crate::pool::value::{Id, Pattern};
use crate::pool::{limits, sorted};

/// Splits a string into names at commas and white space, and drops its `#` comments. A comma
/// between brackets, as in `n[1-3,7]`, is part of the name.
pub fn split_names(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).flat_map(|line| {
        let mut in_brackets = false;
        let words = line.split(move |c: char| {
            if c == '[' {
                in_brackets = true;
            } else if c == ']' || c.is_whitespace() {
                in_brackets = false;
            }
            c.is_whitespace() || (c == ',' && !in_brackets)
        });
        words.filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('#'))
    })
}

/// Returns the ids of a set of producers, sorted and without repeats. No range is expanded.
pub fn read_literal_ids(node: Node) -> Result<Vec<Id>, Invalid> {
    let mut ids = sorted::Builder::with_limit(limits::PRODUCERS);
    for_each_member(node, |name, _: Entry<Producer>, _| ids.add(name.parse()?, ()))?;
    Ok(ids.finish()?.into_iter().map(|(id, ())| id).collect())
}

/// Returns the ids in one string, sorted and without repeats. Its ranges are expanded, unless they
/// name more than `most` members.
pub fn read_names(text: &str, most: usize) -> Result<Vec<Id>, Invalid> {
    let json = serde_json::Value::from(text).to_string();
    let listing = Listing::<Producer>::read(Node::from_json(&json)?)?;
    if listing.range_members > most as u64 {
        return Err(
            Flaw::LimitExceeded.because(format_args!("the ranges name over {most} members"))
        );
    }
    Ok(listing.expand()?.into_iter().map(|(id, _)| id).collect())
}

/// A member's name is written either as a map's key or in a value. Only a value may hold a range.
enum WrittenAs {
    Key,
    Value,
}

/// Calls `visit` with the name and the entry of each member in `node`.
fn for_each_member<D: Description>(
    node: Node,
    mut visit: impl FnMut(&str, Entry<D>, WrittenAs) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    match node.shape() {
        Shape::Null => Ok(()),
        Shape::Scalar => split_names(&node.text()?)
            .try_for_each(|name| visit(name, Entry::default(), WrittenAs::Value)),
        Shape::Map => node.entries(|key, member| {
            let entry = Entry::read(member)?;
            check_id_matches_key(key, entry.id_field)?;
            visit(key, entry, WrittenAs::Key)
        }),
        Shape::List => node.items(|item| match item.shape() {
            _ if item.is_empty() => Ok(()),
            Shape::Map => {
                let entry = Entry::read(item)?;
                let Some(name) = entry.id_field else {
                    let detail = "a member in a list needs an `id`";
                    return Err(Flaw::InvalidValue.because(detail).at("id"));
                };
                visit(&name.text()?, entry, WrittenAs::Value).map_err(|error| error.at("id"))
            }
            _ => visit(&item.text()?, Entry::default(), WrittenAs::Value),
        }),
    }
}

/// A listing holds members as they were written. Its ranges are not expanded yet, but their sizes
/// are known to be within the limits.
pub struct Listing<D> {
    named: sorted::Builder<D>,
    /// These of the `named` are in a list, and spell out their weight.
    with_stated_weight: Vec<Id>,
    ranges: Vec<(Pattern, D)>,
    range_members: u64,
    range_bytes: u64,
}

impl<D: Description> Default for Listing<D> {
    fn default() -> Self {
        let named = sorted::Builder::with_limit(D::LIMIT);
        let (with_stated_weight, ranges) = Default::default();
        Self { named, with_stated_weight, ranges, range_members: 0, range_bytes: 0 }
    }
}

impl<D: Description> Listing<D> {
    pub fn read(node: Node) -> Result<Self, Invalid> {
        let mut listing = Self::default();
        for_each_member(node, |name, entry, written_as| match written_as {
            WrittenAs::Key => add(&mut listing.named, read_key(name)?, entry.description),
            WrittenAs::Value => match Pattern::parse(name)? {
                Some(pattern) => listing.add_range(pattern, entry.description),
                None => {
                    let id: Id = name.parse()?;
                    listing.with_stated_weight.extend(entry.states_weight.then(|| id.clone()));
                    add(&mut listing.named, id, entry.description)
                }
            },
        })?;
        Ok(listing)
    }

    fn add_range(&mut self, pattern: Pattern, description: D) -> Result<(), Invalid> {
        let refuse = |limit: String| {
            let detail = format!("the ranges expand past the limit of {limit}; split the pool");
            Err(Flaw::LimitExceeded.because(detail))
        };
        let count = pattern.count();
        let bytes_each = pattern.max_name_bytes() + ID_PUNCTUATION_BYTES as u64;
        self.range_members = self.range_members.saturating_add(count);
        self.range_bytes = self.range_bytes.saturating_add(count.saturating_mul(bytes_each));
        if self.range_members > D::LIMIT as u64 {
            return refuse(format!("{} members", D::LIMIT));
        }
        if self.range_bytes > limits::DOCUMENT_BYTES as u64 {
            return refuse(format!("{} MiB", limits::DOCUMENT_BYTES >> 20));
        }
        self.ranges.push((pattern, description));
        Ok(())
    }

    pub fn range_bytes(&self) -> usize {
        self.range_bytes as usize
    }

    /// Expands the ranges, and returns all members, sorted by id and without repeats. A member's own
    /// entry overrides a range that holds it, field by field.
    pub fn expand(mut self) -> Result<Vec<(Id, D)>, Invalid> {
        let named = self.named.finish()?;
        if self.ranges.is_empty() {
            return Ok(named);
        }
        let mut in_ranges = sorted::Builder::with_limit(D::LIMIT);
        for (pattern, description) in self.ranges {
            pattern.expand(&mut |id| add(&mut in_ranges, id, description.clone()))?;
        }
        let (mut members, mut others) = (in_ranges.finish()?, Vec::new());
        self.with_stated_weight.sort_unstable();
        for (id, mut own) in named {
            match members.binary_search_by(|(other, _)| other.cmp(&id)) {
                Ok(at) => {
                    own.inherit(&members[at].1, self.with_stated_weight.binary_search(&id).is_ok());
                    members[at].1 = own;
                }
                Err(_) => others.push((id, own)),
            }
        }
        members.append(&mut others);
        members.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(members)
    }
}

fn add<D: Description>(
    members: &mut sorted::Builder<D>,
    id: Id,
    mut description: D,
) -> Result<(), Invalid> {
    description.normalize(&id);
    members.add(id, description)
}

/// A map's key is taken literally, so that a stored document reads back unchanged.
fn read_key(key: &str) -> Result<Id, Invalid> {
    match key.parse() {
        Err(_) if Pattern::is_in(key) => Err(Flaw::InvalidValue.because(
            "a map's key takes no range; write the members as a list, with the range in an `id`",
        )),
        result => result,
    }
}
