//! Whether a transaction writes, and how long it may take.

use std::time::Duration;

#[derive(Clone, Copy)]
pub(in crate::store) struct TransactionMode {
    pub(super) writes: bool,
    /// Only a command that goes through the whole history has no limit.
    pub(super) limit: Option<Duration>,
}

impl TransactionMode {
    pub const READ: Self = Self { writes: false, limit: Some(Duration::from_secs(2)) };
    pub const LONG_READ: Self = Self { writes: false, ..Self::WRITE };
    pub const WRITE: Self = Self { writes: true, limit: Some(Duration::from_secs(4)) };

    /// Adds the extra time that this many bytes of rows need.
    pub fn moving(self, bytes: usize) -> Self {
        const BYTES_PER_MILLISECOND: usize = 2_000;
        let extra = Duration::from_millis((bytes / BYTES_PER_MILLISECOND) as u64);
        Self { limit: self.limit.map(|limit| limit + extra), ..self }
    }

    pub fn without_deadline(self) -> Self {
        Self { limit: None, ..self }
    }
}
