//! Whose answer a generation may have changed, so that no other watcher is woken.

use crate::plan::{Amendments, Changes, Plan};
use crate::pool::Id;

/// What a watcher waits for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    /// Any generation.
    Pool,
    List(Id),
    /// Which producers hold this consumer, in which place, and their own fields.
    Holders(Id),
}

impl Topic {
    /// `None` stands for all.
    pub fn between(before: &Plan, after: &Plan) -> Option<Vec<Self>> {
        /// Past this many, few watchers would be spared.
        const MOST: usize = 10_000;
        let [old, new] = [before, after].map(|plan| plan.document().settings);
        let changes = (old == new).then(|| Changes::between(Some(before), Some(after)))?;
        let consumers =
            [changes.consumers_added, changes.consumers_changed, changes.consumers_removed]
                .concat();
        let producers =
            [changes.producers_added, changes.producers_changed, changes.producers_removed]
                .concat();
        // Nothing says which hashed lists a consumer is in.
        if producers.len() + consumers.len() > MOST || new.answers_any_id() && !consumers.is_empty()
        {
            return None;
        }
        let redescribed = Amendments::between(Some(before), Some(after)).producers;
        (redescribed.len() <= MOST).then_some(())?;
        let held = producers.iter().chain(redescribed.keys()).flat_map(|id| {
            [before, after].into_iter().flat_map(|plan| {
                let list = plan.roster().get(id.as_str()).unwrap_or_default();
                list.iter().map(|&consumer| plan.consumer_id(consumer).clone())
            })
        });
        let holders = hashbrown::HashSet::<_>::from_iter(held.chain(consumers))
            .into_iter()
            .map(Self::Holders);
        Some(holders.chain(producers.into_iter().map(Self::List)).chain([Self::Pool]).collect())
    }
}
