//! What differs between two plans.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Plan;
use super::topology::VACANT;
use crate::pool::Id;

/// Who came, went or changed. Each list of ids is sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Changes {
    pub consumers_added: Vec<Id>,
    pub consumers_removed: Vec<Id>,
    /// Those with another address, weight or zone.
    pub consumers_changed: Vec<Id>,
    pub producers_added: Vec<Id>,
    pub producers_removed: Vec<Id>,
    /// Exactly those that stay and get another answer.
    pub producers_changed: Vec<Id>,
    /// How often a consumer enters the list of a producer that had a list.
    pub moves: usize,
}

impl Changes {
    /// `None` stands for a pool that is not yet created, or retired.
    pub fn between(before: Option<&Plan>, after: Option<&Plan>) -> Self {
        let mut changes = Self::default();
        let [old, new] = [before, after].map(|plan| {
            let consumers =
                plan.into_iter().flat_map(|plan| plan.document.consumers.iter().zip(0..));
            consumers.map(|((id, consumer), position)| (id, (consumer, position)))
        });
        // For each old position: the new one, and whether the address is another.
        let mut successors = Vec::new();
        for Paired { id, before, after } in pair_up(old, new) {
            match (before, after) {
                (Some((old, _)), Some((new, position))) => {
                    changes.consumers_changed.extend((old != new).then(|| id.clone()));
                    successors.push((position, old.address != new.address));
                }
                (Some(_), None) => {
                    changes.consumers_removed.push(id.clone());
                    successors.push((VACANT, false));
                }
                (None, _) => changes.consumers_added.push(id.clone()),
            }
        }

        let [old, new] = [before, after].map(|plan| plan.into_iter().flat_map(Plan::lists));
        let mut kept = Vec::new();
        for Paired { id, before, after } in pair_up(old, new) {
            match (before, after) {
                (Some(old), Some(new)) => {
                    let old = old.iter().map(|&consumer| successors[consumer as usize]);
                    if !old.clone().eq(new.iter().map(|&consumer| (consumer, false))) {
                        kept.clear();
                        kept.extend(old.map(|(consumer, _)| consumer));
                        changes.moves +=
                            new.iter().filter(|consumer| !kept.contains(consumer)).count();
                        changes.producers_changed.push(id.clone());
                    }
                }
                (Some(_), None) => changes.producers_removed.push(id.clone()),
                (None, _) => changes.producers_added.push(id.clone()),
            }
        }
        changes
    }
}

/// A summary in one line, such as `1 consumer added, 19 lists changed, 19 moves`.
impl fmt::Display for Changes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = [
            (self.consumers_added.len(), "consumer", " added"),
            (self.consumers_removed.len(), "consumer", " removed"),
            (self.consumers_changed.len(), "consumer", " changed"),
            (self.producers_added.len(), "producer", " added"),
            (self.producers_removed.len(), "producer", " removed"),
            (self.producers_changed.len(), "list", " changed"),
        ];
        let plural = |count| if count == 1 { "" } else { "s" };
        for (count, noun, fate) in counts.into_iter().filter(|&(count, ..)| count > 0) {
            write!(f, "{count} {noun}{}{fate}, ", plural(count))?;
        }
        write!(f, "{} move{}", self.moves, plural(self.moves))
    }
}

/// An id, with what each of two collections holds for it.
pub struct Paired<'a, B, A> {
    pub id: &'a Id,
    pub before: Option<B>,
    pub after: Option<A>,
}

/// Walks two collections that are sorted by id, side by side.
pub fn pair_up<'a, B, A>(
    before: impl Iterator<Item = (&'a Id, B)>,
    after: impl Iterator<Item = (&'a Id, A)>,
) -> impl Iterator<Item = Paired<'a, B, A>> {
    let (mut before, mut after) = (before.peekable(), after.peekable());
    std::iter::from_fn(move || {
        let (id, order) = match (before.peek(), after.peek()) {
            (Some(&(old, _)), Some(&(new, _))) => match old.cmp(new) {
                Ordering::Greater => (new, Ordering::Greater),
                order => (old, order),
            },
            (Some(&(old, _)), None) => (old, Ordering::Less),
            (None, next) => (next?.0, Ordering::Greater),
        };
        Some(Paired {
            id,
            before: before.next_if(|_| order.is_le()).map(|(_, value)| value),
            after: after.next_if(|_| order.is_ge()).map(|(_, value)| value),
        })
    })
}
