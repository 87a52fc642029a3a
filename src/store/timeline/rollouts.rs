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
    /// What has been done for each of those writes.
    achievements: HashMap<Version, Achievement>,
    /// The earlier writes that each generation carried on, oldest first.
    carried_on: HashMap<Version, Box<[Version]>>,
    /// A hash of each list that is still to go out. A checkpoint repeats them all.
    pending: HashMap<Id, u64>,
    hasher: RandomState,
    /// The rollout that is under way began before the timeline, so nothing is told of it.
    is_inherited: bool,
}

/// The generations from a write that left lists for later, to the one after which none was left.
#[derive(Clone)]
pub struct PastRollout {
    pub began: Version,
    pub ended: Option<Version>,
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
pub struct Achievement {
    /// This counts the write's own generation too.
    pub work: Work,
    /// This many later generations have carried it on.
    pub steps: usize,
    /// This rollback or retirement gave up the rest.
    pub aborted_by: Option<Version>,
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
    /// Notes that the next row is the timeline's first. Its write may have begun a rollout, but that
    /// cannot be told from one that it carries on.
    pub(super) fn inherit(&mut self) {
        self.is_inherited = true;
    }

    /// Estimates how many bytes it takes.
    pub(super) fn size(&self) -> usize {
        const PER_WRITE: usize = 512;
        const PER_STEP: usize = 48;
        let pending = self.pending.capacity() * size_of::<(Id, u64)>();
        pending + self.intents.len() * PER_WRITE + self.carried_on.len() * PER_STEP
    }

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
        self.is_inherited &= has_pending && !entry.is(Action::Rollback);
        if self.is_inherited {
            return;
        }
        let mut candidates = self.current().map(|it| it.writes.clone()).unwrap_or_default();
        if entry.is(Action::Rollback) || entry.is(Action::Retire) {
            candidates.retain(|&write| !self.abort(write, entry));
            self.end(version);
        }
        let Write { intent, has_replanned, is_urgent } = write;
        let begins = has_pending && self.current().is_none();
        // An urgent write leaves a rollout as it is, so all its moves are its own.
        if !begins && (candidates.is_empty() || (is_urgent && has_pending)) {
            return;
        }
        if begins {
            self.all.push(PastRollout {
                began: version,
                ended: None,
                writes: Vec::new(),
                lists_changed: 0,
            });
        }
        let is_paced = begins || (has_replanned && !intent.is_empty());
        if is_paced || (!intent.is_empty() && !changes.producers_changed.is_empty()) {
            self.intents.insert(version, intent);
            candidates.push(version);
        }
        let swaps = changes.producers_changed.iter().filter_map(|id| swap_at(lists, id, version));
        let mut lists_changed = 0;
        let work = self.share_out(&candidates, swaps.inspect(|_| lists_changed += 1));
        self.credit(version, work);
        if let Some(rollout) = self.all.last_mut() {
            rollout.lists_changed += lists_changed;
            rollout.writes.extend(is_paced.then_some(version));
        }
        if !has_pending {
            self.end(version);
        }
    }

    /// Notes that a rollback or a retirement gives up the rest of a write, and tells whether it does.
    fn abort(&mut self, write: Version, by: &Entry) -> bool {
        let goes_on = by.is(Action::Rollback)
            && self.intents.get(&write).is_some_and(|it| it.outlasts_a_rollback);
        if !goes_on {
            self.achievements.entry(write).or_default().aborted_by = Some(by.version);
        }
        !goes_on
    }

    /// Books the work that a generation has done for each write, itself included.
    fn credit(&mut self, version: Version, work: BTreeMap<Version, Work>) {
        for (&write, done) in &work {
            let achievement = self.achievements.entry(write).or_default();
            achievement.steps += usize::from(write < version);
            achievement.work.lists += done.lists;
            achievement.work.moves += done.moves;
        }
        let earlier = Box::from_iter(work.into_keys().filter(|&write| write < version));
        if !earlier.is_empty() {
            self.carried_on.insert(version, earlier);
        }
    }

    fn end(&mut self, version: Version) {
        if let Some(rollout) = self.all.last_mut() {
            rollout.ended.get_or_insert(version);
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
                work.moves += self.intents.get(&write).map_or(0, |intent| intent.moves_in(&swap));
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

    pub fn achievement(&self, write: Version) -> Achievement {
        self.achievements.get(&write).copied().unwrap_or_default()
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
            plan.rollout().pending.get(producer).and_then(|it| swap_to_come(plan, producer, it));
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
