//! When each job of a pool has its next turn, and whether the pool is at rest.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use strum::VariantArray;

use super::jobs::Job;
use crate::plan::Millis;
use crate::service::Error;
use crate::store::{Flush, Version};

#[derive(Default)]
pub struct Agenda {
    timers: [Timer; Job::VARIANTS.len()],
    /// With these inputs, nothing but a step can come due before this time.
    rest: Mutex<Option<(Inputs, Millis)>>,
}

/// All that can change what is due in a pool, besides the clock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Inputs {
    pub version: Version,
    pub last_heard: Option<Flush>,
    pub listening_since: Millis,
}

impl Agenda {
    pub fn timer(&self, job: Job) -> &Timer {
        &self.timers[job as usize]
    }

    pub fn rest(&self, inputs: Inputs, until: Millis) {
        *self.rest.lock() = Some((inputs, until));
    }

    pub fn is_resting(&self, inputs: Inputs, now: Millis) -> bool {
        self.rest.lock().is_some_and(|(then, until)| then == inputs && now < until)
    }
}

/// Lets a job run once at a time, with a pause after each run.
#[derive(Default)]
pub struct Timer(Arc<Mutex<TimerState>>);

#[derive(Default)]
struct TimerState {
    is_running: bool,
    not_before: Option<Instant>,
    is_failing: bool,
}

pub struct Turn {
    state: Arc<Mutex<TimerState>>,
    pause: Duration,
}

impl Timer {
    /// Returns `None` if the job is running, or its last pause is not over.
    pub fn take_turn(&self, pause: Duration) -> Option<Turn> {
        let mut state = self.0.lock();
        if state.is_running || state.not_before > Some(Instant::now()) {
            return None;
        }
        state.is_running = true;
        Some(Turn { state: self.0.clone(), pause })
    }
}

impl Turn {
    /// Starts the pause. Returns the job's error if that is news: the poller reports an outage.
    pub fn end(self, result: Result<(), Error>) -> Option<Error> {
        let not_before = Some(Instant::now() + self.pause);
        let next = TimerState { is_running: false, not_before, is_failing: result.is_err() };
        let last = std::mem::replace(&mut *self.state.lock(), next);
        result.err().filter(|error| !last.is_failing && !error.is_outage())
    }
}
