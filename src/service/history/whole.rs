//! The whole past of the pools whose history is searched, as far as the cache has room.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::time::sleep;

use super::timelines::{Add, ByPool, Past, Timelines, unreachable_head};
use crate::pool::{Id, PoolName};
use crate::service::{At, Error};
use crate::store::{Timeline, Version};

/// A timeline that does not fit at all is kept for this long, since one page asks for it several times.
const GRACE: Duration = Duration::from_secs(30);

pub(super) struct WholeTimelines {
    held: ByPool<Arc<Timeline>>,
    /// The one that was used longest ago comes first.
    uses: Mutex<VecDeque<Use>>,
    room: usize,
}

struct Use {
    pool: PoolName,
    size: usize,
    at: Instant,
}

impl WholeTimelines {
    pub fn new(room: u64) -> Self {
        Self { held: ByPool::default(), uses: Mutex::default(), room: room as usize }
    }

    fn note_use(&'static self, pool: &PoolName, size: usize) {
        let mut uses = self.uses.lock();
        uses.retain(|other| other.pool != *pool);
        uses.push_back(Use { pool: pool.clone(), size, at: Instant::now() });
        drop(uses);
        self.make_room();
        if size > self.room {
            tokio::spawn(sleep(GRACE).map(|()| self.make_room()));
        }
    }

    fn make_room(&self) {
        let mut uses = self.uses.lock();
        let mut total: usize = uses.iter().map(|it| it.size).sum();
        while total > self.room {
            let has_others = uses.len() > 1;
            let Some(oldest) = uses.pop_front_if(|it| has_others || it.at.elapsed() >= GRACE)
            else {
                return;
            };
            total -= oldest.size;
            // Freeing takes time in proportion to the pool.
            let timeline = self.held.forget(&oldest.pool);
            tokio::task::spawn_blocking(move || drop(timeline));
        }
    }

    /// Once a timeline has filled half the room, it keeps only the lists of one `producer`.
    fn adding_for(&self, producer: Option<Id>) -> Add<Timeline> {
        let room = self.room;
        Arc::new(move |timeline, record| {
            let has_room = timeline.size() < room / 2;
            let is_wanted = |id: &Id| has_room || producer.as_ref() == Some(id);
            timeline.add(record, |id| if is_wanted(id) { 0 } else { Version::MAX })
        })
    }
}

impl Timelines {
    /// Returns all that is kept of a pool's past, with every list of this `producer`.
    pub async fn whole(
        &'static self,
        pool: &PoolName,
        producer: Option<Id>,
    ) -> Result<Past, Error> {
        self.confirm(pool).await?;
        let (pool, held) = (pool.clone(), self.whole.held.of(pool));
        // Others wait for this too, so it must not end when our client leaves.
        let catch_up = async move {
            let mut timeline = held.lock().await;
            let past = self.catch_up_whole(&mut timeline, &pool, producer).await;
            self.whole.note_use(&pool, timeline.size());
            past
        };
        tokio::spawn(catch_up).await?
    }

    async fn catch_up_whole(
        &self,
        timeline: &mut Arc<Timeline>,
        pool: &PoolName,
        producer: Option<Id>,
    ) -> Result<Past, Error> {
        const ATTEMPTS: usize = 3;
        let add = self.whole.adding_for(producer.clone());
        let mut will_do = !producer.is_some_and(|id| timeline.lists.has_dropped_some_of(&id));
        let mut attempts = 0;
        loop {
            let snapshot = self.pools.snapshot(pool, At::Latest).await?;
            let first_kept = self.pools.first_kept(pool);
            if !will_do || timeline.coverage.first != first_kept {
                *timeline = Timeline::starting_at(first_kept).into();
            }
            will_do = self.extend(timeline, &snapshot, &add).await?;
            attempts += 1;
            match will_do {
                true => return Ok((snapshot, timeline.clone())),
                false if attempts == ATTEMPTS => return Err(unreachable_head(&snapshot)),
                false => {}
            }
        }
    }
}
