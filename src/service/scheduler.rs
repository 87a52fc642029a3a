//! Does what comes due without a request. Every replica tries, and the commit lets one of them win.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;
use tokio::time::sleep;

use super::Inspector;
use crate::plan::Plan;
use crate::plan::health::{Decision, Votes};
use crate::plan::pacing::{self, Facts, Leases, ListeningWindow};
use crate::pool::PoolName;
use crate::service::{Cost, Edit, Error, Pools, Snapshot, VitalTasks, WriteRequest, Writer};
use crate::store::Origin;

const TICK: Duration = Duration::from_millis(100);
/// The pause between two readings of the database's clock, and of the pools that have check-ins or
/// reports.
const REFRESH_INTERVAL: Duration = Duration::from_secs(2);
/// A step waits for these extra milliseconds. The row of a rollout's first write gets its time a
/// little after its first batch does, and should be a whole interval before the next.
const STEP_MARGIN: i64 = 50;

pub struct Scheduler {
    pools: &'static Pools,
    writer: &'static Writer,
    inspector: &'static Inspector,
    heard_of: Mutex<HashSet<PoolName>>,
    schedule: Mutex<HashMap<(PoolName, Job), JobState>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Job {
    Step,
    /// This job records that a server is listening. It needs no worker, so busy workers do not look
    /// like an outage.
    Listen,
    Sweep,
    /// This job takes out the consumers that are down, and brings back those that are up again.
    Heal,
    /// This job takes the status for the metrics, and forgets producers that have left.
    Review,
}

#[derive(Default)]
struct JobState {
    is_running: bool,
    not_before: Option<Instant>,
    is_failing: bool,
}

impl Scheduler {
    pub fn start(
        pools: &'static Pools,
        writer: &'static Writer,
        inspector: &'static Inspector,
        tasks: &mut VitalTasks,
    ) {
        let (heard_of, schedule) = Default::default();
        let scheduler: &Self =
            Box::leak(Box::new(Self { pools, writer, inspector, heard_of, schedule }));
        tasks.spawn(scheduler.refresh_forever());
        tasks.spawn(scheduler.run_jobs_forever());
    }

    /// A failure here is an outage, which the poller reports.
    async fn refresh_forever(&self) -> Infallible {
        loop {
            if let Ok(pools) = self.pools.store.pools_heard_of().await {
                self.heard_of.lock().extend(pools);
            }
            self.writer.forget_outdated_counts();
            sleep(REFRESH_INTERVAL).await;
            let _ = self.inspector.check_in_log.clock.set_by(&self.pools.store).await;
        }
    }

    async fn run_jobs_forever(&'static self) -> Infallible {
        loop {
            sleep(TICK).await;
            let heard_of = self.heard_of.lock();
            let is_wanted = |snapshot: &Snapshot| {
                snapshot
                    .state
                    .plan
                    .as_ref()
                    .is_some_and(|plan| plan.document().settings.changes_by_itself())
                    || heard_of.contains(&snapshot.pool)
            };
            for snapshot in self.pools.fresh_snapshots(is_wanted) {
                for job in [Job::Step, Job::Listen, Job::Sweep, Job::Heal, Job::Review] {
                    self.start_if_due(job, &snapshot);
                }
            }
        }
    }

    /// Returns the pause that follows a job, or `None` if the pool has no use for that job now.
    fn pause_after(&self, job: Job, plan: Option<&Plan>) -> Option<Duration> {
        let producers = plan.map_or(0, |plan| plan.roster().len() as u32);
        match job {
            Job::Step => {
                let is_due = pacing::next_step(plan?)? + STEP_MARGIN
                    <= self.inspector.check_in_log.clock.now();
                is_due.then_some(TICK + Duration::from_micros(2) * producers)
            }
            Job::Listen | Job::Sweep => {
                let longest_break =
                    ListeningWindow::longest_break(plan?.document().settings.lease?);
                Some(Duration::from_millis(longest_break as u64 / 5))
            }
            Job::Heal => plan?.document().settings.health.and(Some(2 * TICK)),
            Job::Review => Some(Duration::from_secs(2) + Duration::from_micros(100) * producers),
        }
    }

