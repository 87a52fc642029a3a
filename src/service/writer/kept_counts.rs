//! The counts that let this replica plan an enrolment without reading the pool's other lists.

use hashbrown::HashMap;
use parking_lot::Mutex;

use crate::plan::KeptCounts;
use crate::pool::PoolName;

/// Only the write that has a pool's permit uses that pool's counts. A dry run counts for itself.
#[derive(Default)]
pub struct CountsByPool(Mutex<HashMap<PoolName, KeptCounts>>);

impl CountsByPool {
    /// Lends a pool's counts to `work`. If that panics they are lost, and never left half changed.
    pub fn lend<T>(&self, pool: &PoolName, work: impl FnOnce(&mut KeptCounts) -> T) -> T {
        let mut counts = self.0.lock().remove(pool).unwrap_or_default();
        let result = work(&mut counts);
        self.0.lock().insert(pool.clone(), counts);
        result
    }

    pub fn take_unless(
        &self,
        is_useful: impl Fn(&PoolName, &KeptCounts) -> bool,
    ) -> Vec<KeptCounts> {
        let mut all = self.0.lock();
        all.extract_if(|pool, counts| !is_useful(pool, counts)).map(|(_, counts)| counts).collect()
    }
}
