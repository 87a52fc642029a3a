//! Finds the snapshot or the history that a read asks for.

use std::sync::Arc;

use jiff::Timestamp;

use super::Pools;
use super::slot::{PoolState, Slot};
use crate::plan::{Breaks, Plan};
use crate::pool::PoolName;
use crate::service::{Cost, Error, Snapshot};
use crate::store::Version;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum At {
    #[default]
    Latest,
    Pinned(Version),
}

/// The two ways to name a generation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    Version(At),
    Time(Timestamp),
}

impl When {
    pub const NOW: Self = Self::Version(At::Latest);

    /// Tells whether this names the same generation for ever. A time does not, since it may not
    /// have passed on every clock.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Version(At::Pinned(_)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// What is in memory will do.
    Held,
    /// The database is asked first.
    Confirmed,
}

/// A snapshot, and whether a newer one may exist that this replica cannot get.
pub struct Found {
    pub snapshot: Arc<Snapshot>,
    pub stale: bool,
}

/// What this replica holds of a pool, as the index and the metrics show it.
pub struct HeldPool {
    pub pool: PoolName,
    /// There is no snapshot if no version could be read yet.
    pub snapshot: Option<Arc<Snapshot>>,
    pub stale: bool,
    /// The versions before this one have been pruned.
    pub first_kept: Version,
    /// The newest generation cannot be read, for this reason.
    pub fault: Option<Error>,
}

impl HeldPool {
    /// Returns the cost of a verdict on each of these pools.
    pub fn cost_of_judging(all: &[Self]) -> Cost {
        let snapshots = all.iter().flat_map(|held| &held.snapshot);
        snapshots.map(|snapshot| snapshot.cost_of_judging()).max().unwrap_or_default()
    }
}

impl Pools {
    /// Returns a snapshot if it is the newest in memory. This is all that a common look-up runs.
    pub fn in_memory(&self, pool: &PoolName, at: At) -> Option<Found> {
        let slots = self.slots.load();
        let slot = slots.get(pool)?;
        let stale = at == At::Latest && self.is_stale(slot);
        let snapshot = slot.held.load().snapshot.clone()?;
        (at == At::Latest || at == At::Pinned(snapshot.version()))
            .then_some(Found { snapshot, stale })
    }

    pub async fn find(
        &'static self,
        pool: &PoolName,
        at: At,
        freshness: Freshness,
    ) -> Result<Found, Error> {
        if let Some(found) = self.in_memory(pool, at).filter(|_| freshness == Freshness::Held) {
            return Ok(found);
        }
        let held = self.held_up_to(pool, at, freshness).await?;
        if at == At::Latest && freshness == Freshness::Confirmed {
            held.check_confirmed(pool)?;
        }
        let snapshot = match (at, &held.snapshot, &held.fault) {
            (At::Latest, Some(newest), _) => newest.clone(),
            (At::Latest, None, Some(fault)) => return Err(fault.cause.clone()),
            (At::Latest, None, None) => return Err(Error::PoolNotFound(pool.clone())),
            (At::Pinned(version), Some(newest), _) if version == newest.version() => newest.clone(),
            // Rows that have vanished may be on their way back.
            (At::Pinned(_), _, Some(fault)) if matches!(fault.cause, Error::Vanished(_)) => {
                return Err(fault.cause.clone());
            }
            (At::Pinned(version), ..) => self.old_version(pool, held.lineage, version).await?,
        };
        Ok(Found { snapshot, stale: at == At::Latest && held.fault.is_some() })
    }

    pub async fn snapshot(&'static self, pool: &PoolName, at: At) -> Result<Arc<Snapshot>, Error> {
        Ok(self.find(pool, at, Freshness::Held).await?.snapshot)
    }

    /// Returns the plan of a version. Version 0 and a retirement have none.
    pub async fn plan_at(
        &'static self,
        pool: &PoolName,
        version: Version,
    ) -> Result<Option<Arc<Plan>>, Error> {
        match version {
            0 => Ok(None),
            _ => Ok(self.snapshot(pool, At::Pinned(version)).await?.state.plan.clone()),
        }
    }

    /// Returns a pool's breaks, up to the newest version in memory.
    pub fn breaks(&self, pool: &PoolName) -> Arc<Breaks> {
        let newest = self.in_memory(pool, At::Latest);
        newest.map(|found| found.snapshot.state.breaks.clone()).unwrap_or_default()
    }

    /// Returns the version before which all have been pruned. It is 1 if none has.
    pub fn first_kept(&self, pool: &PoolName) -> Version {
        self.slot(pool).map_or(1, |slot| slot.held.load().first_kept())
    }

