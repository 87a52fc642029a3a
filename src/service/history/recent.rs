//! The part of a pool's past that still matters: its rollout, and the versions that producers run.
//!
//! The timeline starts at the last checkpoint before those. It is started anew when a question needs
//! more than it holds, and now and then when less would do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::timelines::{Add, Past, Timelines, unreachable_head};
use crate::plan::Millis;
use crate::plan::pacing::CheckIns;
use crate::pool::{Id, PoolName};
use crate::service::{At, Cost, Error, Snapshot};
use crate::store::{Departure, Timeline, Version};

/// A timeline grows for at least this long before its older part is dropped.
const LIFETIME: Duration = Duration::from_secs(3600);

/// What a question needs of the past.
#[derive(Clone)]
pub enum Need {
    /// Every generation after this one.
    After(Version),
    /// The rollout, and the lists that these check-ins name.
    Running(Arc<CheckIns>),
    /// Also the producers that have left the roster, and are still named at this time.
    Leavers(Arc<CheckIns>, Millis),
}

#[derive(Default)]
pub(super) struct Recent {
    timeline: Arc<Timeline>,
    /// When it was last found to start no earlier than it must.
    checked: Option<Instant>,
    /// The last that a question brought. They decide which lists are kept.
    check_ins: Arc<CheckIns>,
    /// Nobody who is still named as a leaver was removed before the timeline starts.
    has_all_leavers: bool,
}

impl Timelines {
    /// Returns as much of a pool's past as is needed. Check-ins must have been read before the call,
    /// so that none is of a later version than the timeline has.
    pub async fn recent(&'static self, pool: &PoolName, need: Need) -> Result<Past, Error> {
        self.confirm(pool).await?;
        let (pool, recent) = (pool.clone(), self.recent.of(pool));
        // Others wait for this too, so it must not end when our client leaves.
        tokio::spawn(async move { self.meet(&mut *recent.lock().await, &pool, need).await }).await?
    }

    async fn meet(&self, recent: &mut Recent, pool: &PoolName, need: Need) -> Result<Past, Error> {
        const ATTEMPTS: usize = 4;
        if let Some(check_ins) = need.check_ins() {
            recent.check_ins = check_ins.clone();
        }
        let mut snapshot = self.pools.snapshot(pool, At::Latest).await?;
        if need.check_ins().is_some() && recent.checked.is_none_or(|at| at.elapsed() > LIFETIME) {
            let first = self.first_needed(&snapshot, &need).await?;
            if first > recent.timeline.coverage.first {
                recent.start_at(first);
            }
            recent.checked = Some(Instant::now());
        }
        for attempt in 0..ATTEMPTS {
            let add = adding_for(recent.check_ins.clone(), snapshot.clone());
            if self.extend(&mut recent.timeline, &snapshot, &add).await?
                && self.is_enough(recent, &snapshot, &need).await?
            {
                return Ok((snapshot, recent.timeline.clone()));
            }
            snapshot = self.pools.snapshot(pool, At::Latest).await?;
            recent.start_at(match attempt {
                0 => self.first_needed(&snapshot, &need).await?,
                _ => self.pools.first_kept(pool),
            });
        }
        Err(unreachable_head(&snapshot))
    }

    /// Finds the checkpoint before the oldest version that is known to be needed.
    async fn first_needed(&self, snapshot: &Arc<Snapshot>, need: &Need) -> Result<Version, Error> {
        let (store, pool) = (&self.pools.store, &snapshot.pool);
        let first_kept = self.pools.first_kept(pool);
        let (newest, wanted) = (snapshot.clone(), need.clone());
        let find = move |_: &_| Ok::<_, Error>(wanted.oldest_version(&newest));
        let mut oldest = self.pools.workers.run(need.cost(), find).await?;
        let before_rollout =
            store.version_before_rollout(pool, &snapshot.state, first_kept).await?;
        oldest = oldest.min(before_rollout.unwrap_or(oldest));
        if let Need::Leavers(_, now) = need {
            let removal = store.first_removal(pool, now - Departure::NAMED_FOR, oldest).await?;
            oldest = removal.map_or(oldest, |version| version - 1);
        }
        Ok(store.checkpoint_up_to(pool, oldest).await?.unwrap_or(first_kept).max(first_kept))
    }

