//! What the fleet runs, beside what it should.

use std::sync::Arc;

use super::status::{Counts, ProducerState, RolloutStatus, Status};
use crate::plan::pacing::{Blockers, CheckIns, Facts, Leases, RolloutState};
use crate::plan::{Millis, Plan, Trouble};
use crate::pool::{Cases, Id, counted};
use crate::service::{Error, Snapshot};
use crate::store::Timeline;

/// A pool that is not retired, with its past and its check-ins, at one moment.
pub struct FleetView {
    pub snapshot: Arc<Snapshot>,
    pub plan: Arc<Plan>,
    pub timeline: Arc<Timeline>,
    pub check_ins: Arc<CheckIns>,
    pub(super) now: Millis,
}

impl FleetView {
    pub fn state_of(&self, producer: &Id) -> ProducerState {
        match self.check_ins.last_of(producer) {
            None => ProducerState::Unknown,
            Some(said) if said.error.is_some() => ProducerState::Failed,
            Some(said) if self.timeline.lists.is_current(producer, said.version) => {
                ProducerState::Current
            }
            Some(_) => ProducerState::Behind,
        }
    }

    /// Returns the producers that may still use a consumer, sorted.
    pub fn holders<'a>(&'a self, consumer: &'a Id) -> Result<Vec<&'a Id>, Error> {
        if !self.timeline.lists.has_had(consumer) {
            self.snapshot.consumer(consumer)?;
        }
        let holds = |producer: &&Id| {
            let from =
                self.check_ins.producers.get(*producer).map_or(0, |heard| heard.oldest_in_use());
            self.timeline.lists.has_named(producer, consumer, from)
        };
        Ok(self.plan.roster().iter().filter(holds).collect())
    }

    /// Tells whether nobody can be using a consumer that has these `holders`. Even without any, it
    /// may get traffic from outside the roster, or from a list that is yet to come.
    pub fn is_idle(&self, consumer: &Id, holders: &[&Id]) -> bool {
        let mut pending = self.plan.rollout().pending.iter();
        holders.is_empty()
            && !self.plan.document().settings.answers_any_id()
            && !pending.any(|(_, pending)| pending.list.contains(consumer))
    }

    fn facts(&self) -> Facts<'_> {
        Facts { check_ins: &self.check_ins, now: self.now, version: self.snapshot.version() }
    }

    /// Returns the problems that only check-ins can show.
    pub(super) fn troubles(&self) -> Vec<Trouble> {
        let (pool, blockers) = (&self.snapshot.pool, Blockers::of(&self.plan, self.facts()));
        let is_halted = RolloutState::of(&self.plan, &blockers) == Some(RolloutState::Halted);
        let halt = Cases::of_names(&blockers.failed).in_words().filter(|_| is_halted).map(|failed| {
            let left = counted(self.plan.remaining(), "list");
            Trouble::new(
                "rollout_halted",
                format_args!("the rollout is halted with {left} to go, because of {failed}"),
                format_args!(
                    "mend those, go on without them with `allot rollout {pool} resume`, or roll back"
                ),
            )
        });
        let errors = self
            .check_ins
            .producers
            .iter()
            .filter_map(|(id, heard)| Some((id, heard.check_in.as_ref()?.error.as_ref()?)));
        let errors = errors.filter(|(id, _)| self.snapshot.is_in_roster(id));
        let failures = errors.clone().min().map(|(id, error)| {
            let failed = counted(errors.count(), "producer");
            Trouble::new(
                "producers_failed",
                format_args!("{failed} could not apply a list; `{id}` says: {error}"),
                format_args!(
                    "see each error with `allot status {pool}`; a check-in without one clears it"
                ),
            )
        });
        halt.into_iter().chain(failures).collect()
    }

    /// Sums the view up. `from_check_ins` must be its [`Self::troubles`].
    pub(super) fn status(&self, from_check_ins: &[Trouble]) -> Status {
        let (plan, facts) = (&self.plan, self.facts());
        let mut producers = Counts::default();
        for producer in plan.roster().iter() {
            *match self.state_of(producer) {
                ProducerState::Current => &mut producers.current,
                ProducerState::Behind => &mut producers.behind,
                ProducerState::Failed => &mut producers.failed,
                ProducerState::Unknown => &mut producers.unknown,
            } += 1;
        }
        let blockers = Blockers::of(plan, facts);
        let rollout = RolloutState::of(plan, &blockers).map(|state| RolloutStatus {
            state,
            remaining: plan.remaining(),
            waiting_for: blockers.all(),
        });
        let (pool, overdue) = (self.snapshot.pool.clone(), Leases::of(plan, facts).overdue().len());
        let verdict = self.snapshot.troubles().iter().chain(from_check_ins).cloned().collect();
        Status { pool, version: facts.version, verdict, producers, overdue, rollout }
    }
}
