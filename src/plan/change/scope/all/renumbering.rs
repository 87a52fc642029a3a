//! An older plan's consumers, by the numbers that they have under the next document.

use crate::plan::change::request::Change;
use crate::plan::model::{Active, Position};
use crate::plan::state::{Plan, pair_up};
use crate::pool::Document;

/// The number for each position in the older document. A consumer that has left becomes a vacancy.
pub struct Renumbering(Vec<Active>);

impl Renumbering {
    pub fn between(older: &Plan, next: &Document) -> Self {
        let before = older.document.consumers.iter().map(|(id, _)| (id, ()));
        let after = next.active().map(|(id, _)| id).zip(Active::all());
        let pairs = pair_up(before, after).filter(|pair| pair.before.is_some());
        Self(pairs.map(|pair| pair.after.unwrap_or(Active::VACANT)).collect())
    }

    /// Turns each consumer that left into the one that [replaces](Change::replacements) it.
    pub fn with_replacements(change: &Change) -> Option<Self> {
        let (replacements, next) = (change.replacements()?, change.next());
        let mut renumbering = Self::between(change.previous()?, &next.document);
        for (leaver, newcomer) in replacements {
            renumbering.0[leaver.index()] = next.topology().number_of(newcomer)?;
        }
        Some(renumbering)
    }

    pub fn apply(&self, list: &[Position]) -> impl Iterator<Item = Active> {
        list.iter().map(|consumer| self.0[consumer.index()])
    }
}