    async fn is_enough(
        &self,
        recent: &mut Recent,
        snapshot: &Arc<Snapshot>,
        need: &Need,
    ) -> Result<bool, Error> {
        let (pool, timeline) = (&snapshot.pool, recent.timeline.clone());
        let has_earlier = timeline.coverage.first > self.pools.first_kept(pool);
        if let Need::Leavers(_, now) = need
            && has_earlier
            && !recent.has_all_leavers
        {
            let removal = self.pools.store.first_removal(
                pool,
                now - Departure::NAMED_FOR,
                timeline.coverage.first,
            );
            if removal.await?.is_some() {
                return Ok(false);
            }
            recent.has_all_leavers = true;
        }
        let (cost, snapshot, need) = (need.cost(), snapshot.clone(), need.clone());
        self.pools
            .workers
            .run(cost, move |_| Ok(need.is_met_by(&snapshot, &timeline, has_earlier)))
            .await
    }
}

impl Recent {
    fn start_at(&mut self, first: Version) {
        let old = std::mem::replace(&mut self.timeline, Timeline::starting_at(first).into());
        // Freeing takes time in proportion to the pool.
        tokio::task::spawn_blocking(move || drop(old));
        (self.checked, self.has_all_leavers) = (Some(Instant::now()), false);
    }
}

impl Need {
    fn check_ins(&self) -> Option<&Arc<CheckIns>> {
        match self {
            Self::After(_) => None,
            Self::Running(check_ins) | Self::Leavers(check_ins, _) => Some(check_ins),
        }
    }

    fn cost(&self) -> Cost {
        match self {
            Self::After(_) => Cost::default(),
            Self::Running(check_ins) | Self::Leavers(check_ins, _) => {
                Cost::of_ids(check_ins.producers().len())
            }
        }
    }

    fn oldest_version(&self, snapshot: &Snapshot) -> Version {
        match self {
            Self::After(version) => snapshot.version().min(*version),
            Self::Running(check_ins) | Self::Leavers(check_ins, _) => {
                let versions = named_versions(snapshot, check_ins).map(|(_, version)| version);
                versions.fold(snapshot.version(), Version::min)
            }
        }
    }

    /// `has_earlier` says that the database has generations from before the timeline.
    fn is_met_by(&self, snapshot: &Snapshot, timeline: &Timeline, has_earlier: bool) -> bool {
        let check_ins = match self {
            Self::After(version) => return !has_earlier || timeline.coverage.first <= *version,
            Self::Running(check_ins) | Self::Leavers(check_ins, _) => check_ins,
        };
        let is_rolling = snapshot.plan().is_ok_and(|plan| plan.remaining() > 0);
        let lacks_rollout = has_earlier && is_rolling && timeline.rollouts.current().is_none();
        let is_known = |(id, version)| timeline.lists.knows(id, version).unwrap_or(!has_earlier);
        !lacks_rollout && named_versions(snapshot, check_ins).all(is_known)
    }
}

/// Returns each producer with the oldest version that its check-ins name.
fn named_versions<'a>(
    snapshot: &'a Snapshot,
    check_ins: &'a CheckIns,
) -> impl Iterator<Item = (&'a Id, Version)> {
    let facts = snapshot.facts(check_ins, 0);
    check_ins.producers().ids().filter_map(move |id| Some((id, facts.oldest_named(id)?)))
}

/// Keeps a producer's lists from the one that it runs, or from the start of a rollout.
fn adding_for(check_ins: Arc<CheckIns>, snapshot: Arc<Snapshot>) -> Add<Timeline> {
    Arc::new(move |timeline, record| {
        let facts = snapshot.facts(&check_ins, 0);
        let rollout = timeline.rollouts.current().map_or(Version::MAX, |it| it.began - 1);
        timeline
            .add(record, |id| facts.oldest_named(id).map_or(rollout, |named| named.min(rollout)))
    })
}
