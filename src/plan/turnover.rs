//! How the consumers of one plan differ from those of an earlier one.

use std::sync::Arc;

use super::model::Paired;
use super::{Plan, Position, Roster, pair_up};
use crate::pool::{Consumer, Document, Id};

#[derive(Debug, Default)]
pub struct Turnover {
    /// Where each earlier consumer stands now. Empty if none came or went.
    successors: Vec<Position>,
    /// Where each that came, went or has another field stood, and stands.
    differing: Vec<[Option<Position>; 2]>,
}

impl Turnover {
    pub fn between(before: &Document, after: &Document) -> Self {
        let [old, new] = [before, after].map(|document| {
            let consumers = document.consumers.iter().zip(Position::all());
            consumers.map(|((id, consumer), position)| (id, (consumer, position)))
        });
        let (mut successors, mut differing) = (Vec::with_capacity(before.consumers.len()), vec![]);
        for Paired { before, after, .. } in pair_up(old, new) {
            let [(old, from), (new, to)] = [before, after].map(Option::unzip);
            successors.extend(from.map(|_| to.unwrap_or(Position::UNKNOWN)));
            differing.extend((old != new).then_some([from, to]));
        }
        if differing.as_flattened().iter().all(Option::is_some) {
            successors = Vec::new();
        }
        Self { successors, differing }
    }

    /// Where an earlier consumer stands now.
    pub fn successor(&self, earlier: Position) -> Position {
        self.successors.get(earlier.index()).copied().unwrap_or(earlier)
    }

    pub fn differing(&self) -> &[[Option<Position>; 2]] {
        &self.differing
    }
}

impl Plan {
    /// It is worked out once for the plan that this one was made from.
    pub(crate) fn turnover_since(&self, earlier: &Self) -> Arc<Turnover> {
        if Arc::ptr_eq(&self.document, &earlier.document) {
            return Arc::default();
        }
        let new = || Arc::new(Turnover::between(&earlier.document, &self.document));
        let (since, known) =
            self.derived.turnover.get_or_init(|| (Arc::downgrade(&earlier.document), new()));
        if since.as_ptr() == Arc::as_ptr(&earlier.document) { known.clone() } else { new() }
    }

    /// The consumers that came, went or have another field, sorted.
    pub(crate) fn consumers_apart<'a>(
        both: [Option<&'a Self>; 2],
    ) -> Vec<Paired<'a, &'a Consumer, &'a Consumer>> {
        let by_id = |(id, consumer): &'a (Id, Consumer)| (id, consumer);
        let [Some(before), Some(after)] = both else {
            let [old, new] = both.map(|it| it.into_iter().flat_map(|it| &it.document.consumers));
            return pair_up(old.map(by_id), new.map(by_id)).collect();
        };
        let turnover = after.turnover_since(before);
        let [old, new] = [(before, 0), (after, 1)].map(|(plan, side)| {
            let positions = turnover.differing.iter().filter_map(move |both| both[side]);
            positions.map(|position| &plan.document.consumers[position.index()])
        });
        pair_up(old.map(by_id), new.map(by_id)).collect()
    }

    /// The lists of an earlier plan in this one's positions. They are shared with that plan, except
    /// where they hold a consumer that differs.
    pub(super) fn lists_from(&self, earlier: &Self) -> Roster {
        let turnover = self.turnover_since(earlier);
        let mut differs = vec![false; earlier.document.consumers.len()];
        let known = turnover.differing.iter().filter_map(|[from, _]| *from);
        known.clone().for_each(|position| differs[position.index()] = true);
        let lists = match known.count() {
            0 => earlier.roster.clone(),
            _ => earlier.roster.set_apart(|member| differs[member.index()]),
        };
        match &turnover.successors[..] {
            [] => lists,
            successors => lists.renamed(|member| successors[member.index()]),
        }
    }
}
