//! Each rollout of a pool, the writes that it carried out, and how far each of those has got.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};

use hashbrown::HashMap;
use itertools::Itertools;

use super::intent::{Intent, Swap};
use super::lists::Lists;
use crate::plan::{Changes, PendingList, Plan};
use crate::pool::Id;
use crate::store::content::Delta;
use crate::store::{Action, Entry, Version};

#[derive(Clone, Default)]
pub struct Rollouts {
    /// The oldest comes first, and only the last can be under way.
    all: Vec<PastRollout>,
    /// The writes that left lists to a rollout, or changed some in the course of one.
    intents: HashMap<Version, Intent>,
    /// What the later generations have done for each write that left lists to them.
    followers: HashMap<Version, Followers>,
    /// The earlier writes that each generation carried on, oldest first.
    carried_on: HashMap<Version, Box<[Version]>>,
    /// A hash of each list that is still to go out. A checkpoint repeats them all.
    pending: HashMap<Id, u64>,
    hasher: RandomState,
}

/// The generations from a write that left lists for later, to the one after which none was left.
#[derive(Clone)]
pub struct PastRollout {
    pub began: Version,
    pub ended: Option<Version>,
    /// A rollback or a retirement ended it.
    pub is_aborted: bool,
    /// The writes that it carries out, oldest first.
    pub writes: Vec<Version>,
    /// It has given this many producers other consumers.
    pub lists_changed: usize,
}

/// Some changes of lists, and the moves in them.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub lists: usize,
    pub moves: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Followers {
    pub generations: usize,
    pub work: Work,
}

/// What a generation means for a rollout.
pub(super) struct Write {
    pub intent: Intent,
    /// It gave some producer a new pending list.
    pub has_replanned: bool,
    /// It put stand-ins in the places of consumers.
    pub is_urgent: bool,
}

