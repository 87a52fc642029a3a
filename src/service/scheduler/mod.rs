//! Does what comes due without a request. Every replica tries, and the commit lets one of them win.
//!
//! `jobs` has the work for one pool, and `agenda` says when each job has its turn.

mod agenda;
mod jobs;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use agenda::{Agenda, Inputs, Timer};
use hashbrown::HashMap;
use jobs::Job;
use parking_lot::Mutex;
use strum::VariantArray;
use tokio::time::sleep;

use super::Inspector;
use crate::plan::Millis;
use crate::plan::pacing::{CheckIns, ListeningWindow};
use crate::pool::PoolName;
use crate::service::{Pools, Snapshot, VitalTasks, Writer};
use crate::store::Flush;

const TICK: Duration = Duration::from_millis(100);
/// The pause between two readings of the database's clock.
const CLOCK_INTERVAL: Duration = Duration::from_secs(2);
/// The pause between two looks for the pools that have new check-ins or reports.
const NEWS_INTERVAL: Duration = Duration::from_millis(500);

pub struct Scheduler {
    pools: &'static Pools,
    writer: &'static Writer,
    inspector: &'static Inspector,
    /// Each pool that has check-ins or reports, with a number that rises when there are more.
    last_heard: Mutex<HashMap<PoolName, Flush>>,
    /// The last time at which servers began to listen after a break, so that leases began anew.
    listening_since: AtomicI64,
}

impl Scheduler {
    pub fn start(
        pools: &'static Pools,
        writer: &'static Writer,
        inspector: &'static Inspector,
        tasks: &mut VitalTasks,
    ) {
        let (last_heard, listening_since) = Default::default();
        let scheduler: &Self =
            Box::leak(Box::new(Self { pools, writer, inspector, last_heard, listening_since }));
        tasks.spawn(scheduler.keep_house());
        tasks.spawn(scheduler.look_for_news());
        tasks.spawn(scheduler.run_jobs());
    }

    /// A failure here is an outage, which the poller reports.
    async fn keep_house(&self) -> Infallible {
        loop {
            self.writer.forget_outdated_counts();
            sleep(CLOCK_INTERVAL).await;
            let _ = self.inspector.check_in_log.clock.set_by(&self.pools.store).await;
        }
    }

    async fn look_for_news(&self) -> Infallible {
        let mut known_until = 0;
        loop {
            let asked = self.now();
            // A check-in keeps its own time, however long it took to reach the database.
            if let Ok(news) =
                self.pools.store.pools_heard_after(known_until - CheckIns::ALIVE).await
            {
                let mut last_heard = self.last_heard.lock();
                for (pool, heard) in news {
                    last_heard
                        .entry(pool)
                        .and_modify(|last| *last = heard.max(*last))
                        .or_insert(heard);
                }
                known_until = asked;
            }
            sleep(NEWS_INTERVAL).await;
        }
    }

    async fn run_jobs(&'static self) -> Infallible {
        let mut agendas = HashMap::<PoolName, Arc<Agenda>>::new();
        let mut listeners = HashMap::<Millis, Timer>::new();
        loop {
            sleep(TICK).await;
            let (last_heard, now) = (self.last_heard.lock(), self.now());
            let inputs_of = |snapshot: &Snapshot| Inputs {
                version: snapshot.version(),
                last_heard: last_heard.get(&snapshot.pool).copied(),
                listening_since: self.listening_since.load(Relaxed),
            };
            let mut longest_breaks = BTreeSet::new();
            // Most pools have nothing to do, so this is all that a tick spends on them.
            let has_work = |snapshot: &Snapshot| {
                let (plan, inputs) = (snapshot.state.plan.as_deref(), inputs_of(snapshot));
                let settings = plan.map(|plan| &plan.document().settings);
                if inputs.last_heard.is_none() && !settings.is_some_and(|it| it.changes_by_itself())
                {
                    return false;
                }
                let lease = settings
                    .and_then(|it| it.lease)
                    .filter(|_| plan.is_some_and(|it| it.enrolled_count() > 0));
                longest_breaks.extend(lease.map(ListeningWindow::longest_break));
                let is_resting =
                    agendas.get(&snapshot.pool).is_some_and(|it| it.is_resting(inputs, now));
                !is_resting || plan.is_some_and(|plan| plan.remaining() > 0)
            };
            for snapshot in self.pools.fresh_snapshots(has_work) {
                let (agenda, inputs) =
                    (agendas.entry(snapshot.pool.clone()).or_default(), inputs_of(&snapshot));
                let jobs =
                    if agenda.is_resting(inputs, now) { &[Job::Step] } else { Job::VARIANTS };
                jobs.iter().for_each(|&job| self.start_if_due(job, agenda, &snapshot, inputs));
            }
            // A replica that cannot poll takes no check-ins, so it is not listening.
            if self.pools.is_database_away() {
                continue;
            }
            for longest_break in longest_breaks {
                self.listen_if_due(listeners.entry(longest_break).or_default(), longest_break);
            }
        }
    }

    fn start_if_due(
        &'static self,
        job: Job,
        agenda: &Arc<Agenda>,
        snapshot: &Arc<Snapshot>,
        inputs: Inputs,
    ) {
        let Some(pause) = job.pause(snapshot.state.plan.as_deref(), self.now()) else { return };
        let Some(turn) = agenda.timer(job).take_turn(pause) else { return };
        let (agenda, snapshot) = (agenda.clone(), snapshot.clone());
        tokio::spawn(async move {
            let result = match job {
                Job::Step => self.step(&snapshot).await,
                Job::Sweep => self.sweep(&snapshot).await,
                Job::Heal => self.heal(&snapshot).await,
                Job::Review => self.review(&snapshot).await.map(|until| agenda.rest(inputs, until)),
            };
            if let Some(error) = turn.end(result) {
                tracing::warn!(pool = %snapshot.pool, ?job, %error, "this failed, and is tried again");
            }
        });
    }

    /// Records that a server is listening. That needs no worker, so busy workers do not look like an
    /// outage.
    fn listen_if_due(&'static self, timer: &Timer, longest_break: Millis) {
        let Some(turn) = timer.take_turn(Duration::from_millis(longest_break as u64 / 5)) else {
            return;
        };
        tokio::spawn(async move {
            let since = self.pools.store.keep_listening(longest_break).await;
            let noted = since.map(|since| _ = self.listening_since.fetch_max(since, Relaxed));
            if let Some(error) = turn.end(noted.map_err(Into::into)) {
                tracing::warn!(%error, "no lease runs out until this server can record that it listens");
            }
        });
    }

    fn now(&self) -> Millis {
        self.inspector.check_in_log.clock.now()
    }
}
