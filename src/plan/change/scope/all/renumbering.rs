//! An older plan's consumers, by the numbers that they have under the next document.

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

    /// Turns each consumer that left into a new one of its weight and zone. Returns `None` unless
    /// those that left and those that came match one for one, and every list stays valid that way.
    pub fn with_replacements(older: &Plan, next: &Document) -> Option<Self> {
        let [old, new] = [older.document.settings, next.settings];
        if (old.fanout, old.spread) != (new.fanout, new.spread) {
            return None;
        }
        let before = (older.document.consumers.iter().zip(Position::all()))
            .filter(|((_, consumer), _)| consumer.is_active())
            .map(|((id, consumer), position)| (id, ((consumer.weight, &consumer.zone), position)));
        let after = (next.active().zip(Active::all()))
            .map(|((id, consumer), number)| (id, ((consumer.weight, &consumer.zone), number)));
        let (mut left, mut came) = (Vec::new(), Vec::new());
        for pair in pair_up(before, after) {
            match (pair.before, pair.after) {
                (Some(leaver), None) => left.push(leaver),
                (None, Some(newcomer)) => came.push(newcomer),
                (Some(((_, old), _)), Some(((_, new), _))) if old != new => return None,
                _ => {}
            }
        }
        left.sort_unstable();
        came.sort_unstable();
        let match_up = left.iter().map(|(kind, _)| kind).eq(came.iter().map(|(kind, _)| kind));
        if left.is_empty() || !match_up {
            return None;
        }
        let mut renumbering = Self::between(older, next);
        for ((_, leaver), (_, newcomer)) in left.into_iter().zip(came) {
            renumbering.0[leaver.index()] = newcomer;
        }
        Some(renumbering)
    }

    pub fn apply(&self, list: &[Position]) -> impl Iterator<Item = Active> {
        list.iter().map(|consumer| self.0[consumer.index()])
    }
}
