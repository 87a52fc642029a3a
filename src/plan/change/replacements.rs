//! Recognises consumers that come in the place of others, and so are due exactly their lists.

use super::request::{Change, Kind};
use crate::plan::model::Position;
use crate::plan::state::Plan;

impl Change {
    /// Pairs each consumer that leaves, by its position before, with a new one of its weight and
    /// zone. Returns `None` unless they match one for one, and every list stays valid that way.
    pub(super) fn replacements(&self) -> Option<Vec<(Position, Position)>> {
        let previous = self.previous().filter(|_| matches!(self.kind, Kind::Document))?;
        let (old, new) = (previous.document.settings, self.settings());
        if (old.fanout, old.spread) != (new.fanout, new.spread) {
            return None;
        }
        let if_active = |plan: &Plan, position: Option<Position>| {
            let (_, consumer) = &plan.document.consumers[position?.index()];
            consumer.is_active().then(|| (consumer.weight, consumer.zone.clone())).zip(position)
        };
        let (mut left, mut came) = (Vec::new(), Vec::new());
        for changed in self.diff.consumer_diff().changed() {
            match (if_active(previous, changed.before), if_active(self.next(), changed.after)) {
                (Some(leaver), None) => left.push(leaver),
                (None, Some(newcomer)) => came.push(newcomer),
                (Some(((_, old), _)), Some(((_, new), _))) if old != new => return None,
                _ => {}
            }
        }
        left.sort_unstable();
        came.sort_unstable();
        let match_up = left.iter().map(|(kind, _)| kind).eq(came.iter().map(|(kind, _)| kind));
        let pairs = left.iter().zip(&came).map(|((_, leaver), (_, newcomer))| (*leaver, *newcomer));
        (match_up && !left.is_empty()).then(|| pairs.collect())
    }
}