    fn start_if_due(&'static self, job: Job, snapshot: &Arc<Snapshot>) {
        let Some(pause) = self.pause_after(job, snapshot.state.plan.as_deref()) else { return };
        let key = (snapshot.pool.clone(), job);
        let mut schedule = self.schedule.lock();
        let state = schedule.entry(key.clone()).or_default();
        if state.is_running || state.not_before > Some(Instant::now()) {
            return;
        }
        state.is_running = true;
        let snapshot = snapshot.clone();
        tokio::spawn(async move {
            let result = self.run(job, snapshot).await;
            let state = JobState {
                is_running: false,
                not_before: Some(Instant::now() + pause),
                is_failing: result.is_err(),
            };
            let was_failing =
                self.schedule.lock().insert(key.clone(), state).is_some_and(|last| last.is_failing);
            if let Some(error) = result.err().filter(|error| !was_failing && !error.is_outage()) {
                tracing::warn!(pool = %key.0, ?job, %error, "this failed, and is tried again");
            }
        });
    }

    async fn run(&self, job: Job, snapshot: Arc<Snapshot>) -> Result<(), Error> {
        let (pool, check_in_log) = (&snapshot.pool, self.inspector.check_in_log);
        match job {
            Job::Step => {
                // After an outage, a producer that is running must not be passed over as a dead
                // one.
                let could_be_heard = check_in_log.could_hear_everyone();
                let is_due = move |plan: &Plan, facts: Facts| {
                    let mut pending = plan.rollout().pending.iter();
                    pacing::lists_due(plan, facts) > 0
                        && (could_be_heard || !pending.any(|(id, _)| facts.has_fallen_silent(id)))
                };
                self.write_if(Edit::Step, &snapshot, is_due).await
            }
            Job::Listen => match snapshot.plan()?.document().settings.lease {
                Some(lease) => Ok(self.pools.store.keep_listening(pool, lease).await?),
                None => Ok(()),
            },
            Job::Sweep => {
                self.write_if(Edit::Sweep, &snapshot, |plan, facts| {
                    !Leases::of(plan, facts).expiring().is_empty()
                })
                .await
            }
            Job::Heal => self.heal(&snapshot).await,
            Job::Review if snapshot.plan().is_ok() => {
                self.inspector.refresh(pool).await?;
                check_in_log.forget_leavers(pool).await
            }
            Job::Review => {
                check_in_log.read(pool).await?;
                check_in_log.forget_leavers(pool).await
            }
        }
    }

    async fn heal(&self, snapshot: &Snapshot) -> Result<(), Error> {
        let Inspector { probe_log, check_in_log, .. } = self.inspector;
        let (plan, reports) = (snapshot.plan()?.clone(), probe_log.reports(snapshot).await?);
        let named: usize = reports.values().map(|report| report.down.len()).sum();
        if named == 0 && plan.outages().next().is_none() {
            // Nothing can be due before `after` has passed, so the database is asked less often.
            let after = plan.document().settings.health.unwrap_or_default().after;
            sleep(REFRESH_INTERVAL.min(Duration::from_millis(after.millis() as u64 / 2))).await;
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

    async fn write(&self, edit: Edit, snapshot: &Snapshot) -> Result<(), Error> {
        let request = WriteRequest::new(snapshot.pool.clone(), edit, Origin::allot());
        self.writer.write(request, ()).await.map(drop)
    }

    /// Makes a write if it seems due. The write decides again, from what the database has by then.
    async fn write_if(
        &self,
        edit: Edit,
        snapshot: &Snapshot,
        is_due: impl FnOnce(&Plan, Facts) -> bool + Send + 'static,
    ) -> Result<(), Error> {
        let (check_in_log, plan, version) =
            (self.inspector.check_in_log, snapshot.plan()?.clone(), snapshot.version());
        let check_ins = check_in_log.read(&snapshot.pool).await?;
        let breaks = snapshot.state.breaks.clone();
        let decide = move |_: &_| {
            let facts = Facts {
                check_ins: &check_ins,
                breaks: &breaks,
                now: check_in_log.clock.now(),
                version,
            };
            Ok::<_, Error>(is_due(&plan, facts))
        };
        if self.pools.workers.run(snapshot.cost(), decide).await? {
            self.write(edit, snapshot).await?;
        }
        Ok(())
    }
}
