//! Takes a write from its queue to its commit.

use std::sync::Arc;
use std::time::Instant;

use tracing::Instrument;

use super::claim::Claim;
use super::evaluation::{Basis, evaluate, evaluate_dry_run};
use super::kept_counts::CountsByPool;
use super::queue::{Queues, WritePermit};
use super::{DrainTarget, Edit, Outcome, WriteRequest};
use crate::plan::{Author, Interrupt, KeptCounts, Plan};
use crate::pool::PoolName;
use crate::service::stats::{Stats, WriteResult};
use crate::service::{
    At, CheckInLog, Error, Generation, Pools, ProbeLog, Search, Snapshot, Timelines,
};
use crate::store::{self, Action, Commit, Record, Selection, Version};

pub struct Writer {
    pub(super) pools: &'static Pools,
    pub(super) check_in_log: &'static CheckInLog,
    probe_log: &'static ProbeLog,
    timelines: &'static Timelines,
    pub(super) queues: Queues,
    counts: CountsByPool,
    pub stats: Stats,
}

/// A planned write, with the rows and the snapshot that it makes if it changes anything.
type Prepared = (Outcome, Option<(Vec<Record>, Snapshot)>);

impl Writer {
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
            counts: CountsByPool::default(),
            queues: Queues::default(),
            stats: Stats::default(),
        }))
    }

    /// Carries a write out. It runs to its end even if the caller goes away, and keeps the caller's
    /// `guard` until then.
    pub async fn write<T: Send + 'static>(
        &'static self,
        request: WriteRequest,
        guard: T,
    ) -> Result<(Outcome, T), Error> {
        let arrived = Instant::now();
        let write = async move {
            let (queue, request) = (self.queues.of(&request.pool), Arc::new(request));
            let outcome =
                self.write_with_permit(&mut queue.permit().await, &request, arrived, 1).await?;
            outcome.log(&request, &request.origin);
            Ok((outcome, guard))
        };
        tokio::spawn(write.in_current_span()).await?
    }

    /// Plans a write and stores nothing. It stops if the caller goes away. `show` runs in the same
    /// job, so that no plan takes up memory while it waits for a worker.
    pub async fn dry_run<T: Send + 'static, E: From<Error> + Send + 'static>(
        &self,
        request: WriteRequest,
        show: impl FnOnce(Outcome, &Interrupt) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E> {
        let basis = self.basis_for(&request).await?;
        let cost = basis.cost_of(&request.edit);
        let job =
            move |interrupt: &_| show(evaluate_dry_run(&request, &basis, interrupt)?, interrupt);
        self.pools.workers.run(cost, job).await
    }

    /// Frees the counts of the pools that have another document by now, whichever replica wrote it.
    pub fn forget_outdated_counts(&self) {
        let is_useful = |pool: &PoolName, counts: &KeptCounts| {
            let newest = self.pools.in_memory(pool, At::Latest);
            newest.is_some_and(|it| it.snapshot.plan().is_ok_and(|plan| counts.can_serve(plan)))
        };
        let outdated = self.counts.take_unless(is_useful);
        if !outdated.is_empty() {
            // Freeing takes time in proportion to the pool.
            tokio::task::spawn_blocking(move || drop(outdated));
        }
    }

    /// Carries out a request that stands for this many `writes`, and counts them in the metrics.
    pub(super) async fn write_with_permit(
        &'static self,
        permit: &mut WritePermit<'_>,
        request: &Arc<WriteRequest>,
        arrived: Instant,
        writes: usize,
    ) -> Result<Outcome, Error> {
        let mut claim = Claim::new(&self.pools.store, &request.pool);
        let result = permit.unless_outage_since(arrived, self.race(request, &mut claim)).await;
        if !result.as_ref().is_err_and(Error::is_outage) {
            claim.release().await;
        }
        let write_result = match &result {
            Ok(outcome) if outcome.changed => WriteResult::Stored,
            Ok(_) => WriteResult::Unchanged,
            Err(error) if error.is_failure() => WriteResult::Failed,
            Err(_) => WriteResult::Refused,
        };
        self.stats.count(write_result, writes);
        result
    }

    /// Plans and commits until this replica's commit is the one that wins.
    async fn race(
        &'static self,
        request: &Arc<WriteRequest>,
        claim: &mut Claim<'_>,
    ) -> Result<Outcome, Error> {
        let mut overtaken_at = None;
        loop {
            let began = Instant::now();
            let (mut outcome, generation) =
                claim.keep_during(self.prepare(request.clone())).await?;
            let Some((records, snapshot)) = generation else { return Ok(outcome) };
            let (version, planning) = (snapshot.version(), began.elapsed());
            match self.pools.commit(&records, snapshot).await? {
                Commit::Stored => {
                    claim.forget();
                    self.timelines.note_commit(&request.pool, &records);
                    let moves =
                        self.stats.moves.get_or_create(&[("pool", request.pool.to_string())]);
                    moves.inc_by(outcome.changes.moves as u64);
                    outcome.version = version;
                    return Ok(outcome);
                }
                // A rival's commit moves the head. To lose twice at one version means a stray row.
                Commit::Overtaken if overtaken_at == Some(outcome.version) => {
                    return Err(
                        store::Error::head_mismatch(&request.pool, outcome.version + 1).into()
                    );
                }
                Commit::Overtaken => overtaken_at = Some(outcome.version),
                Commit::Claimed => {}
            }
            drop((outcome, records));
            claim.take(planning).await?;
        }
    }

    /// Plans a write. One that seldom reads other lists is first tried at its own price, so that it
    /// does not queue behind whole plans.
    async fn prepare(&'static self, request: Arc<WriteRequest>) -> Result<Prepared, Error> {
        let (basis, workers) = (Arc::new(self.basis_for(&request).await?), &self.pools.workers);
        if let Some(cost) = basis.cost_if_narrow(&request.edit) {
            let (request, basis) = (request.clone(), basis.clone());
            match workers
                .run(cost, move |_| self.plan(&request, &basis, &Interrupt::raised()))
                .await
            {
                Err(Error::Interrupted) => {}
                result => return result,
            }
        }
        let cost = basis.cost_of(&request.edit);
        workers.run(cost, move |interrupt| self.plan(&request, &basis, interrupt)).await
    }

    fn plan(
        &self,
        request: &WriteRequest,
        basis: &Basis,
        interrupt: &Interrupt,
    ) -> Result<Prepared, Error> {
        let began = Instant::now();
        let plan = |counts: &mut _| evaluate(request, basis, counts, interrupt);
        let evaluated = self.counts.lend(&request.pool, plan)?;
        self.stats.planning_seconds.observe(began.elapsed().as_secs_f64());
        let generation = evaluated.generation(request, basis);
        Ok((evaluated.outcome, generation))
    }

    /// Fetches the generations that a request is planned from, as the database has them now.
    async fn basis_for(&self, request: &WriteRequest) -> Result<Basis, Error> {
        let pool = &request.pool;
        let current = self.current_snapshot(request).await?;
        let mut basis = Basis::on(current.clone(), &self.check_in_log.clock);
        match (&request.edit, current.as_deref()) {
            (&Edit::Rollback(version), current) => {
                basis.target = Some(self.pools.snapshot(pool, At::Pinned(version)).await?);
                basis.before_retirement = self.plan_before_retirement(current).await?;
            }
            (Edit::Put(_) | Edit::PutKeeping(_), None) => {
                basis.lost_up_to = self.versions_lost(pool).await?
            }
            (Edit::Put(_) | Edit::PutKeeping(_), current) => {
                basis.before_retirement = self.plan_before_retirement(current).await?;
            }
            (
                Edit::Drain(DrainTarget::Consumers(ids))
                | Edit::UrgentDrain(DrainTarget::Consumers(ids))
                | Edit::Undrain(DrainTarget::Consumers(ids)),
                Some(current),
            ) => basis.former_consumers = self.timelines.former_consumers(current, ids).await?,
            _ => {}
        }
        if request.is_sync && basis.served().is_some_and(|plan| plan.last_writes().is_empty()) {
            basis.publisher = self.publisher(pool).await;
        }
        if let (Edit::UrgentDrain(_) | Edit::Down | Edit::Up, Some(current)) =
            (&request.edit, &current)
        {
            // A person's drain can do without the reports, and without them nothing else is due.
            basis.reports = self.probe_log.reports(current).await.unwrap_or_default();
            basis.began_listening = self.probe_log.began_listening();
        }
        if basis.needs_check_ins(&request.edit) {
            // The read below stores these renewals, so no sweep finds a newcomer with an old
            // silence.
            if let (Edit::Enroll(applicants), false) = (&request.edit, request.dry_run) {
                for applicant in applicants {
                    self.check_in_log.renew(pool, &applicant.producer);
                }
            }
            basis.check_ins = self.check_in_log.read(pool).await?;
        }
        Ok(basis)
    }

    /// Finds who last wrote a pool's document. Only a warning depends on it, so no error counts.
    async fn publisher(&self, pool: &PoolName) -> Option<Author> {
        let actions = vec![Action::Put, Action::Patch, Action::Rollback];
        let selection = Selection { actions, ..Selection::default() };
        let found =
            self.timelines.search(pool, Search { selection, limit: 1, ..Search::default() });
        let Generation { actor, version, .. } = found.await.ok()?.only().ok()?;
        Some(Author { is_sync: false, actor, version })
    }

    /// Returns the last plan of a pool that is retired.
    async fn plan_before_retirement(
        &self,
        current: Option<&Snapshot>,
    ) -> Result<Option<Arc<Plan>>, Error> {
        let Some(Snapshot { pool, state, .. }) = current else { return Ok(None) };
        let (None, Some(retirement)) = (&state.plan, state.breaks.retirement) else {
            return Ok(None);
        };
        self.pools.plan_at(pool, retirement.version - 1).await
    }

    /// Returns the last version that this replica knows of a pool that the database lacks. It is 0
    /// if it knows none and yet there may have been some, and `None` if there cannot.
    async fn versions_lost(&self, pool: &PoolName) -> Result<Option<Version>, Error> {
        Ok(match self.pools.in_memory(pool, At::Latest) {
            Some(vanished) => Some(vanished.snapshot.version()),
            None => self.pools.store.was_restored().await?.then_some(0),
        })
    }

    /// Returns `None` if the write would start the pool's history.
    async fn current_snapshot(
        &self,
        request: &WriteRequest,
    ) -> Result<Option<Arc<Snapshot>>, Error> {
        let Some(held) = self.pools.confirm(&request.pool).await? else { return Ok(None) };
        let starts_anew = request.expected_versions().any(|version| version == 0);
        match held.fault.as_ref().map(|fault| &fault.cause) {
            None => Ok(held.snapshot.clone()),
            Some(Error::Vanished(_)) if starts_anew => Ok(None),
            Some(cause) => Err(cause.clone()),
        }
    }
}
