//! The lists that a rollout has still to give out.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::{IdList, IdMap};
use crate::pool::Id;

/// The list that a producer will get in a later step.
#[derive(Clone, Debug, PartialEq)]
pub struct PendingList {
    /// The list with the lowest rank goes out first.
    pub rank: u32,
    pub list: IdList,
}

/// The pending lists by producer.
#[derive(Clone, Debug, Default)]
pub struct Pending {
    lists: IdMap<PendingList>,
    /// The first step sorts the producers, and the later ones inherit that.
    queue: OnceLock<Queue>,
}

/// The producers in order of rank. Some may no longer be pending.
#[derive(Clone, Debug)]
struct Queue {
    producers: Arc<[Id]>,
    /// None of the producers before this index is pending.
    first: usize,
}

impl Pending {
    /// Returns the producers in the order in which their lists go out.
    pub fn in_turn(&self) -> impl Iterator<Item = &Id> {
        let Queue { producers, first } = self.queue.get_or_init(|| {
            let mut ranked = Vec::from_iter(self.lists.iter().map(|(id, list)| (list.rank, id)));
            ranked.sort_unstable();
            Queue { producers: ranked.into_iter().map(|(_, id)| id.clone()).collect(), first: 0 }
        });
        producers[*first..].iter().filter(|id| self.lists.contains(id))
    }

    /// Does what [`IdMap::edit`] does.
    pub fn edit(&mut self, edits: impl IntoIterator<Item = (Id, Option<PendingList>)>) {
        let mut only_removes = true;
        self.lists.edit(edits.into_iter().inspect(|(_, edit)| only_removes &= edit.is_none()));
        match self.queue.get_mut() {
            Some(Queue { producers, first }) if only_removes && !self.lists.is_empty() => {
                let gone = producers[*first..].iter().take_while(|id| !self.lists.contains(id));
                *first += gone.count();
            }
            _ => self.queue = OnceLock::new(),
        }
    }

    /// Removes some sorted producers.
    pub fn remove<'a>(&mut self, producers: impl IntoIterator<Item = &'a Id>) {
        self.edit(producers.into_iter().map(|id| (id.clone(), None)));
    }
}

impl Deref for Pending {
    type Target = IdMap<PendingList>;

    fn deref(&self) -> &Self::Target {
        &self.lists
    }
}

impl PartialEq for Pending {
    fn eq(&self, other: &Self) -> bool {
        self.lists == other.lists
    }
}

/// The entries must come sorted by id.
impl FromIterator<(Id, PendingList)> for Pending {
    fn from_iter<I: IntoIterator<Item = (Id, PendingList)>>(entries: I) -> Self {
        Self { lists: entries.into_iter().collect(), queue: OnceLock::new() }
    }
}
