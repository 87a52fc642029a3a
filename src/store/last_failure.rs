//! Lets a queue fail together when the database is away.

use std::time::Instant;

/// The last failure of some work that callers queue for.
///
/// Whoever was already waiting when it happened gets the same error at once. Otherwise each in the
/// queue would sit through a time-out of its own.
pub struct LastFailure<E>(Option<(Instant, E)>);

impl<E> Default for LastFailure<E> {
    fn default() -> Self {
        Self(None)
    }
}

impl<E: Clone> LastFailure<E> {
    /// Fails a caller that `arrived` before the last failure.
    pub fn check(&self, arrived: Instant) -> Result<(), E> {
        match &self.0 {
            Some((failed, error)) if *failed > arrived => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub fn record(&mut self, error: E) {
        self.0 = Some((Instant::now(), error));
    }

    /// Forgets the failure, after the work has succeeded again.
    pub fn clear(&mut self) {
        self.0 = None;
    }

    pub fn is_recorded(&self) -> bool {
        self.0.is_some()
    }
}
