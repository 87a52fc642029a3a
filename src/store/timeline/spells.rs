//! From when to when each consumer was kept out of the lists, and by which write.

use hashbrown::{HashMap, HashSet};

use super::last_values::ConsumerChange;
use crate::pool::{Consumer, Id, OutState};
use crate::store::content::Delta;
use crate::store::{Action, Entry, Version};

#[derive(Clone, Default)]
pub struct Spells {
    /// The oldest comes first.
    all: Vec<Spell>,
    /// The index of each spell that has not ended.
    ongoing: HashMap<(Id, OutState), usize>,
    last_drains: HashMap<Id, Version>,
    urgent_drains: HashSet<Version>,
}

/// The versions in which one thing kept one of the pool's consumers out.
#[derive(Clone)]
pub struct Spell {
    pub consumer: Id,
    pub state: OutState,
    pub began: Version,
    pub ended: Option<Version>,
    /// This write is behind it. That is an earlier one than `began` if the consumer was still drained
    /// when it came back to the pool.
    pub cause: Version,
}

impl Spells {
    pub(super) fn add(
        &mut self,
        entry: &Entry,
        delta: Option<&Delta>,
        consumers: &[ConsumerChange],
    ) {
        let (version, is_drain) = (entry.version, entry.is(Action::Drain));
        let replaced = |it: &ConsumerChange| {
            delta.is_some_and(|delta| {
                matches!(delta.state.replaced_consumers.get(it.id), Some(Some(())))
            })
        };
        // A drain that changes no consumer hurries an earlier one.
        if is_drain && (consumers.is_empty() || consumers.iter().any(replaced)) {
            self.urgent_drains.insert(version);
        }
        for change in consumers {
            let consumer = change.id;
            if is_drain {
                self.last_drains.insert(consumer.clone(), version);
            }
            let [before, after] = [change.before, change.after]
                .map(|side| Vec::from_iter(side.into_iter().flat_map(Consumer::out_states)));
            for &state in before.iter().filter(|state| !after.contains(state)) {
                if let Some(index) = self.ongoing.remove(&(consumer.clone(), state)) {
                    self.all[index].ended = Some(version);
                }
            }
            for &state in after.iter().filter(|state| !before.contains(state)) {
                let drain = self.last_drains.get(consumer).filter(|_| state == OutState::Drained);
                let cause = drain.copied().unwrap_or(version);
                self.ongoing.insert((consumer.clone(), state), self.all.len());
                self.all.push(Spell {
                    consumer: consumer.clone(),
                    state,
                    began: version,
                    ended: None,
                    cause,
                });
            }
        }
    }

    pub fn is_urgent_drain(&self, version: Version) -> bool {
        self.urgent_drains.contains(&version)
    }

    /// Returns the spells that lasted into any version from `first` to `last`, oldest first.
    pub fn between(&self, first: Version, last: Version) -> impl Iterator<Item = &Spell> {
        let begun = self.all.iter().take_while(move |spell| spell.began <= last);
        begun.filter(move |spell| spell.ended.is_none_or(|ended| ended > first))
    }
}
