//! Finds out how pools are doing, and remembers it for those who cannot wait for the database.

use std::sync::{Arc, Mutex};

use futures_util::{StreamExt, stream};
use hashbrown::HashMap;

use super::status::Counts;
use super::{CheckIns, Status, Survey};
use crate::plan::live::Attendance;
use crate::plan::{Trouble, Verdict};
use crate::pool::PoolName;
use crate::service::history::Timelines;
use crate::service::{At, Error, Freshness, Pools, Standing};
use crate::sync::lock;

pub struct Inspector {
    pools: &'static Pools,
    pub check_ins: &'static CheckIns,
    pub timelines: Timelines,
    /// Of each pool with check-ins, a rollout or a lease. The chores keep it seconds old at most.
    last: Mutex<HashMap<PoolName, Finding>>,
}

struct Finding {
    status: Arc<Status>,
    from_check_ins: Vec<Trouble>,
}

impl Inspector {
    pub fn new(pools: &'static Pools, check_ins: &'static CheckIns) -> &'static Self {
        let (timelines, last) = (Timelines::new(pools), Mutex::default());
        Box::leak(Box::new(Self { pools, check_ins, timelines, last }))
    }

    pub async fn survey(&'static self, pool: &PoolName) -> Result<Survey, Error> {
        self.survey_with(pool, |_| true).await
    }

    /// Without the past, its timeline is empty.
    async fn survey_with(
        &'static self,
        pool: &PoolName,
        needs_past: fn(&Attendance) -> bool,
    ) -> Result<Survey, Error> {
        // The check-ins come first, so that none is of a later version than the timeline has.
        self.pools.snapshot(pool, At::Latest).await?;
        let attendance = self.check_ins.attendance(pool).await?;
        let (snapshot, timeline) = if needs_past(&attendance) {
            self.timelines.newest(pool).await?
        } else {
            let newest = self.pools.find(pool, At::Latest, Freshness::Confirmed).await?;
            (newest.snapshot, Arc::default())
        };
        let (plan, now) = (snapshot.plan()?.clone(), self.check_ins.clock.now());
        Ok(Survey { snapshot, plan, timeline, attendance, now })
    }

    pub async fn status(&'static self, pool: &PoolName) -> Result<Arc<Status>, Error> {
        let is_attended = |attendance: &Attendance| !attendance.producers.is_empty();
        let survey = match self.survey_with(pool, is_attended).await {
            Err(error) if error.is_damage() => {
                return Ok(self.status_of_damaged(pool, &error).into());
            }
            survey => survey?,
        };
        let is_kept = is_attended(&survey.attendance) || survey.plan.document().settings.is_live();
        let cost = survey.snapshot.cost();
        let judge = move |_: &_| {
            let from_check_ins = survey.troubles();
            let status = survey.status(&from_check_ins).into();
            Ok::<_, Error>(Finding { status, from_check_ins })
        };
        let finding = self.pools.workers.run(cost, judge).await?;
        let status = finding.status.clone();
        match is_kept {
            true => lock(&self.last).insert(pool.clone(), finding),
            false => lock(&self.last).remove(pool),
        };
        Ok(status)
    }

    fn status_of_damaged(&self, pool: &PoolName, fault: &Error) -> Status {
        let snapshot = self.pools.in_memory(pool, At::Latest).map(|found| found.snapshot);
        let plan = snapshot.as_ref().and_then(|snapshot| snapshot.plan().ok());
        let unknown = plan.map_or(0, |plan| plan.roster().len());
        Status {
            pool: pool.clone(),
            version: snapshot.as_ref().map_or(0, |snapshot| snapshot.version()),
            verdict: Verdict::from_iter([unreadable(fault)]),
            producers: Counts { unknown, ..Counts::default() },
            overdue: 0,
            rollout: None,
        }
    }

    pub fn last_status(&self, pool: &PoolName) -> Option<Arc<Status>> {
        Some(lock(&self.last).get(pool)?.status.clone())
    }

    /// Brings [`Self::verdict`] up to date with the check-ins, as far as the database allows.
    pub async fn review(&'static self, pools: &[Standing]) {
        const AT_ONCE: usize = 8;
        let is_due = |it: &&Standing| !it.stale && self.check_ins.has_heard_of(&it.pool);
        let due: Vec<_> = pools.iter().filter(is_due).map(|it| it.pool.clone()).collect();
        let review = |pool| async move { drop(self.status(&pool).await) };
        stream::iter(due).for_each_concurrent(AT_ONCE, review).await;
    }

    /// From memory alone. The first at each version takes time in proportion to the pool.
    pub fn verdict(&self, Standing { pool, snapshot, fault, .. }: &Standing) -> Verdict {
        let snapshot = snapshot.as_ref().filter(|snapshot| snapshot.plan().is_ok());
        let (Some(snapshot), None) = (snapshot, fault) else {
            return fault.iter().map(unreadable).collect();
        };
        let from_check_ins = lock(&self.last).get(pool).map(|last| last.from_check_ins.clone());
        snapshot.troubles().iter().cloned().chain(from_check_ins.into_iter().flatten()).collect()
    }
}

fn unreadable(fault: &Error) -> Trouble {
    let fault = if let Error::Stale { cause, .. } = fault { cause } else { fault };
    let message = fault.to_string();
    let usual = "run `allot verify`, and restore a backup into an empty database";
    let (detail, cure) = match fault {
        Error::Vanished(_) | Error::Store(crate::store::Error::TooNew { .. }) => {
            message.rsplit_once("; ").unwrap_or((&message, usual))
        }
        _ => (message.as_str(), usual),
    };
    Trouble::new("pool_unreadable", detail, cure)
}
