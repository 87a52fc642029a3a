//! How many connections the server holds, and how long it waits for each.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// This many file descriptors are left for the database, the reloaded files and the runtime.
const RESERVED_DESCRIPTORS: u64 = 64;
/// This many connections are taken past the limit, so that a probe or a write gets in while
/// watchers fill the rest.
const OVERFLOW_CONNECTIONS: usize = 32;
/// However few descriptors there are, the server tries to hold this many connections.
const MIN_CONNECTIONS: u64 = 8;

/// This extension marks a request on a connection past the limit. Such a connection serves only one
/// request, which may not wait.
#[derive(Clone)]
pub struct Overflow;

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// A TLS handshake may take this long, and so may the head of a request.
    pub head: Duration,
    /// After the last answer, input is read and dropped for this long before the socket is closed.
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
    /// Makes room for `wanted` connections, or for as many as the system allows. It first raises
    /// the limit on open files, which is usually only 1024.
    pub fn up_to(wanted: u32) -> Self {
        let descriptors = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024);
        let room = descriptors
            .saturating_sub(RESERVED_DESCRIPTORS + OVERFLOW_CONNECTIONS as u64)
            .max(MIN_CONNECTIONS);
        let limit = room.min(wanted.into()) as usize;
        Self {
            limit,
            regular: Semaphore::new(limit).into(),
            overflow: Semaphore::new(OVERFLOW_CONNECTIONS).into(),
        }
    }

    /// Waits until there is room for one more connection. Only the accept loop takes permits, so
    /// the room is still there when it calls [`Self::permit`].
    pub async fn wait_for_room(&self) {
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
