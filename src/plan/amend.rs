//! A plan that differs from the last in a few producers, and how to find those again.
//!
//! Nothing here is checked: see [`check_change`](super::check_change).

use std::sync::Arc;

use itertools::Itertools;

use super::{Plan, Position, Rows};
use crate::pool::{Document, Id, Producer};

impl Plan {
    /// A copy to make the next plan from. It takes over the planner's counts.
    pub(crate) fn successor(&self) -> Self {
        Self { counts: self.counts.take_over(), ..self.clone() }
    }

    /// The same producers under another document with the same fanout.
    pub(crate) fn under(&self, document: Arc<Document>) -> Self {
        let next = Self { document, derived: Arc::default(), ..self.clone() };
        Self { roster: next.lists_from(self), ..next }
    }

    /// Gives a producer a list of `fanout` consumers, or with `None` takes it out of the roster.
    pub(crate) fn set_list(&mut self, producer: &Id, list: Option<&[Position]>) {
        let producers = self.roster.len();
        self.recounting(producer, |plan| match list {
            Some(list) => plan.roster.put(producer, list),
            None => {
                plan.roster.remove(producer);
                plan.enrolments.remove(producer);
            }
        });
        if self.roster.len() != producers {
            self.census = Arc::default();
        }
    }

    /// For a producer that is enrolled.
    pub(crate) fn describe(&mut self, id: &Id, producer: &Producer) {
        self.recounting(id, |plan| match producer.is_plain() {
            true => plan.enrolments.remove(id),
            false => plan.enrolments.put(id, std::slice::from_ref(producer)),
        });
        self.census = Arc::default();
    }

    /// Keeps the planner's counts true through an edit of one producer.
    fn recounting(&mut self, producer: &Id, edit: impl FnOnce(&mut Self)) {
        let mut counts = std::mem::take(&mut self.counts);
        let mut count = |plan: &Self, change| {
            if let Some(counts) = counts.get()
                && let Some(list) = plan.roster.get(producer.as_str())
            {
                counts.add(list, plan.description(producer), change);
            }
        };
        count(self, -1);
        edit(self);
        count(self, 1);
        self.counts = counts;
    }

    /// Whether they have one document between them, which is known without reading it.
    pub(crate) fn share_a_document([before, after]: [Option<&Self>; 2]) -> bool {
        before.zip(after).is_some_and(|(a, b)| Arc::ptr_eq(&a.document, &b.document))
    }

    /// Likewise, for the document's producers.
    pub(crate) fn share_the_listed([before, after]: [Option<&Self>; 2]) -> bool {
        before
            .zip(after)
            .is_some_and(|(a, b)| Arc::ptr_eq(&a.document.producers, &b.document.producers))
    }

    /// The lists of each, without some whose consumers are the same in both, in every field.
    pub(crate) fn lists_apart(
        both: [Option<&Self>; 2],
    ) -> [impl Iterator<Item = (&Id, &[Position])>; 2] {
        Rows::apart(both.map(|plan| plan.map(Self::roster)))
    }

    /// The descriptions of each, without some that are the same in both.
    pub(crate) fn descriptions_apart(
        both: [Option<&Self>; 2],
    ) -> [impl Iterator<Item = (&Id, &Producer)>; 2] {
        let mut listed =
            both.map(|plan| plan.map_or(&[][..], |plan| &plan.document.described)).into_iter();
        let is_shared = both[0]
            .zip(both[1])
            .is_some_and(|(a, b)| Arc::ptr_eq(&a.document.described, &b.document.described));
        Rows::apart(both.map(|plan| plan.map(|plan| &plan.enrolments))).map(|enrolled| {
            let listed = listed.next().filter(|_| !is_shared).unwrap_or_default();
            let listed = listed.iter().map(|(id, producer)| (id, producer));
            listed.merge_by(enrolled.map(|(id, producer)| (id, &producer[0])), |a, b| a.0 < b.0)
        })
    }
}
