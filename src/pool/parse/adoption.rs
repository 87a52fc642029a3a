//! The field `adopt` gives the lists that producers already have, for the planner to start from.

use super::members::split_names;
use super::syntax::{Node, Shape};
use crate::pool::error::Invalid;
use crate::pool::value::Id;
use crate::pool::{limits, sorted};

/// An adoption is the list that one producer has today, held as names joined by commas.
///
/// The names are not checked here, because the planner drops those that it cannot use.
#[derive(Clone, Debug, PartialEq)]
pub struct Adoption(String);

impl Adoption {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        split_names(&self.0)
    }

    fn read(list: Node) -> Result<Self, Invalid> {
        let mut adoption = Self(String::new());
        match list.shape() {
            Shape::List => list.items(|item| adoption.append(item))?,
            _ => adoption.append(list)?,
        }
        Ok(adoption)
    }

    fn append(&mut self, names: Node) -> Result<(), Invalid> {
        if !names.is_empty() {
            split_names(&names.text()?).for_each(|name| self.0.extend([name, ","]));
        }
        Ok(())
    }
}

/// Reads the value of `adopt`, and returns the lists that are not empty, sorted by producer.
pub fn read_adopt(node: Node) -> Result<Vec<(Id, Adoption)>, Invalid> {
    if node.is_empty() {
        return Ok(Vec::new());
    }
    if node.shape() != Shape::Map {
        return Err(node.expected("a map from each producer to its list"));
    }
    let mut lists = sorted::Builder::with_limit(limits::PRODUCERS);
    node.entries(|producer, list| {
        if list.is_empty() {
            return Ok(());
        }
        lists.add(producer.parse()?, Adoption::read(list)?)
    })?;
    lists.finish()
}
