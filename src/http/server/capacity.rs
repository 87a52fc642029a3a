//! How many connections the server holds, and how patient it is with each.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Descriptors for the database, the files that are followed and the runtime.
const RESERVE: u64 = 64;
/// Connections past the limit, so that a probe or a write gets in while watchers fill the rest.
const OVERFLOW: usize = 32;
const FEWEST: u64 = 8;

/// Marks a request on a connection past the limit. It is the only one there, and may not wait.
#[derive(Clone)]
pub struct Overflow;

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// For a TLS handshake, and for the head of a request.
    pub head: Duration,
    /// For what still arrives after the last answer.
    pub linger: Duration,
}

pub struct Capacity {
    pub limit: usize,
    regular: Arc<Semaphore>,
    overflow: Arc<Semaphore>,
}

/// The right to hold one connection.
pub struct ConnectionPermit {
    pub is_overflow: bool,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Capacity {
    /// Takes all the descriptors that the system allows: the usual soft limit is 1024.
    pub fn up_to(wanted: u32) -> Self {
        let descriptors = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024);
        let room = descriptors.saturating_sub(RESERVE + OVERFLOW as u64).max(FEWEST);
        let limit = room.min(wanted.into()) as usize;
        Self {
            limit,
            regular: Semaphore::new(limit).into(),
            overflow: Semaphore::new(OVERFLOW).into(),
        }
    }

    /// Waits until there is room for one more connection. Nobody else takes seats, so it stays.
    pub async fn room(&self) {
        tokio::select! {
            biased;
            _ = self.regular.acquire() => {}
            _ = self.overflow.acquire() => {}
        }
    }

    pub fn permit(&self) -> ConnectionPermit {
        match self.regular.clone().try_acquire_owned() {
            Ok(permit) => ConnectionPermit { is_overflow: false, _permit: Some(permit) },
            Err(_) => ConnectionPermit {
                is_overflow: true,
                _permit: self.overflow.clone().try_acquire_owned().ok(),
            },
        }
    }
}

impl ConnectionPermit {
    pub fn timeouts(&self) -> Timeouts {
        match self.is_overflow {
            true => {
                Timeouts { head: Duration::from_millis(300), linger: Duration::from_millis(100) }
            }
            false => Timeouts { head: Duration::from_secs(10), linger: Duration::from_secs(5) },
        }
    }
}
