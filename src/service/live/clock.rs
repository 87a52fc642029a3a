//! The database's clock, read without asking it each time.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Instant;

use crate::plan::Millis;
use crate::store::{Error, Store};

pub struct Clock {
    started: Instant,
    /// The database's time at `started`.
    offset: AtomicI64,
}

impl Clock {
    pub fn unset() -> Self {
        Self { started: Instant::now(), offset: 0.into() }
    }

    pub fn now(&self) -> Millis {
        self.offset.load(Relaxed) + self.elapsed()
    }

    /// Asks the database for its time. The clock moves only as far as it must to agree with the
    /// answer, so a slow answer does not spoil it.
    pub async fn set_by(&self, store: &Store) -> Result<(), Error> {
        let (asked, time, answered) = (self.elapsed(), store.now().await?, self.elapsed());
        self.offset.store(self.offset.load(Relaxed).clamp(time - answered, time - asked), Relaxed);
        Ok(())
    }

    fn elapsed(&self) -> Millis {
        self.started.elapsed().as_millis() as Millis
    }
}
