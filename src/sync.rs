//! What the modules that run tasks share.

use std::convert::Infallible;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The tasks that a server cannot do without. If one ends, so must the process.
pub type VitalTasks = tokio::task::JoinSet<Infallible>;

/// No section under these locks leaves its data half changed, so poisoning means nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
