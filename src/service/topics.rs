//! Whose answer a generation may have changed, so that no other watcher is woken.

use hashbrown::HashSet;
use itertools::chain;

use crate::plan::Diff;
use crate::pool::Id;

/// With more changes than this, few watchers would be spared.
const MOST_CHANGES: usize = 10_000;

/// What a watcher waits for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Topic {
    /// Every generation changes this topic.
    Pool,
    List(Id),
    /// Which producers hold this consumer, in which place, and their own fields.
    Holders(Id),
}

/// Returns the topics that a diff may have changed, or `None` if every watcher must look.
pub fn changed_topics(diff: &Diff) -> Option<Vec<Topic>> {
    let (before, after) = (diff.before()?, diff.after());
    let settings = after.document().settings;
    if settings != before.document().settings {
        return None;
    }
    let consumers = diff.consumer_diff().changed().len();
    // Nothing says which hashed lists a consumer is in.
    if settings.answers_any_id() && consumers > 0 {
        return None;
    }
    if consumers + diff.lists().len() > MOST_CHANGES
        || diff.redescribed().len() + diff.switched_sources().len() > MOST_CHANGES
    {
        return None;
    }

    let mut held: HashSet<&Id> = diff.consumers().map(|consumer| consumer.id).collect();
    for list in diff.lists() {
        held.extend(before.consumer_ids(list.before.unwrap_or_default()));
        held.extend(after.consumer_ids(list.after.unwrap_or_default()));
    }
    for producer in diff.redescribed().map(|(id, ..)| id).chain(diff.switched_sources()) {
        held.extend(after.consumer_ids(after.roster().get(producer.as_str()).unwrap_or_default()));
    }
    let holders = held.into_iter().cloned().map(Topic::Holders);
    let lists = diff.lists().map(|list| Topic::List(list.id.clone()));
    Some(chain!(holders, lists, [Topic::Pool]).collect())
}
