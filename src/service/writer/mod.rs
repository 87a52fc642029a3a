//! The write path: plan, check, commit, publish. A replica that loses the race to commit claims the
//! next turn, and plans again.

mod admission;
mod claim;
mod edit;
mod editor;
mod enrolment;
mod guards;
mod queue;
mod request;

use std::sync::Arc;
use std::time::Instant;

use claim::Claim;
pub use edit::{Control, Edit, Machines};
pub use enrolment::{Applicant, Enrolled};
use queue::{Queues, Turn};
pub use request::{DocumentCheck, Outcome, WriteRequest};
use tracing::Instrument;

use super::stats::{Fate, Stats};
use super::{At, CheckIns, Error, Pools, Snapshot};
use crate::plan::Interrupt;
use crate::store::{self, Commit, Record};
use request::Basis;

pub struct Writer {
    pools: &'static Pools,
    check_ins: &'static CheckIns,
    queues: Queues,
    pub stats: Stats,
}

/// A planned write, with the rows and the snapshot that it makes if it changes anything.
type Prepared = (Outcome, Option<(Vec<Record>, Snapshot)>);

impl Writer {
    pub fn new(pools: &'static Pools, check_ins: &'static CheckIns) -> &'static Self {
        Box::leak(Box::new(Self {
            pools,
            check_ins,
            queues: Queues::default(),
            stats: Stats::default(),
        }))
    }

    /// Runs to its end even if the caller goes away, and keeps its `ticket` until then.
    pub async fn write<T: Send + 'static>(
        &'static self,
        request: WriteRequest,
        ticket: T,
    ) -> Result<(Outcome, T), Error> {
        let arrived = Instant::now();
        let write = async move {
            let (queue, request) = (self.queues.of(&request.pool), Arc::new(request));
            let outcome = self.write_in_turn(&mut queue.turn().await, &request, arrived, 1).await?;
            outcome.log(&request, &request.origin);
            Ok((outcome, ticket))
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
        let cost = request.cost(&basis);
        let job = move |interrupt: &_| show(request.evaluate(&basis, interrupt)?, interrupt);
        self.pools.workers.run(cost, job).await
    }

    /// `writes` is how many requests this one stands for.
    async fn write_in_turn(
        &self,
        turn: &mut Turn<'_>,
        request: &Arc<WriteRequest>,
        arrived: Instant,
        writes: usize,
    ) -> Result<Outcome, Error> {
        let mut claim = Claim::new(&self.pools.store, &request.pool);
        let result = turn.unless_outage_since(arrived, self.race(request, &mut claim)).await;
        if !result.as_ref().is_err_and(Error::is_outage) {
            claim.release().await;
        }
        let fate = match &result {
            Ok(outcome) if outcome.changed => Fate::Stored,
            Ok(_) => Fate::Unchanged,
            Err(error) if error.is_failure() => Fate::Failed,
            Err(_) => Fate::Refused,
        };
        self.stats.count(fate, writes);
        result
    }

    async fn race(
        &self,
        request: &Arc<WriteRequest>,
        claim: &mut Claim<'_>,
    ) -> Result<Outcome, Error> {
        let mut lost_with = None;
        loop {
            let began = Instant::now();
            let (outcome, generation) = claim.keep_during(self.prepare(request.clone())).await?;
            let Some((records, snapshot)) = generation else { return Ok(outcome) };
            let (version, planning) = (snapshot.version(), began.elapsed());
            match self.pools.commit(&records, snapshot).await? {
                Commit::Stored => {
                    claim.forget();
                    let moves =
                        self.stats.moves.get_or_create(&[("pool", request.pool.to_string())]);
                    moves.inc_by(outcome.changes.moves as u64);
                    return Ok(Outcome { version, ..outcome });
                }
                // Whoever came first would have moved the head, so nobody did.
                Commit::Overtaken
                    if lost_with.replace(outcome.version) == Some(outcome.version) =>
                {
                    return Err(store::Error::unvouched(&request.pool, outcome.version + 1).into());
                }
                Commit::Overtaken | Commit::Claimed => {}
            }
            drop((outcome, records));
            claim.take(planning).await?;
        }
    }

    async fn prepare(&self, request: Arc<WriteRequest>) -> Result<Prepared, Error> {
        let (basis, planning_seconds) =
            (self.basis_for(&request).await?, self.stats.planning_seconds.clone());
        let cost = request.cost(&basis);
        let job = move |interrupt: &_| {
            let began = Instant::now();
            let outcome = request.evaluate(&basis, interrupt)?;
            planning_seconds.observe(began.elapsed().as_secs_f64());
            let generation = outcome.changed.then(|| {
                let (records, state) = request.records(&basis, &outcome);
                (records, Snapshot::new(request.pool.clone(), state, basis.current.as_deref()))
            });
            Ok((outcome, generation))
        };
        self.pools.workers.run(cost, job).await
    }

    /// The generations that a request is planned from, as the database has them now.
    async fn basis_for(&self, request: &WriteRequest) -> Result<Basis, Error> {
        let pool = &request.pool;
        let held = self.pools.confirm(pool).await?;
        let current =
            match held.as_ref().and_then(|held| held.fault.as_ref()).map(|fault| &fault.cause) {
                None => held.and_then(|held| held.snapshot.clone()),
                Some(Error::Vanished(_))
                    if request.expected_versions().any(|version| version == 0) =>
                {
                    None
                }
                Some(cause) => return Err(cause.clone()),
            };
        let (mut target, mut before_retirement) = (None, None);
        if let Edit::Rollback(version) = request.edit {
            target = Some(self.pools.snapshot(pool, At::Pinned(version)).await?);
            if let Some(retirement) = current.as_ref().filter(|current| current.plan().is_err()) {
                before_retirement = self.pools.plan_at(pool, retirement.version() - 1).await?;
            }
        }
        let (attendance, clock) = (Arc::default(), &self.check_ins.clock);
        let mut basis = Basis { current, target, before_retirement, attendance, clock };
        if request.may_be_live(&basis) {
            // Stored by the next line, so that no sweep finds a newcomer with an old silence.
            if let (Edit::Enroll(applicants), false) = (&request.edit, request.dry_run) {
                applicants
                    .iter()
                    .for_each(|applicant| self.check_ins.renew(pool, &applicant.producer));
            }
            basis.attendance = self.check_ins.attendance(pool).await?;
        }
        Ok(basis)
    }
}
