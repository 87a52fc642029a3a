//! Reads what people and their tools send. Every spelling of one meaning gives one document.

mod members;
mod node;
mod patch;
mod yaml;

use members::Members;
pub use node::decode;
use node::{Node, Shape};
pub use patch::Patch;

use super::{Document, Flaw, Id, Invalid, Settings, limits};

const FIELDS: &[&str] =
    &["fanout", "strategy", "rebalance", "spread", "unlisted", "consumers", "producers", "adopt"];

/// A document as it was sent: the pool, and any lists to start from.
#[derive(Clone, Debug)]
pub struct Submission {
    pub(crate) document: Document,
    pub(crate) adopt: Vec<(Id, Adoption)>,
}

impl Submission {
    /// Reads JSON or YAML.
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        node::with_root(bytes, |root| {
            if root.is_empty() {
                return Err(Flaw::TooFewConsumers
                    .because("the document is empty; it needs at least `consumers`. With curl, send a file with -T: -d drops its line breaks")
                    .at("consumers"));
            }
            let mut settings = Settings::default();
            let (mut consumers, mut producers, mut adopt) = Default::default();
            root.fields(FIELDS, |field, value| {
                match field {
                    "consumers" => consumers = members::read(value)?,
                    "producers" => producers = members::read_ids(value)?,
                    "adopt" => adopt = read_adopt(value)?,
                    _ => set(&mut settings, field, value)?,
                }
                Ok(())
            })?;
            Ok(Self { document: Document::new(settings, consumers, producers)?, adopt })
        })
    }
}

fn set(settings: &mut Settings, field: &str, value: Node) -> Result<(), Invalid> {
    match field {
        "fanout" if value.is_empty() => settings.fanout = Settings::default().fanout,
        "fanout" => settings.fanout = read_fanout(value)?,
        "strategy" => settings.strategy = value.parse()?.unwrap_or_default(),
        "rebalance" => settings.rebalance = value.parse()?.unwrap_or_default(),
        "spread" => settings.spread = value.parse()?.unwrap_or_default(),
        _ => settings.unlisted = value.parse()?.unwrap_or_default(),
    }
    Ok(())
}

fn read_fanout(value: Node) -> Result<usize, Invalid> {
    let number = value.text()?.parse::<f64>().ok().filter(|number| number.fract() == 0.0);
    let number = number.ok_or_else(|| value.expected("a whole number"))?;
    if !(1.0..=limits::FANOUT as f64).contains(&number) {
        return Err(Flaw::LimitExceeded.because(format_args!("goes from 1 to {}", limits::FANOUT)));
    }
    Ok(number as usize)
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

/// The producers that a bulk look-up asks for, sorted.
pub fn read_lookup(bytes: &[u8]) -> Result<Vec<Id>, Invalid> {
    node::with_root(bytes, |root| {
        let mut producers = Vec::new();
        root.fields(&["producers"], |_, value| {
            members::read_ids(value).map(|ids| producers = ids)
        })?;
        Ok(producers)
    })
}

/// An enrolment says nothing; a body that tries to would be lost.
pub fn read_enrolment(bytes: &[u8]) -> Result<(), Invalid> {
    node::with_root(bytes, |root| match root.shape() {
        Shape::Scalar | Shape::List if !root.is_empty() => {
            Err(root.expected("an empty body or `{}`"))
        }
        _ => root.fields(&[], |_, _| Ok(())),
    })
}

#[cfg(test)]
mod tests;
