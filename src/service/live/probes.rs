//! Stores what reporters say about consumers, and reads back the reports of all replicas.

use std::sync::Arc;

use super::Clock;
use crate::plan::health::{ProbeReport, Reports};
use crate::plan::{Millis, Version};
use crate::pool::{Flaw, Id, PoolName, ProbeBody, limits};
use crate::service::{At, Cost, Error, Freshness, Need, Pools, Snapshot, Timelines};
use crate::store::{self, ReportRow, Timeline};

pub struct ProbeLog {
    pools: &'static Pools,
    timelines: &'static Timelines,
    clock: &'static Clock,
}

/// The answer to a report.
pub struct Receipt {
    pub version: Version,
    /// Consumers have come, gone or got another address since the report's version.
    pub is_outdated: bool,
    pub is_cut_off: bool,
}

impl ProbeLog {
    pub fn new(
        pools: &'static Pools,
        timelines: &'static Timelines,
        clock: &'static Clock,
    ) -> &'static Self {
        Box::leak(Box::new(Self { pools, timelines, clock }))
    }

    /// Stores a report before it answers, so that every replica sees it.
    pub async fn report(
        &self,
        pool: &PoolName,
        reporter: &Id,
        mut said: ProbeBody,
    ) -> Result<Receipt, Error> {
        // The time is taken first, so that a slow database cannot make a report seem newer.
        let now = self.clock.now();
        let snapshot = self.pools.find(pool, At::Latest, Freshness::Confirmed).await?.snapshot;
        self.check_names(&snapshot, &said).await?;
        let earlier = self.read(&snapshot, Some(reporter)).await?.remove(reporter);
        let timeline = self.timeline_since(&snapshot, said.version).await?;
        let (plan, version) = (snapshot.plan()?.clone(), snapshot.version());
        let cost = Cost::of_ids(plan.document().consumers.len() + said.down.len());
        let judge = move |_: &_| {
            let relocated = Vec::from_iter(timeline.journal.relocated_after(said.version));
            relocated.iter().for_each(|&id| drop(said.down.remove(id)));
            said.unchecked.extend(relocated.iter().copied().cloned());
            let report = ProbeReport::new(said, earlier.as_ref(), &plan, now);
            Ok::<_, Error>((ReportRow::from(&report), report, !relocated.is_empty()))
        };
        let (row, mut report, is_outdated) = self.pools.workers.run(cost, judge).await?;

        let mut stored = self.pools.store.store_report(pool, reporter, &row).await;
        if matches!(stored, Err(store::Error::Unencodable(_))) {
            for (_, symptom) in report.down.values_mut() {
                *symptom = symptom.escape_default().collect();
            }
            stored = self.pools.store.store_report(pool, reporter, &(&report).into()).await;
        }
        if !stored? {
            let detail = format_args!("a pool may have {} reporters; use fewer", limits::REPORTERS);
            return Err(Flaw::LimitExceeded.because(detail).at("name").into());
        }
        Ok(Receipt { version, is_outdated, is_cut_off: report.is_cut_off })
    }

    /// A misspelt name would leave the real consumer reported as up. One that has left the pool is
    /// no mistake, because the reporter may not know that yet.
    async fn check_names(&self, snapshot: &Snapshot, said: &ProbeBody) -> Result<(), Error> {
        let (pool, version, newest) = (snapshot.pool.clone(), said.version, snapshot.version());
        snapshot.plan()?;
        if !(1..=newest).contains(&version) {
            return Err(Error::VersionNotFound { pool, version, newest });
        }
        snapshot.check_not_lost(version)?;
        for named in [Vec::from_iter(said.down.keys()), Vec::from_iter(&said.unchecked)] {
            let former = self.timelines.former_consumers(snapshot, named.iter().copied()).await?;
            snapshot.check_has_had(named, &former)?;
        }
        Ok(())
    }

    /// Returns a pool's reports, without what they say of consumers that have moved since.
    pub async fn reports(&self, snapshot: &Snapshot) -> Result<Reports, Error> {
        self.read(snapshot, None).await
    }

    /// Returns the time since which this replica has been able to take reports.
    pub fn began_listening(&self) -> Millis {
        self.clock.now() - self.pools.in_touch_for().as_millis() as Millis
    }

    async fn read(&self, snapshot: &Snapshot, only: Option<&Id>) -> Result<Reports, Error> {
        let rows = self.pools.store.reports(&snapshot.pool, only, self.clock.now()).await?;
        if rows.is_empty() {
            return Ok(Reports::new());
        }
        let (workers, cost) = (&self.pools.workers, Cost::of_bytes(rows.bytes()));
        let mut reports = workers.run(cost, move |_: &_| Ok::<_, Error>(rows.parse())).await?;
        let breaks = &snapshot.state.breaks;
        reports.retain(|_, it| {
            !breaks.has_retired(it.moment()) && !breaks.casts_doubt_on(it.moment())
        });
        let Some(oldest) = reports.values().map(|report| report.version).min() else {
            return Ok(reports);
        };
        let timeline = self.timeline_since(snapshot, oldest).await?;
        let relocations = timeline.journal.relocated_after(oldest).len();
        let cost = Cost::of_ids(relocations * reports.len());
        let overlook = move |_: &_| {
            for report in reports.values_mut() {
                report.overlook(timeline.journal.relocated_after(report.version));
            }
            Ok(reports)
        };
        workers.run(cost, overlook).await
    }

    /// The timeline is empty if nothing has happened since the version.
    async fn timeline_since(
        &self,
        snapshot: &Snapshot,
        version: Version,
    ) -> Result<Arc<Timeline>, Error> {
        if version >= snapshot.version() {
            return Ok(Arc::default());
        }
        Ok(self.timelines.recent(&snapshot.pool, Need::After(version)).await?.1)
    }
}
