//! Does what comes due without a request. Every replica tries, and the commit lets one of them win.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use tokio::time::sleep;

use super::Inspector;
use crate::plan::Plan;
use crate::plan::live::{Facts, Vigil};
use crate::pool::PoolName;
use crate::service::{Edit, Error, Pools, Snapshot, WriteRequest, Writer};
use crate::store::Origin;
use crate::sync::{VitalTasks, lock};

const TICK: Duration = Duration::from_millis(100);
/// Between looks at the database's clock, and for pools that have got their first check-in.
const LOOK_AROUND: Duration = Duration::from_secs(2);
/// A generation's time is taken a little after that of the step which it records.
const STEP_MARGIN: i64 = 50;

pub struct Chores {
    pools: &'static Pools,
    writer: &'static Writer,
    inspector: &'static Inspector,
    attended: Mutex<HashSet<PoolName>>,
    schedule: Mutex<HashMap<(PoolName, Chore), Slot>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Chore {
    Step,
    KeepLease,
    /// Takes the status for the metrics, and forgets producers that have left.
    Review,
}

#[derive(Default)]
struct Slot {
    is_running: bool,
    not_before: Option<Instant>,
    is_failing: bool,
}

impl Chores {
    pub fn start(
        pools: &'static Pools,
        writer: &'static Writer,
        inspector: &'static Inspector,
        tasks: &mut VitalTasks,
    ) {
        let (attended, schedule) = Default::default();
        let chores: &Self =
            Box::leak(Box::new(Self { pools, writer, inspector, attended, schedule }));
        tasks.spawn(chores.look_around());
        tasks.spawn(chores.keep_up());
    }

    /// A failure here is an outage, which the poller reports.
    async fn look_around(&self) -> Infallible {
        loop {
            if let Ok(pools) = self.pools.store.attended_pools().await {
                lock(&self.attended).extend(pools);
            }
            sleep(LOOK_AROUND).await;
            let _ = self.inspector.check_ins.clock.set_by(&self.pools.store).await;
        }
    }

    async fn keep_up(&'static self) -> Infallible {
        loop {
            sleep(TICK).await;
            let attended = lock(&self.attended);
            let is_wanted = |snapshot: &Snapshot| {
                snapshot.state.plan.as_ref().is_some_and(|plan| plan.document().settings.is_live())
                    || attended.contains(&snapshot.pool)
            };
            for snapshot in self.pools.fresh_snapshots(is_wanted) {
                for chore in [Chore::Step, Chore::KeepLease, Chore::Review] {
                    self.start_if_due(chore, &snapshot);
                }
            }
        }
    }

    /// The pause after a chore; `None` if the pool has no use for it now.
    fn pause_after(&self, chore: Chore, plan: Option<&Plan>) -> Option<Duration> {
        let producers = plan.map_or(0, |plan| plan.roster().len() as u32);
        match chore {
            Chore::Step => {
                let is_due =
                    plan?.next_step()? + STEP_MARGIN <= self.inspector.check_ins.clock.now();
                is_due.then_some(TICK + Duration::from_micros(2) * producers)
            }
            Chore::KeepLease => {
                let longest_break = Vigil::longest_break(plan?.document().settings.lease?);
                Some(Duration::from_millis(longest_break as u64 / 5))
            }
            Chore::Review => Some(Duration::from_secs(2) + Duration::from_micros(100) * producers),
        }
    }

    fn start_if_due(&'static self, chore: Chore, snapshot: &Arc<Snapshot>) {
        let Some(pause) = self.pause_after(chore, snapshot.state.plan.as_deref()) else { return };
        let key = (snapshot.pool.clone(), chore);
        let mut schedule = lock(&self.schedule);
        let slot = schedule.entry(key.clone()).or_default();
        if slot.is_running || slot.not_before > Some(Instant::now()) {
            return;
        }
        slot.is_running = true;
        let snapshot = snapshot.clone();
        tokio::spawn(async move {
            let result = self.run(chore, snapshot).await;
            let slot = Slot {
                is_running: false,
                not_before: Some(Instant::now() + pause),
                is_failing: result.is_err(),
            };
            let was_failing =
                lock(&self.schedule).insert(key.clone(), slot).is_some_and(|last| last.is_failing);
            if let Some(error) = result.err().filter(|error| !was_failing && !error.is_outage()) {
                tracing::warn!(pool = %key.0, ?chore, %error, "this failed, and is tried again");
            }
        });
    }

    async fn run(&self, chore: Chore, snapshot: Arc<Snapshot>) -> Result<(), Error> {
        let (pool, check_ins) = (&snapshot.pool, self.inspector.check_ins);
        match chore {
            Chore::Step => {
                self.write_if(Edit::Step, &snapshot, |plan, facts| plan.lists_due(facts) > 0).await
            }
            Chore::KeepLease => {
                if let Some(lease) = snapshot.plan()?.document().settings.lease {
                    self.pools.store.keep_vigil(pool, lease).await?;
                }
                self.write_if(Edit::Sweep, &snapshot, |plan, facts| {
                    !plan.expiring(facts).is_empty()
                })
                .await
            }
            Chore::Review if snapshot.plan().is_ok() => {
                self.inspector.status(pool).await?;
                check_ins.forget_leavers(snapshot).await
            }
            Chore::Review => {
                check_ins.attendance(pool).await?;
                check_ins.forget_leavers(snapshot).await
            }
        }
    }

    /// The write decides again, from what the database has by then.
    async fn write_if(
        &self,
        edit: Edit,
        snapshot: &Snapshot,
        is_due: fn(&Plan, Facts) -> bool,
    ) -> Result<(), Error> {
        let (check_ins, plan, version) =
            (self.inspector.check_ins, snapshot.plan()?.clone(), snapshot.version());
        let attendance = check_ins.attendance(&snapshot.pool).await?;
        let decide = move |_: &_| {
            let facts = Facts { attendance: &attendance, now: check_ins.clock.now(), version };
            Ok::<_, Error>(is_due(&plan, facts))
        };
        if self.pools.workers.run(snapshot.cost(), decide).await? {
            let origin = Origin { actor: "allot".into(), reason: None, mass_removal: false };
            self.writer.write(WriteRequest::new(snapshot.pool.clone(), edit, origin), ()).await?;
        }
        Ok(())
    }
}