    pub(super) fn check_not_pruned(&self, pool: &PoolName, version: Version) -> Result<(), Error> {
        match self.first_kept(pool) {
            first_kept if version < first_kept => {
                Err(Error::VersionPruned { pool: pool.clone(), first_kept })
            }
            _ => Ok(()),
        }
    }

    /// Returns what is held of every pool, retired ones included, in order of name.
    pub fn held_pools(&self) -> Vec<HeldPool> {
        let mut all: Vec<_> = self.slots.load().values().map(|slot| self.held_in(slot)).collect();
        all.sort_by(|a, b| a.pool.cmp(&b.pool));
        all
    }

    pub fn held_pool(&self, pool: &PoolName) -> Option<HeldPool> {
        self.slot(pool).map(|slot| self.held_in(&slot))
    }

    fn held_in(&self, slot: &Slot) -> HeldPool {
        let (stale, held) = (self.is_stale(slot), slot.held.load());
        let fault = held.check_confirmed(&slot.name).err();
        HeldPool {
            pool: slot.name.clone(),
            snapshot: held.snapshot.clone(),
            stale,
            first_kept: held.first_kept(),
            fault,
        }
    }

    /// Returns the newest snapshot of each pool that is wanted and not stale.
    pub fn fresh_snapshots(
        &self,
        mut is_wanted: impl FnMut(&Snapshot) -> bool,
    ) -> Vec<Arc<Snapshot>> {
        let wanted = |slot: &Arc<Slot>| {
            let held = slot.held.load();
            held.snapshot
                .as_ref()
                .filter(|snapshot| is_wanted(snapshot) && !self.is_stale(slot))
                .cloned()
        };
        self.slots.load().values().filter_map(wanted).collect()
    }

    /// Asks the database which version `at` stands for. That version need not be readable.
    pub async fn version(&'static self, pool: &PoolName, at: At) -> Result<Version, Error> {
        let held = self.held_up_to(pool, at, Freshness::Confirmed).await?;
        if held.head.is_none() {
            held.check_confirmed(pool)?;
        }
        Ok(if let At::Pinned(version) = at { version } else { newest_known(&held) })
    }

    pub async fn resolve(&'static self, pool: &PoolName, when: When) -> Result<At, Error> {
        let time = match when {
            When::Version(at) => return Ok(at),
            When::Time(time) => time,
        };
        let newest = self.version(pool, At::Latest).await?;
        let kept = self.first_kept(pool)..=newest;
        match self.store.version_at(pool, &self.breaks(pool), time, kept).await? {
            0 => Err(Error::TooEarly { pool: pool.clone(), time }),
            version => self.check_not_pruned(pool, version).map(|()| At::Pinned(version)),
        }
    }

    /// Returns a state that has the version. It asks the database before it says that there is
    /// none.
    async fn held_up_to(
        &'static self,
        pool: &PoolName,
        at: At,
        freshness: Freshness,
    ) -> Result<Arc<PoolState>, Error> {
        let lacks = |held: &PoolState| match at {
            At::Pinned(version) if !(1..=newest_known(held)).contains(&version) => Some(version),
            _ => None,
        };
        let will_do = |held: &Arc<PoolState>| held.snapshot.is_some() && lacks(held).is_none();
        let held = self.slot(pool).map(|slot| slot.held.load_full());
        if let Some(held) = held.filter(will_do).filter(|_| freshness == Freshness::Held) {
            return self.unless_gone(pool, at, held);
        }
        let held = self.confirm(pool).await?.ok_or_else(|| Error::PoolNotFound(pool.clone()))?;
        let Some(version) = lacks(&held) else { return self.unless_gone(pool, at, held) };
        held.check_confirmed(pool)?;
        Err(Error::VersionNotFound { pool: pool.clone(), version, newest: newest_known(&held) })
    }

    fn unless_gone(
        &self,
        pool: &PoolName,
        at: At,
        held: Arc<PoolState>,
    ) -> Result<Arc<PoolState>, Error> {
        if let At::Pinned(version) = at {
            self.check_not_pruned(pool, version)?;
            held.snapshot.iter().try_for_each(|newest| newest.check_not_lost(version))?;
        }
        Ok(held)
    }
}

fn newest_known(held: &PoolState) -> Version {
    let stored = held.head.as_ref().map(|head| head.version.max(head.last_row));
    stored.max(held.snapshot.as_ref().map(|snapshot| snapshot.version())).unwrap_or(0)
}
