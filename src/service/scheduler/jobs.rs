//! What a server does for a pool without being asked, and how often it looks.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::{Scheduler, TICK};
use crate::plan::health::{Decision, Votes};
use crate::plan::pacing::{self, Facts, Leases, ListeningWindow};
use crate::plan::{Millis, Plan};
use crate::service::{Cost, Edit, Error, Inspector, Snapshot, WriteRequest};
use crate::store::Origin;

/// A step waits for these extra milliseconds. The row of a rollout's first write gets its time a
/// little after its first batch does, and should be a whole interval before the next.
const STEP_MARGIN: Millis = 50;
/// Even a pool in which nothing happens is reviewed this often, to forget those who have left.
const LONGEST_REST: Millis = 10 * 60_000;
const USUAL_PAUSE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, strum::VariantArray)]
pub enum Job {
    Step,
    Sweep,
    /// This job takes out the consumers that are down, and brings back those that are up again.
    Heal,
    /// This job takes the status for the metrics, and forgets producers that have left.
    Review,
}

impl Job {
    /// Returns the pause that follows the job, or `None` if the pool has no use for it now. The pause
    /// grows with what the job goes through, so that no pool keeps a core busy.
    pub fn pause(self, plan: Option<&Plan>, now: Millis) -> Option<Duration> {
        let micros_each = |micros, count: usize| Duration::from_micros(micros * count as u64);
        match self {
            Self::Step => {
                let is_due = pacing::next_step(plan?)? + STEP_MARGIN <= now;
                is_due.then_some(TICK + micros_each(20, plan?.rollout().waits.open().len()))
            }
            Self::Sweep => {
                let longest_break =
                    ListeningWindow::longest_break(plan?.document().settings.lease?);
                let pause = Duration::from_millis(longest_break as u64 / 5);
                Some(pause + micros_each(10, plan?.enrolled_count()))
            }
            Self::Heal => plan?.document().settings.health.and(Some(2 * TICK)),
            Self::Review => {
                Some(USUAL_PAUSE + micros_each(100, plan.map_or(0, |plan| plan.roster().len())))
            }
        }
    }
}

impl Scheduler {
    pub(super) async fn step(&self, snapshot: &Arc<Snapshot>) -> Result<(), Error> {
        // After an outage, a producer that is running must not be passed over as a dead one.
        let could_be_heard = self.inspector.check_in_log.could_hear_everyone();
        let is_due = move |plan: &Plan, facts: Facts| {
            let (lists, pending) = (pacing::lists_due(plan, facts), &plan.rollout().pending);
            let is_silent = |id| facts.has_fallen_silent(id);
            lists > 0 && (could_be_heard || !pending.in_turn().take(lists).any(is_silent))
        };
        let plan = snapshot.plan()?;
        let cost = Cost::of_ids(plan.rollout().waits.open().len() + plan.batch().unwrap_or(0));
        self.write_if(Edit::Step, snapshot, cost, is_due).await
    }

    pub(super) async fn sweep(&self, snapshot: &Arc<Snapshot>) -> Result<(), Error> {
        let is_due = |plan: &Plan, facts: Facts| !Leases::of(plan, facts).expiring().is_empty();
        let cost = Cost::of_ids(snapshot.plan()?.roster().len());
        self.write_if(Edit::Sweep, snapshot, cost, is_due).await
    }

    pub(super) async fn heal(&self, snapshot: &Arc<Snapshot>) -> Result<(), Error> {
        let Inspector { probe_log, check_in_log, .. } = self.inspector;
        let (plan, reports) = (snapshot.plan()?.clone(), probe_log.reports(snapshot).await?);
        let named: usize = reports.values().map(|report| report.down.len()).sum();
        if named == 0 && plan.outages().next().is_none() {
            // Nothing can be due before `after` has passed, so the database is asked less often.
            let after = plan.document().settings.health.unwrap_or_default().after;
            sleep(USUAL_PAUSE.min(Duration::from_millis(after.millis() as u64 / 2))).await;
            return Ok(());
        }
        let cost = Cost::of_ids(named + plan.document().consumers.len());
        let (now, began_listening) = (check_in_log.clock.now(), probe_log.began_listening());
        let decide = move |_: &_| {
            Ok::<_, Error>(Decision::of(&Votes::of(&plan, &reports, now), began_listening))
        };
        let Some(decision) = self.pools.workers.run(cost, decide).await? else { return Ok(()) };
        self.write(if decision.urgency.is_some() { Edit::Down } else { Edit::Up }, snapshot).await
    }

    /// Returns the time until which the pool can be left alone, if nothing happens in it.
    pub(super) async fn review(&self, snapshot: &Arc<Snapshot>) -> Result<Millis, Error> {
        let (pool, check_in_log) = (&snapshot.pool, self.inspector.check_in_log);
        let next_turn = match snapshot.plan() {
            Ok(_) => self.inspector.refresh(pool).await?,
            Err(_) => check_in_log.read(pool).await.map(|_| None)?,
        };
        check_in_log.forget_leavers(pool).await?;
        Ok(next_turn.unwrap_or(Millis::MAX).min(self.now() + LONGEST_REST))
    }

    async fn write(&self, edit: Edit, snapshot: &Arc<Snapshot>) -> Result<(), Error> {
        let request = WriteRequest::new(snapshot.pool.clone(), edit, Origin::allot());
        self.writer.write(request, ()).await.map(drop)
    }

    /// Makes a write if it seems due, which takes `cost` to find out. The write decides again, from
    /// what the database has by then.
    async fn write_if(
        &self,
        edit: Edit,
        snapshot: &Arc<Snapshot>,
        cost: Cost,
        is_due: impl FnOnce(&Plan, Facts) -> bool + Send + 'static,
    ) -> Result<(), Error> {
        let (check_in_log, seen) = (self.inspector.check_in_log, snapshot.clone());
        let check_ins = check_in_log.read(&snapshot.pool).await?;
        let decide = move |_: &_| {
            Ok::<_, Error>(is_due(seen.plan()?, seen.facts(&check_ins, check_in_log.clock.now())))
        };
        if self.pools.workers.run(cost, decide).await? {
            self.write(edit, snapshot).await?;
        }
        Ok(())
    }
}
