//! Finds out how pools are doing, and remembers it for those who cannot wait for the database.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use hashbrown::HashMap;
use parking_lot::Mutex;

use super::status::{Counts, Detail};
use super::{CheckInLog, Circumstances, FleetView, ProbeLog, Status};
use crate::plan::pacing::CheckIns;
use crate::plan::{Millis, Trouble, Verdict};
use crate::pool::{Id, PoolName};
use crate::service::history::Timelines;
use crate::service::{At, Cost, Error, Freshness, HeldPool, Need, OutGroup, Pools, Snapshot};
use crate::store::{Advice, Timeline};

pub struct Inspector {
    pools: &'static Pools,
    pub check_in_log: &'static CheckInLog,
    pub probe_log: &'static ProbeLog,
    pub timelines: &'static Timelines,
    /// The last finding about each pool that has check-ins or reports, or a setting that needs
    /// them. The scheduler renews it within seconds of whatever could change it.
    last: Mutex<HashMap<PoolName, Finding>>,
}

/// What a view of the fleet is for. A consumer must be one that the pool has or had.
#[derive(Clone, Copy)]
pub enum Question<'a> {
    Producers,
    Failover(&'a Id),
    Holders(&'a Id),
}

#[derive(Clone)]
struct Finding {
    status: Arc<Status>,
    from_the_fleet: Vec<Trouble>,
    /// The clock alone can outdate it at this time.
    next_turn: Option<Millis>,
}

impl Inspector {
    pub fn new(
        pools: &'static Pools,
        check_in_log: &'static CheckInLog,
        probe_log: &'static ProbeLog,
        timelines: &'static Timelines,
    ) -> &'static Self {
        Box::leak(Box::new(Self {
            pools,
            check_in_log,
            probe_log,
            timelines,
            last: Mutex::default(),
        }))
    }

    pub async fn fleet_view(
        &'static self,
        pool: &PoolName,
        question: Question<'_>,
    ) -> Result<Arc<FleetView>, Error> {
        let check_ins = self.check_ins(pool).await?;
        let need = match question {
            Question::Holders(_) => Need::Leavers(check_ins.clone(), self.check_in_log.clock.now()),
            Question::Producers | Question::Failover(_) => Need::Running(check_ins.clone()),
        };
        let (snapshot, timeline) = self.timelines.recent(pool, need).await?;
        let view = self.view_of(snapshot, timeline, check_ins).await?;
        if let Question::Holders(consumer) | Question::Failover(consumer) = question {
            let former = self.timelines.former_consumers(&view.snapshot, [consumer]).await?;
            view.snapshot.check_has_had([consumer], &former)?;
        }
        match question {
            Question::Holders(_) => self.with_list_summary(view).await,
            Question::Producers | Question::Failover(_) => Ok(view),
        }
    }

    async fn with_list_summary(&self, mut view: Arc<FleetView>) -> Result<Arc<FleetView>, Error> {
        let (cost, fleet) = (view.snapshot.cost(), view.clone());
        let is_needed = move |_: &_| Ok::<_, Error>(fleet.needs_list_summary());
        if self.pools.workers.run(cost, is_needed).await? {
            let summary = self.timelines.list_summary(&view.snapshot.pool).await?;
            Arc::make_mut(&mut view).list_summary = summary;
        }
        Ok(view)
    }

    /// Returns the consumers that are kept out, and the removed ones that a producer is known to use.
    pub async fn out(&'static self, view: &Arc<FleetView>) -> Result<Vec<OutGroup>, Error> {
        let (cost, fleet) = (Cost::of_ids(view.check_ins.producers().len()), view.clone());
        let removed = self
            .pools
            .workers
            .run(cost, move |_| Ok::<_, Error>(fleet.removed_and_in_use()))
            .await?;
        self.timelines.out(&view.snapshot, removed).await
    }

    /// These are read before any timeline, so that none is of a later version than that has.
    async fn check_ins(&'static self, pool: &PoolName) -> Result<Arc<CheckIns>, Error> {
        self.pools.snapshot(pool, At::Latest).await?;
        self.check_in_log.read(pool).await
    }

    /// Makes a view for a status. Only check-ins cannot be judged without the history. Otherwise it
    /// serves just to name writes, so the timeline is empty unless that is wanted and can be had.
    async fn view_for(
        &'static self,
        pool: &PoolName,
        detail: Detail,
    ) -> Result<Arc<FleetView>, Error> {
        let check_ins = self.check_ins(pool).await?;
        let past = self.timelines.recent(pool, Need::Running(check_ins.clone()));
        let (snapshot, timeline) = if check_ins.producers().is_empty() {
            let newest = self.pools.find(pool, At::Latest, Freshness::Confirmed).await?.snapshot;
            let names_writes = newest.plan()?.remaining() > 0 && detail == Detail::Full;
            let past = if names_writes { self.timelines.if_at_hand(past).await } else { None };
            past.unwrap_or((newest, Arc::default()))
        } else {
            past.await?
        };
        self.view_of(snapshot, timeline, check_ins).await
    }

    async fn view_of(
        &self,
        snapshot: Arc<Snapshot>,
        timeline: Arc<Timeline>,
        check_ins: Arc<CheckIns>,
    ) -> Result<Arc<FleetView>, Error> {
        let reports = self.probe_log.reports(&snapshot).await?;
        let (plan, now) = (snapshot.plan()?.clone(), self.check_in_log.clock.now());
        Ok(Arc::new(FleetView {
            snapshot,
            plan,
            timeline,
            check_ins,
            list_summary: None,
            reports,
            now,
            could_hear_everyone: self.check_in_log.could_hear_everyone(),
        }))
    }

    pub async fn status(&'static self, pool: &PoolName) -> Result<Arc<Status>, Error> {
        Ok(self.inspect(pool, Detail::Full).await?.status)
    }

    /// Renews [`Self::last_status`], as far as the index and the metrics need it. Returns the time at
    /// which the clock alone can outdate that.
    pub async fn refresh(&'static self, pool: &PoolName) -> Result<Option<Millis>, Error> {
        Ok(self.inspect(pool, Detail::Brief).await?.next_turn)
    }

    async fn inspect(&'static self, pool: &PoolName, detail: Detail) -> Result<Finding, Error> {
        let view = match self.view_for(pool, detail).await {
            Err(error) if error.is_damage() => {
                let status = self.status_of_damaged(pool, &error).into();
                return Ok(Finding { status, from_the_fleet: Vec::new(), next_turn: Some(0) });
            }
            view => view?,
        };
        let is_kept = !view.check_ins.producers().is_empty()
            || !view.reports.is_empty()
            || view.plan.document().settings.changes_by_itself();
        let out = if detail == Detail::Full { self.out(&view).await? } else { Vec::new() };
        let cost = view.snapshot.cost();
        let judge = move |_: &_| {
            let from_the_fleet = view.troubles();
            let status = Status { out, ..view.status(&from_the_fleet, detail) }.into();
            Ok::<_, Error>(Finding { status, from_the_fleet, next_turn: view.next_turn() })
        };
        let finding = self.pools.workers.run(cost, judge).await?;
        if is_kept {
            self.last.lock().insert(pool.clone(), finding.clone());
        } else {
            self.last.lock().remove(pool);
        }
        Ok(finding)
    }

    fn status_of_damaged(&self, pool: &PoolName, fault: &Error) -> Status {
        let snapshot = self.pools.in_memory(pool, At::Latest).map(|found| found.snapshot);
        let plan = snapshot.as_ref().and_then(|snapshot| snapshot.plan().ok());
        let unknown = plan.map_or(0, |plan| plan.roster().len());
        Status {
            pool: pool.clone(),
            version: snapshot.as_ref().map_or(0, |snapshot| snapshot.version()),
            verdict: Verdict::new([unreadable(fault)], Vec::new()),
            producers: Counts { unknown, ..Counts::default() },
            overdue: 0,
            overdue_cure: None,
            rollout: None,
            restored: None,
            out: Vec::new(),
            busiest: None,
            down: Vec::new(),
            reporters: Vec::new(),
        }
    }

    pub fn last_status(&self, pool: &PoolName) -> Option<Arc<Status>> {
        Some(self.last.lock().get(pool)?.status.clone())
    }

    /// Brings [`Self::verdict`] up to date with the check-ins and the reports, as far as the
    /// database allows.
    pub async fn review(&'static self, pools: &[HeldPool]) {
        const AT_ONCE: usize = 8;
        let is_due = |it: &&HeldPool| !it.stale && self.check_in_log.has_heard_of(&it.pool);
        let due: Vec<_> = pools.iter().filter(is_due).map(|it| it.pool.clone()).collect();
        let review = |pool| async move { drop(self.refresh(&pool).await) };
        stream::iter(due).for_each_concurrent(AT_ONCE, review).await;
    }

    /// Tells from memory alone what is out of the ordinary in a pool.
    pub fn circumstances(&self, HeldPool { pool, snapshot, .. }: &HeldPool) -> Circumstances {
        let plan = snapshot.as_ref().and_then(|snapshot| snapshot.plan().ok());
        plan.map(|plan| Circumstances::of(plan, self.last_status(pool).as_deref()))
            .unwrap_or_default()
    }

    /// Judges a pool from memory alone. The first verdict at each version takes time in proportion
    /// to the pool.
    pub fn verdict(&self, HeldPool { pool, snapshot, fault, .. }: &HeldPool) -> Verdict {
        let snapshot = snapshot.as_ref().filter(|snapshot| snapshot.plan().is_ok());
        let (Some(snapshot), None) = (snapshot, fault) else {
            return Verdict::new(fault.iter().map(unreadable), Vec::new());
        };
        let from_the_fleet = self.last.lock().get(pool).map(|last| last.from_the_fleet.clone());
        snapshot.judgement().verdict_with(from_the_fleet.into_iter().flatten())
    }
}

fn unreadable(fault: &Error) -> Trouble {
    let Advice { detail, cure } = fault.advice_on_damage();
    Trouble::new("pool_unreadable", detail, cure)
}
