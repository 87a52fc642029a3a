//! The settings and the members' fields as the last generation left them. A row has only the new
//! values, so the old ones come from here.

use hashbrown::{HashMap, HashSet};
use itertools::chain;

use crate::plan::{Amendments, Changes, Paired};
use crate::pool::{Consumer, Id, Producer, Settings};
use crate::store::content::Delta;

/// A consumer that is drained while the pool lacks it has neither side.
pub type ConsumerChange<'a> = Paired<'a, &'a Consumer, &'a Consumer>;

#[derive(Clone, Default)]
pub struct LastValues {
    settings: Option<Settings>,
    consumers: HashMap<Id, Consumer>,
    /// The producers that are not plain.
    producers: HashMap<Id, Producer>,
    enrolled: HashSet<Id>,
}

impl LastValues {
    /// Estimates how many bytes it takes.
    pub fn size(&self) -> usize {
        self.consumers.capacity() * size_of::<(Id, Consumer)>()
            + self.producers.capacity() * size_of::<(Id, Producer)>()
            + self.enrolled.capacity() * size_of::<Id>()
    }

    /// Returns each consumer that the next row adds, changes or removes, as it is and as it will be.
    pub fn consumers_in<'a>(
        &'a self,
        delta: Option<&'a Delta>,
        changes: &'a Changes,
    ) -> Vec<ConsumerChange<'a>> {
        let ids = chain!(
            &changes.consumers_added,
            &changes.consumers_changed,
            &changes.consumers_removed
        );
        let after = |id| delta?.consumers.get(id)?.as_ref();
        ids.map(|id| Paired { id, before: self.consumers.get(id), after: after(id) }).collect()
    }

    /// Takes in a row's content, and says what that changed.
    pub fn amend(
        &mut self,
        delta: Option<&Delta>,
        is_whole: bool,
        changes: &Changes,
    ) -> Amendments {
        let mut amendments = Amendments::default();
        let Some(delta) = delta else {
            if is_whole {
                *self = Self::default();
            }
            return amendments;
        };
        if let Some(old) =
            self.settings.replace(delta.settings).filter(|&old| old != delta.settings)
        {
            amendments.note_settings(old, delta.settings);
        }
        for id in changes.consumers_added.iter().chain(&changes.consumers_changed) {
            let Some(Some(new)) = delta.consumers.get(id) else {
                let is_drained = delta.state.absent_drains.get(id).is_some_and(Option::is_some);
                amendments.note_drain(id, is_drained);
                continue;
            };
            if let Some(old) = self.consumers.insert(id.clone(), new.clone()) {
                amendments.note_consumer(id, &old, new);
            }
        }
        changes.consumers_removed.iter().for_each(|id| drop(self.consumers.remove(id)));
        for id in &changes.producers_removed {
            self.producers.remove(id);
            self.enrolled.remove(id);
        }

        let stays = |id| {
            let came_or_went = [&changes.producers_added, &changes.producers_removed];
            came_or_went.iter().all(|ids| ids.binary_search(id).is_err())
        };
        let descriptions = &delta.descriptions;
        if is_whole {
            for (id, old) in self.producers.extract_if(|id, _| !descriptions.contains_key(id)) {
                amendments.note_producer(&id, &old, Producer::PLAIN);
            }
        }
        for (id, new) in descriptions {
            let old = match new {
                Some(new) => self.producers.insert(id.clone(), new.clone()),
                None => self.producers.remove(id),
            };
            let [old, new] = [&old, new].map(|it| it.as_ref().unwrap_or(Producer::PLAIN));
            if old != new && stays(id) {
                amendments.note_producer(id, old, new);
            }
        }
        for id in &delta.listed.ids {
            if self.enrolled.remove(id) {
                amendments.note_new_source(id, false);
            }
        }
        for id in &delta.enrolled.ids {
            if self.enrolled.insert(id.clone()) && stays(id) {
                amendments.note_new_source(id, true);
            }
        }
        amendments
    }
}
