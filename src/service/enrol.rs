//! Enrolment. Those who arrive while a generation is being written share the next one.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::oneshot;

use super::lane::{Lane, lock};
use super::{At, Edit, Error, Freshness, Order, Outcome, Service};
use crate::plan::Plan;
use crate::pool::{Id, PoolName};
use crate::store::{Origin, Version};

pub struct Applicant {
    producer: Id,
    origin: Origin,
    arrived: Instant,
    reply: oneshot::Sender<Result<Enrolled, Error>>,
}

/// A generation that holds the producer.
#[derive(Clone)]
pub struct Enrolled {
    pub version: Version,
    pub plan: Option<Arc<Plan>>,
    pub stale: bool,
}

impl From<Outcome> for Enrolled {
    fn from(Outcome { version, plan, .. }: Outcome) -> Self {
        Self { version, plan, stale: false }
    }
}

impl Service {
    pub async fn enrol(
        self: &Arc<Self>,
        pool: &PoolName,
        producer: Id,
        origin: Origin,
    ) -> Result<Enrolled, Error> {
        // A host that reboots is in the roster already: it neither queues nor fails in an outage.
        if let Some(held) =
            self.in_memory(pool, At::Latest).filter(|held| held.snapshot.is_in_roster(&producer))
        {
            let (snapshot, stale) = match self.find(pool, At::Latest, Freshness::Confirmed).await {
                Ok(found) => (found.snapshot, found.stale),
                Err(error) if error.is_outage() => (held.snapshot, true),
                Err(error) => return Err(error),
            };
            if snapshot.is_in_roster(&producer) {
                return Ok(Enrolled {
                    version: snapshot.version(),
                    plan: snapshot.state.plan.clone(),
                    stale,
                });
            }
        }
        let (lane, (reply, answer)) = (self.lanes.of(pool), oneshot::channel());
        lock(&lane.applicants).push(Applicant { producer, origin, arrived: Instant::now(), reply });
        tokio::spawn(self.clone().admit_batch(pool.clone(), lane));
        answer.await.unwrap_or_else(|_| Err(Error::outage("the server is stopping")))
    }

    /// Each applicant starts one of these, so none is left over; most find that an earlier one has
    /// done their work.
    async fn admit_batch(self: Arc<Self>, pool: PoolName, lane: Arc<Lane>) {
        let _turn = lane.writing.lock().await;
        let mut batches = vec![take_batch(&mut lock(&lane.applicants))];
        while let Some(mut batch) = batches.pop() {
            let Some(first) = batch.first() else { continue };
            let producers = batch.iter().map(|applicant| applicant.producer.clone()).collect();
            let order = Order::new(pool.clone(), Edit::Enroll(producers), first.origin.clone());
            let result = self.write_in_turn(order, &lane, first.arrived).await;
            // One bad id must not fail the others: halve the batch until it stands alone.
            if matches!(result, Err(Error::Invalid(_))) && batch.len() > 1 {
                batches.extend([batch.split_off(batch.len() / 2), batch]);
                continue;
            }
            let result = result.map(Enrolled::from);
            for applicant in batch {
                let _ = applicant.reply.send(result.clone());
            }
        }
    }
}

/// The first applicant and all with the same actor and reason: a generation records one of each.
fn take_batch(applicants: &mut Vec<Applicant>) -> Vec<Applicant> {
    let Some(origin) = applicants.first().map(|first| first.origin.clone()) else {
        return Vec::new();
    };
    applicants.extract_if(.., |applicant| applicant.origin == origin).collect()
}
