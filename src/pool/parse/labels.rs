//! Labels are changed one by one, as in a JSON Merge Patch, wherever they are given.

use std::collections::BTreeMap;

use super::syntax::{Node, Shape};
use crate::pool::error::{Flaw, Invalid};
use crate::pool::limits;
use crate::pool::value::{LabelName, LabelValue, Labels};

/// What the field `labels` does to the labels that a member has.
#[derive(Clone, Default)]
pub struct LabelEdits {
    removes_all: bool,
    /// A name without a value is removed.
    values: BTreeMap<LabelName, Option<LabelValue>>,
}

impl LabelEdits {
    /// `null` removes a label, or all of them. `""` says nothing, because that is what an unset
    /// variable gives.
    pub fn read(node: Node) -> Result<Self, Invalid> {
        let mut edits = Self { removes_all: node.shape() == Shape::Null, ..Self::default() };
        if node.is_empty() {
            return Ok(edits);
        }
        if node.shape() != Shape::Map {
            return Err(node.expected("a map such as {rack: r3}"));
        }
        node.entries(|name, value| match (name.parse()?, value.parse()?) {
            (_, None) if value.shape() != Shape::Null => Ok(()),
            (name, value) => edits.add(name, value),
        })?;
        Ok(edits)
    }

    fn add(&mut self, name: LabelName, value: Option<LabelValue>) -> Result<(), Invalid> {
        if *self.values.entry(name).or_insert_with(|| value.clone()) != value {
            return Err(Flaw::InvalidValue.because("given twice with different values; keep one"));
        }
        // One edit may remove every label, and add as many.
        if self.values.len() > 2 * limits::LABELS {
            let detail = format!("a member may have at most {} labels", limits::LABELS);
            return Err(Flaw::LimitExceeded.because(detail));
        }
        Ok(())
    }

    /// A host that enrols must not tell a scraper what to ask for.
    pub fn check_for_enrolment(&self) -> Result<(), Invalid> {
        let mut given = self.values.iter().filter(|(_, value)| value.is_some());
        let Some((name, _)) = given.find(|(name, _)| name.steers_scrapes()) else { return Ok(()) };
        let detail = "only the pool's document may give a label that starts with __";
        Err(Flaw::InvalidValue.because(detail).at(name))
    }

    pub fn applied_to(&self, before: &Labels) -> Labels {
        if self.removes_all { Labels::NONE } else { before.edited(self.values.clone()) }
    }
}
