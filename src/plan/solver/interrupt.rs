//! Lets a caller end a plan that nobody waits for any more.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Long loops look at this, and stop short once it is raised. What they leave is thrown away.
#[derive(Default)]
pub struct Interrupt(AtomicBool);

impl Interrupt {
    /// Makes one for a job that may go on only while it is short.
    pub fn raised() -> Self {
        Self(true.into())
    }

    pub fn raise(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }
}
