//! The write path: plan, check, commit, publish. A replica that loses the race to commit plans again.

use std::sync::Arc;
use std::time::Instant;

use tracing::Instrument;

use super::lane::Lane;
use super::{At, Edit, Error, Held, Order, Outcome, Service, Snapshot};
use crate::store::Record;

impl Service {
    /// Runs to its end even if the caller goes away, and keeps its `ticket` until then.
    pub async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        order: Order,
        ticket: T,
    ) -> Result<(Outcome, T), Error> {
        let (service, arrived) = (self.clone(), Instant::now());
        let write = async move {
            let lane = service.lanes.of(&order.pool);
            let _turn = if order.dry_run { None } else { Some(lane.writing.lock().await) };
            Ok((service.write_in_turn(order, &lane, arrived).await?, ticket))
        };
        tokio::spawn(write.in_current_span()).await?
    }

    pub(super) async fn write_in_turn(
        &self,
        order: Order,
        lane: &Lane,
        arrived: Instant,
    ) -> Result<Outcome, Error> {
        // Otherwise each write in the queue would wait out a time-out of its own.
        if self.follower.has_failed_since(arrived) {
            return Err(Error::outage("it failed while this write waited"));
        }
        let order = Arc::new(order);
        loop {
            let parent = self.confirm(&order.pool).await?;
            if let Some((fault, _)) = parent.as_ref().and_then(|held| held.fault.as_ref()) {
                return Err(fault.clone().into());
            }
            let current = parent.as_ref().and_then(|held| held.snapshot.clone());
            let (outcome, generation) = self.prepare(order.clone(), current).await?;
            let Some((record, snapshot)) = generation else { return Ok(outcome) };

            let mut confirmed = lane.confirmed.lock().await;
            let began = Instant::now();
            if !self.store.commit(&record).await.inspect_err(|_| self.follower.note_failure())? {
                continue;
            }
            let (pool, head) = (&order.pool, record.entry.head());
            let (version, moves) = (head.version, outcome.changes.moves);
            let lineage =
                parent.map_or_else(|| self.follower.new_lineage(), |parent| parent.lineage);
            self.publish(
                pool,
                Some(Held { head, lineage, snapshot: Some(snapshot.into()), fault: None }),
                lane,
            );
            *confirmed = Some(began);

            self.stats.moves.get_or_create(&[("pool", pool.to_string())]).inc_by(moves as u64);
            tracing::info!(%pool, version, moves, action = record.entry.action, actor = order.origin.actor, "recorded");
            return Ok(Outcome { version, ..outcome });
        }
    }

    /// Plans an order, and makes its generation if there is one to store.
    async fn prepare(
        &self,
        order: Arc<Order>,
        current: Option<Arc<Snapshot>>,
    ) -> Result<(Outcome, Option<(Record, Snapshot)>), Error> {
        let target = match order.edit {
            Edit::Rollback(version) => Some(self.snapshot(&order.pool, At::Pinned(version)).await?),
            _ => None,
        };
        let planning_seconds = self.stats.planning_seconds.clone();
        self.compute(move || {
            let began = Instant::now();
            let outcome = order.evaluate(current.as_deref(), target.as_deref())?;
            planning_seconds.observe(began.elapsed().as_secs_f64());
            let generation = (outcome.changed && !order.dry_run).then(|| {
                let Order { pool, edit, origin, .. } = &*order;
                let parent = current.as_ref().map(|current| &current.state);
                let (record, state) = Record::following(
                    parent,
                    pool,
                    outcome.plan.clone(),
                    &outcome.changes,
                    edit.action(),
                    origin,
                );
                (record, Snapshot::new(pool.clone(), state))
            });
            Ok((outcome, generation))
        })
        .await
    }
}