impl Rollouts {
    /// Takes in a row's pending lists, and returns the producers that have a new one.
    pub(super) fn replan<'a>(&mut self, entry: &Entry, delta: Option<&'a Delta>) -> Vec<&'a Id> {
        let edits = delta.map(|delta| &delta.state.pending);
        if entry.checkpoint {
            self.pending.retain(|id, _| edits.is_some_and(|edits| edits.contains_key(id)));
        }
        let mut replanned = Vec::new();
        for (producer, pending) in edits.into_iter().flatten() {
            let Some(hash) = pending.as_ref().map(|it| self.hasher.hash_one(&it.list)) else {
                self.pending.remove(producer);
                continue;
            };
            if self.pending.insert(producer.clone(), hash) != Some(hash) {
                replanned.push(producer);
            }
        }
        replanned
    }

    /// Takes in a row after [`Self::replan`] and the `lists` have.
    pub(super) fn add(&mut self, entry: &Entry, changes: &Changes, lists: &Lists, write: Write) {
        let (version, has_pending) = (entry.version, !self.pending.is_empty());
        if entry.is(Action::Rollback) || entry.is(Action::Retire) {
            self.end(version, true);
        }
        let begins = has_pending && self.current().is_none();
        if begins {
            self.all.push(PastRollout {
                began: version,
                ended: None,
                is_aborted: false,
                writes: Vec::new(),
                lists_changed: 0,
            });
        }
        let Some(mut candidates) = self.current().map(|rollout| rollout.writes.clone()) else {
            return;
        };
        let Write { intent, has_replanned, is_urgent } = write;
        // An urgent write leaves a rollout as it is, so all its moves are its own.
        if is_urgent && has_pending && !begins {
            return;
        }
        let is_paced = begins || (has_replanned && !intent.is_empty());
        if is_paced || (!intent.is_empty() && !changes.producers_changed.is_empty()) {
            self.intents.insert(version, intent);
            candidates.push(version);
        }
        let swaps = changes.producers_changed.iter().filter_map(|id| swap_at(lists, id, version));
        let mut lists_changed = 0;
        let work = self.share_out(&candidates, swaps.inspect(|_| lists_changed += 1));
        self.credit_earlier_writes(version, work);
        if let Some(rollout) = self.all.last_mut() {
            rollout.lists_changed += lists_changed;
            rollout.writes.extend(is_paced.then_some(version));
        }
        if !has_pending {
            self.end(version, false);
        }
    }

    fn credit_earlier_writes(&mut self, version: Version, mut work: BTreeMap<Version, Work>) {
        work.remove(&version);
        for (write, done) in &work {
            let followers = self.followers.entry(*write).or_default();
            followers.generations += 1;
            followers.work.lists += done.lists;
            followers.work.moves += done.moves;
        }
        if !work.is_empty() {
            self.carried_on.insert(version, work.into_keys().collect());
        }
    }

    fn end(&mut self, version: Version, is_aborted: bool) {
        if let Some(rollout) = self.all.last_mut().filter(|rollout| rollout.ended.is_none()) {
            (rollout.ended, rollout.is_aborted) = (Some(version), is_aborted);
        }
    }

    /// Returns those of the `candidates` that have the strongest claim to a swap.
    fn behind(&self, candidates: &[Version], swap: &Swap) -> Vec<Version> {
        let claim = |write: &Version| self.intents.get(write).map(|intent| intent.claim_to(swap));
        candidates.iter().copied().max_set_by_key(claim)
    }

    /// A swap that serves several writes counts for each of them.
    fn share_out<'a>(
        &self,
        candidates: &[Version],
        swaps: impl Iterator<Item = Swap<'a>>,
    ) -> BTreeMap<Version, Work> {
        let mut shares = BTreeMap::<_, Work>::new();
        for swap in swaps {
            for write in self.behind(candidates, &swap) {
                let work = shares.entry(write).or_default();
                work.lists += 1;
                work.moves += swap.moves;
            }
        }
        shares
    }

    pub fn all(&self) -> &[PastRollout] {
        &self.all
    }

    pub fn current(&self) -> Option<&PastRollout> {
        self.all.last().filter(|rollout| rollout.ended.is_none())
    }

    /// Returns the rollout that a write left lists to, if it did.
    pub fn of_write(&self, write: Version) -> Option<&PastRollout> {
        let begun = &self.all[..self.all.partition_point(|rollout| rollout.began <= write)];
        begun.last().filter(|rollout| rollout.writes.binary_search(&write).is_ok())
    }

    /// Returns the consumers that a write with a rollout was to bring in or take out, sorted.
    pub fn consumers_of(&self, write: Version) -> Vec<&Id> {
        self.intents.get(&write).map(Intent::consumers).unwrap_or_default()
    }

    pub fn followers(&self, write: Version) -> Followers {
        self.followers.get(&write).copied().unwrap_or_default()
    }

    /// Returns the earlier writes that a generation carried on, oldest first.
    pub fn carried_on(&self, version: Version) -> &[Version] {
        self.carried_on.get(&version).map_or(&[], |writes| writes)
    }

    /// Returns the writes for which a generation gave a producer other consumers, oldest first. They
    /// may include that generation itself. There are none outside a rollout.
    pub fn behind_list(&self, lists: &Lists, producer: &Id, version: Version) -> Vec<Version> {
        let own = self.intents.contains_key(&version).then_some(version);
        let candidates = Vec::from_iter(self.carried_on(version).iter().copied().chain(own));
        let swap = swap_at(lists, producer, version);
        swap.map(|swap| self.behind(&candidates, &swap)).unwrap_or_default()
    }

    /// Shares out what the newest `plan` has still to do among the writes of its rollout.
    pub fn work_to_go(&self, plan: &Plan) -> BTreeMap<Version, Work> {
        let Some(rollout) = self.current() else { return BTreeMap::new() };
        let swaps = plan
            .rollout()
            .pending
            .iter()
            .filter_map(|(producer, pending)| swap_to_come(plan, producer, pending));
        self.share_out(&rollout.writes, swaps)
    }

    /// Returns the writes for which the newest `plan` has a producer's list still to change.
    pub fn behind_pending(&self, plan: &Plan, producer: &Id) -> Vec<Version> {
        let swap =
            plan.rollout().pending_list(producer).and_then(|it| swap_to_come(plan, producer, it));
        let writes =
            self.current().zip(swap).map(|(rollout, swap)| self.behind(&rollout.writes, &swap));
        writes.unwrap_or_default()
    }
}

fn swap_at<'a>(lists: &'a Lists, producer: &'a Id, version: Version) -> Option<Swap<'a>> {
    let [before, after] = [version - 1, version].map(|version| lists.run_at(producer, version));
    Swap::of(producer, before, after)
}

fn swap_to_come<'a>(
    plan: &'a Plan,
    producer: &'a Id,
    pending: &'a PendingList,
) -> Option<Swap<'a>> {
    Swap::of(
        producer,
        plan.consumer_ids(plan.roster().get(producer.as_str())?),
        pending.list.iter(),
    )
}
