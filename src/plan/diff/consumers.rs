//! How the consumers of one document differ from those of an earlier one.

use crate::plan::model::Position;
use crate::plan::state::{Roster, pair_up};
use crate::pool::{Consumer, Id};

/// Lists name a consumer by its position in the document. So when one comes or goes, the others
/// are renumbered, and lists of two plans can be compared only through this diff.
#[derive(Default)]
pub struct ConsumerDiff {
    /// Each earlier consumer's position now. It is empty if no consumer came or went.
    renumbering: Vec<Position>,
    /// The consumers that came, went or have another field, in order of id.
    changed: Vec<Positions>,
    /// The present positions of the consumers that have another address, sorted.
    readdressed: Vec<Position>,
    earlier_count: usize,
}

/// Where one consumer stood and where it stands. `None` means that the document lacks it.
#[derive(Clone, Copy)]
pub struct Positions {
    pub before: Option<Position>,
    pub after: Option<Position>,
}

impl ConsumerDiff {
    pub fn between(before: &[(Id, Consumer)], after: &[(Id, Consumer)]) -> Self {
        let [old, new] = [before, after].map(|consumers| {
            let numbered = consumers.iter().zip(Position::all());
            numbered.map(|((id, consumer), position)| (id, (consumer, position)))
        });
        let mut diff = Self {
            renumbering: Vec::with_capacity(before.len()),
            earlier_count: before.len(),
            ..Self::default()
        };
        for pair in pair_up(old, new) {
            let ((old, before), (new, after)) = (pair.before.unzip(), pair.after.unzip());
            if before.is_some() {
                diff.renumbering.push(after.unwrap_or(Position::UNKNOWN));
            }
            if old == new {
                continue;
            }
            diff.changed.push(Positions { before, after });
            if old.zip(new).is_some_and(|(old, new)| old.address != new.address) {
                diff.readdressed.extend(after);
            }
        }
        if diff.changed.iter().all(|changed| changed.before.and(changed.after).is_some()) {
            diff.renumbering = Vec::new();
        }
        diff
    }

    pub fn changed(&self) -> &[Positions] {
        &self.changed
    }

    /// Returns where an earlier consumer stands now, or [`Position::UNKNOWN`] if it has gone.
    pub fn renumber(&self, earlier: Position) -> Position {
        self.renumbering.get(earlier.index()).copied().unwrap_or(earlier)
    }

    /// Tells whether an earlier list names the same consumers as a present one, in the same order.
    pub fn is_same_list(&self, before: &[Position], after: &[Position]) -> bool {
        before.iter().map(|&member| self.renumber(member)).eq(after.iter().copied())
    }

    pub fn is_readdressed(&self, present: Position) -> bool {
        self.readdressed.binary_search(&present).is_ok()
    }

    /// Renumbers the earlier lists. The result still shares every chunk that holds no changed
    /// consumer, so that a later comparison looks at the other chunks alone.
    pub fn carry_over(&self, earlier: &Roster) -> Roster {
        self.carry_over_with(earlier, &[])
    }

    /// Does the same, but gives the places of some earlier consumers to present ones.
    pub fn carry_over_with(&self, earlier: &Roster, heirs: &[(Position, Position)]) -> Roster {
        let mut lists = earlier.clone();
        let mut has_changed = vec![false; self.earlier_count];
        for position in self.changed.iter().filter_map(|changed| changed.before) {
            has_changed[position.index()] = true;
        }
        if has_changed.contains(&true) {
            lists = lists.unshared_where(|member| has_changed[member.index()]);
        }
        if !self.renumbering.is_empty() || !heirs.is_empty() {
            let earlier_positions = Position::all().take(self.earlier_count);
            let mut renumbering = Vec::from_iter(earlier_positions.map(|it| self.renumber(it)));
            heirs.iter().for_each(|&(leaver, heir)| renumbering[leaver.index()] = heir);
            lists = lists.renumbered(|member| renumbering[member.index()]);
        }
        lists
    }
}
