//! Reads what people and their tools send. Every spelling of one meaning gives one document.

mod check_in;
mod enrolment;
mod foreign;
mod members;
mod merge_keys;
mod node;
mod patch;
mod settings;
mod yaml;

pub use check_in::read_check_in;
pub use enrolment::Enrolment;
pub use members::read_names;
use members::{Description, Listing, Members};
use node::{Node, Shape};
pub use node::{decode, to_json};
pub use patch::Patch;
use settings::set;

use super::{Consumer, Document, Flaw, Id, Invalid, Producer, Settings, Warning, limits, slips};

const FIELDS: &[&str] = &[
    "fanout",
    "strategy",
    "rebalance",
    "spread",
    "unlisted",
    "overload",
    "tolerance",
    "rollout",
    "lease",
    "consumers",
    "producers",
    "adopt",
];

/// The name of every field, at any level.
pub fn field_names<'a>() -> impl Iterator<Item = &'a &'a str> {
    FIELDS.iter().chain(Consumer::FIELDS)
}

/// A document as it was sent: the pool, and any lists to start from.
#[derive(Clone, Debug)]
pub struct Submission {
    pub(crate) document: Document,
    pub(crate) adopt: Vec<(Id, Adoption)>,
    pub(crate) slips: Vec<Warning>,
}

impl Submission {
    /// Reads JSON or YAML.
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        Outline::read(bytes)?.expand()
    }
}

/// A submission whose ranges are not expanded yet, so that a server can first make room for them.
#[derive(Default)]
pub struct Outline {
    settings: Settings,
    consumers: Listing<Consumer>,
    producers: Listing<Producer>,
    adopt: Vec<(Id, Adoption)>,
}

impl Outline {
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let text = decode(bytes)?;
        let read = |root: Node| {
            Ok(Self::of(root).map_err(|error| foreign::explain(error, &text, Some(root))))
        };
        node::with_text(&text, read).map_err(|error| foreign::explain(error, &text, None))?
    }

    fn of(root: Node) -> Result<Self, Invalid> {
        if root.is_empty() {
            return Err(Flaw::TooFewConsumers
                .because("the document is empty; it needs at least `consumers`. With curl, send a file with -T: -d drops its line breaks")
                .at("consumers"));
        }
        let mut outline = Self::default();
        root.fields(FIELDS, |field, value| {
            match field {
                "consumers" => outline.consumers = Listing::read(value)?,
                "producers" => outline.producers = Listing::read(value)?,
                "adopt" => outline.adopt = read_adopt(value)?,
                _ => set(&mut outline.settings, field, value)?,
            }
            Ok(())
        })?;
        Ok(outline)
    }

    /// About how many bytes its ranges would take if they were written out.
    pub fn range_bytes(&self) -> usize {
        self.consumers.range_bytes() + self.producers.range_bytes()
    }

    pub fn expand(self) -> Result<Submission, Invalid> {
        let consumers = self.consumers.expand().map_err(|error| error.at("consumers"))?;
        let producers = self.producers.expand().map_err(|error| error.at("producers"))?;
        let document = Document::new(self.settings, consumers, producers)?;
        Ok(Submission { slips: slips::find(&document), document, adopt: self.adopt })
    }
}

/// A list that a producer has today. Its names are unchecked: the planner drops what it cannot use.
#[derive(Clone, Debug, PartialEq)]
pub struct Adoption(String);

impl Adoption {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        members::split(&self.0)
    }

    fn read(list: Node) -> Result<Self, Invalid> {
        let mut names = String::new();
        let mut append = |item: Node| {
            if !item.is_empty() {
                members::split(&item.text()?).for_each(|name| names.extend([name, ","]));
            }
            Ok(())
        };
        if list.shape() == Shape::List {
            list.items(append)?
        } else {
            append(list)?
        }
        Ok(Self(names))
    }
}

fn read_adopt(node: Node) -> Result<Vec<(Id, Adoption)>, Invalid> {
    let mut lists = Members::new(limits::PRODUCERS);
    match node.shape() {
        _ if node.is_empty() => {}
        Shape::Map => node.entries(|producer, list| {
            if list.is_empty() {
                Ok(())
            } else {
                lists.add(producer.parse()?, Adoption::read(list)?)
            }
        })?,
        _ => return Err(node.expected("a map from each producer to its list")),
    }
    lists.finish()
}

/// The producers that a bulk look-up asks for, sorted. Each is taken literally, as in a path.
pub fn read_lookup(bytes: &[u8]) -> Result<Vec<Id>, Invalid> {
    node::with_root(bytes, |root| {
        let mut producers = Vec::new();
        root.fields(&["producers"], |_, value| {
            members::read_ids(value).map(|ids| producers = ids)
        })?;
        Ok(producers)
    })
}

#[cfg(test)]
mod tests;
