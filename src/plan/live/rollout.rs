//! A change on its way out: the lists that are still to come, who is waited for, and the steps.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Facts, Millis};
use crate::plan::{Plan, Position, Version};
use crate::pool::{Id, find};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rollout {
    /// The producers whose list is still to change, sorted. If there is none, no rollout is running.
    pub pending: Vec<(Id, Turn)>,
    /// Sorted. It outlasts the rollout, so that the next one counts those who still restart.
    pub waits: Vec<(Id, Wait)>,
    pub timing: Timing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    /// The lowest goes first.
    pub rank: u32,
    pub list: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wait {
    /// It holds a place in the batch until it confirms this version or a later one.
    UntilItRuns(Version),
    /// A resume has let it go, with whatever error it has.
    Excused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timing {
    pub began: Millis,
    /// When lists last changed.
    pub stepped: Millis,
    pub is_paused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RolloutState {
    Running,
    Paused,
    Halted,
}

/// Who holds a rollout up. Both are sorted, and a producer may be in both.
pub struct Blockers<'a> {
    pub unconfirmed: Vec<&'a Id>,
    pub failed: Vec<&'a Id>,
}

impl Blockers<'_> {
    pub fn all(&self) -> Vec<Id> {
        self.unconfirmed.iter().merge(&self.failed).dedup().map(|&id| id.clone()).collect()
    }
}

impl Rollout {
    pub fn turns(&self) -> impl Iterator<Item = (&Id, &Turn)> {
        self.pending.iter().map(|(id, turn)| (id, turn))
    }

    pub fn turn_of(&self, producer: &Id) -> Option<&Turn> {
        find(&self.pending, producer)
    }

    fn excuses(&self, producer: &Id) -> bool {
        find(&self.waits, producer) == Some(&Wait::Excused)
    }

    /// Takes note that these producers' lists change now.
    pub(super) fn await_those_alive<'a>(
        &mut self,
        changed: impl Iterator<Item = &'a Id>,
        facts: Facts,
    ) {
        let mut waits = BTreeMap::from_iter(std::mem::take(&mut self.waits));
        waits.retain(|id, wait| {
            !matches!(*wait, Wait::UntilItRuns(since) if facts.attendance.has_confirmed(id, since))
        });
        for id in changed {
            waits.remove(id);
            waits
                .extend(facts.is_alive(id).then(|| (id.clone(), Wait::UntilItRuns(facts.version))));
            self.timing.stepped = facts.now;
        }
        self.waits = waits.into_iter().collect();
    }
}

impl Plan {
    pub(crate) fn remaining(&self) -> usize {
        self.live.rollout.pending.len()
    }

    /// How many of the rollout's lists have changed, and of how many.
    pub(crate) fn progress(&self) -> (usize, usize) {
        let ranks = self.live.rollout.pending.iter().map(|(_, turn)| turn.rank as usize);
        let total = ranks.max().map_or(0, |last| last + 1).max(self.remaining());
        (total - self.remaining(), total)
    }

    pub(crate) fn batch(&self) -> Option<usize> {
        Some(self.document.settings.rollout?.batch.size(self.roster.len()))
    }

    pub(crate) fn blockers<'a>(&'a self, Facts { attendance, .. }: Facts<'a>) -> Blockers<'a> {
        let rollout = &self.live.rollout;
        let unconfirmed = rollout.waits.iter().filter_map(|(id, wait)| {
            matches!(*wait, Wait::UntilItRuns(since) if !attendance.has_confirmed(id, since))
                .then_some(id)
        });
        // An error from before the rollout may be that of a host which has died since.
        let failed = attendance.producers.iter().filter_map(|(id, heard)| {
            let said = heard.check_in.as_ref()?;
            (said.error.is_some() && said.at > rollout.timing.began && !rollout.excuses(id))
                .then_some(id)
        });
        let mut failed: Vec<_> =
            failed.filter(|id| self.roster_index(id.as_str()).is_some()).collect();
        failed.sort();
        Blockers { unconfirmed: unconfirmed.collect(), failed }
    }

    pub(crate) fn rollout_state(&self, blockers: &Blockers) -> Option<RolloutState> {
        match self.live.rollout.timing.is_paused {
            _ if self.remaining() == 0 => None,
            true => Some(RolloutState::Paused),
            false if blockers.failed.is_empty() => Some(RolloutState::Running),
            false => Some(RolloutState::Halted),
        }
    }

    /// When the next step is due, unless a producer holds it up.
    pub(crate) fn next_step(&self) -> Option<Millis> {
        let (timing, pacing) = (self.live.rollout.timing, self.document.settings.rollout?);
        (self.remaining() > 0 && !timing.is_paused)
            .then(|| timing.stepped + pacing.interval.millis())
    }

    /// How many lists a step may change now.
    pub(crate) fn lists_due(&self, facts: Facts) -> usize {
        if self.next_step().is_none_or(|due| facts.now < due) {
            return 0;
        }
        let blockers = self.blockers(facts);
        let places = self.batch().filter(|_| blockers.failed.is_empty()).unwrap_or(0);
        places.saturating_sub(blockers.unconfirmed.len()).min(self.remaining())
    }

    /// Gives the next `count` producers their final lists.
    pub(crate) fn advanced(mut self, count: usize, facts: Facts) -> Self {
        let rollout = &mut self.live.rollout;
        let mut ranks: Vec<_> = rollout.pending.iter().map(|(_, turn)| turn.rank).collect();
        let first_left = (count < ranks.len()).then(|| *ranks.select_nth_unstable(count).1);
        let is_taken = |(_, turn): &mut (Id, Turn)| first_left.is_none_or(|left| turn.rank < left);
        let taken: Vec<_> = rollout.pending.extract_if(.., is_taken).collect();
        rollout.await_those_alive(taken.iter().map(|(id, _)| id), facts);
        rollout.timing.is_paused &= !rollout.pending.is_empty();
        self.give(&taken);
        self
    }

    pub(crate) fn paused(mut self) -> Self {
        self.live.rollout.timing.is_paused = self.remaining() > 0;
        self
    }

    /// Ends a pause, and stops waiting for those who block the rollout now.
    pub(crate) fn resumed(mut self, facts: Facts) -> Self {
        let Blockers { unconfirmed, failed } = self.blockers(facts);
        let mut waits = BTreeMap::from_iter(self.live.rollout.waits.iter().cloned());
        unconfirmed.into_iter().for_each(|id| _ = waits.remove(id));
        waits.extend(failed.into_iter().map(|id| (id.clone(), Wait::Excused)));
        self.live.rollout.waits = waits.into_iter().collect();
        self.live.rollout.timing.is_paused = false;
        self
    }

    /// The plan that a rollout will end at; `None` if there is no rollout.
    pub(crate) fn destination(&self) -> Option<Self> {
        (self.remaining() > 0).then(|| self.clone().into_destination())
    }

    pub(crate) fn into_destination(mut self) -> Self {
        let pending = std::mem::take(&mut self.live.rollout.pending);
        self.give(&pending);
        self
    }

    fn give(&mut self, turns: &[(Id, Turn)]) {
        for (producer, turn) in turns {
            let position = |id: &Id| self.document.position_of(id.as_str()).map(Position::new);
            let list = turn.list.iter().map(|id| position(id).unwrap_or(Position::UNKNOWN));
            self.set_list(producer, Some(&Vec::from_iter(list)));
        }
    }
}
