//! Where those who write, load or watch one pool meet. Look-ups never come here.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Instant;

use hashbrown::HashMap;
use tokio::sync::{Mutex as AsyncMutex, watch};

use super::enrol::Applicant;
use crate::pool::PoolName;

#[derive(Default)]
pub struct Lane {
    /// Held from planning to publishing, so that this replica's writes queue instead of racing.
    pub writing: AsyncMutex<()>,
    /// Held while the pool's snapshot is replaced. It keeps when that was last known to be the newest.
    pub confirmed: AsyncMutex<Option<Instant>>,
    pub applicants: Mutex<Vec<Applicant>>,
    pub changed: watch::Sender<()>,
}

/// A lane lasts as long as someone uses it.
#[derive(Default)]
pub struct Lanes(Mutex<HashMap<PoolName, Weak<Lane>>>);

impl Lanes {
    pub fn of(&self, pool: &PoolName) -> Arc<Lane> {
        let mut lanes = lock(&self.0);
        lanes.get(pool).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lane = Arc::default();
            lanes.retain(|_, lane| lane.strong_count() > 0);
            lanes.insert(pool.clone(), Arc::downgrade(&lane));
            lane
        })
    }
}

/// No section under these locks leaves its data half changed, so poisoning means nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
