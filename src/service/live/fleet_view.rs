//! What the fleet runs, beside what it should.

use std::sync::Arc;

use super::probe_status::{DownConsumer, Reporter};
use super::rollout_status::RolloutStatus;
use super::status::{Busiest, Counts, Detail, ProducerState, Restored, Status};
use super::undo::how_to_undo;
use crate::plan::health::{self, Reports, Votes};
use crate::plan::pacing::{self, CheckIns, Facts, Leases, RolloutState, Standstill};
use crate::plan::{Millis, Plan, Trouble};
use crate::pool::{Id, counted};
use crate::service::Snapshot;
use crate::store::{ListSummary, Timeline};

/// A pool that is not retired, with its past, its check-ins and its reports, at one moment.
#[derive(Clone)]
pub struct FleetView {
    pub snapshot: Arc<Snapshot>,
    pub plan: Arc<Plan>,
    pub timeline: Arc<Timeline>,
    pub check_ins: Arc<CheckIns>,
    /// Only a view of holders has this, and only if it depends on a producer's whole past. A pool that
    /// has been pruned has none.
    pub(super) list_summary: Option<Arc<ListSummary>>,
    pub(super) reports: Reports,
    pub(super) now: Millis,
    pub(super) could_hear_everyone: bool,
}

impl FleetView {
    pub fn state_of(&self, producer: &Id) -> ProducerState {
        let facts = self.facts();
        match facts.running(producer) {
            Some(version) if self.timeline.lists.is_current(producer, version) => {
                ProducerState::Current
            }
            Some(_) => ProducerState::Behind,
            None if facts.error_of(producer).is_some() => ProducerState::Failed,
            None => ProducerState::Unknown,
        }
    }

    pub fn facts(&self) -> Facts<'_> {
        self.snapshot.facts(&self.check_ins, self.now)
    }

    /// Returns the problems that only check-ins and reports can show.
    pub(super) fn troubles(&self) -> Vec<Trouble> {
        let mut troubles = health::troubles(&self.snapshot.pool, &self.votes());
        let halt =
            Standstill::of(&self.plan, self.facts()).filter(|it| it.state == RolloutState::Halted);
        let blocker = halt.as_ref().and_then(|halt| halt.blockers.failed.first().copied());
        troubles.extend(halt.map(|halt| self.halted(&halt)));
        troubles.extend(self.failures(blocker).into_iter().chain(self.clashes()));
        troubles
    }

    /// Returns the first time at which the clock alone can change the status, or what is due.
    pub(super) fn next_turn(&self) -> Option<Millis> {
        // Reports age all the time, and an outage can end for lack of them.
        match self.reports.is_empty() && self.plan.outages().next().is_none() {
            true => pacing::next_turn(&self.plan, self.facts()),
            false => Some(self.now),
        }
    }

    pub fn down_consumers(&self) -> Vec<DownConsumer> {
        DownConsumer::all(&self.plan, &self.votes())
    }

    fn votes(&self) -> Votes<'_> {
        Votes::of(&self.plan, &self.reports, self.now)
    }

    fn halted(&self, halt: &Standstill) -> Trouble {
        let undo = how_to_undo(self, &halt.blockers).map(|undo| format!("; or {undo}"));
        Trouble::new(
            "rollout_halted",
            halt,
            halt.cure(&self.snapshot.pool) + &undo.unwrap_or_default(),
        )
    }

    /// Quotes the `blocker` of a rollout if there is one, so that nobody mends the wrong host.
    fn failures(&self, blocker: Option<&Id>) -> Option<Trouble> {
        let (failed, first, _) = self.count_and_first(|id| self.facts().error_of(id))?;
        let id = blocker.filter(|id| self.snapshot.is_in_roster(id)).unwrap_or(first);
        let error = self.facts().error_of(id)?;
        Some(Trouble::new(
            "producers_failed",
            format_args!(
                "{} could not apply a list; `{id}` says: {error}",
                counted(failed, "producer")
            ),
            format_args!(
                "see each error with `allot status {}`; a check-in without one clears it",
                self.snapshot.pool
            ),
        ))
    }

    fn clashes(&self) -> Option<Trouble> {
        let (clashes, id, [one, other]) = self.count_and_first(|id| self.facts().clash(id))?;
        Some(Trouble::new(
            "name_clash",
            format_args!(
                "two machines clash over {}; `{id}` is both {one} and {other}",
                counted(clashes, "name")
            ),
            "give each machine an id of its own, or stop one",
        ))
    }

    /// Counts the producers of the roster about which there is something to `find`, and returns the
    /// first of them by id.
    fn count_and_first<'a, T>(
        &'a self,
        find: impl Fn(&'a Id) -> Option<T>,
    ) -> Option<(usize, &'a Id, T)> {
        let found = self.check_ins.producers().ids().filter_map(|id| Some((id, find(id)?)));
        let found = Vec::from_iter(found.filter(|(id, _)| self.snapshot.is_in_roster(id)));
        let count = found.len();
        found.into_iter().min_by_key(|&(id, _)| id).map(|(id, first)| (count, id, first))
    }

    /// Sums the view up, but for who is out. `from_the_fleet` must be its [`Self::troubles`].
    pub(super) fn status(&self, from_the_fleet: &[Trouble], detail: Detail) -> Status {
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
        let leases = Leases::of(plan, facts);
        let (overdue, is_full) = (leases.overdue().len(), detail == Detail::Full);
        Status {
            pool: self.snapshot.pool.clone(),
            version: facts.version,
            verdict: self.snapshot.judgement().verdict_with(from_the_fleet.iter().cloned()),
            producers,
            overdue,
            overdue_cure: (overdue > 0)
                .then(|| self.cure_for_overdue(overdue > leases.allowance())),
            rollout: RolloutStatus::of(self, detail),
            restored: Restored::last_of(facts.breaks),
            out: Vec::new(),
            busiest: self.snapshot.report().ok().filter(|_| is_full).and_then(Busiest::of),
            down: self.down_consumers(),
            reporters: Reporter::all(&self.reports, self.now),
        }
    }

    fn cure_for_overdue(&self, are_too_many: bool) -> String {
        let (pool, allow) =
            (&self.snapshot.pool, if are_too_many { " --allow mass_removal" } else { "" });
        format!(
            "`allot expire {pool} --dry-run` names them; if they are gone for good, end their enrolments with `allot expire {pool}{allow}`"
        )
    }
}
