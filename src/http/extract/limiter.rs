//! Limits on the work that requests can bring in: how many jobs, how many bytes, and how slow a
//! body.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::http::respond::problem::{Code, Problem};
use crate::pool::limits;

/// This many writes, plans and bulk look-ups may run or wait at once.
const JOBS: usize = 256;
/// All large bodies in flight may have this many bytes together. That is room for one of the
/// largest size, which can take a gigabyte to plan and store, and for some lesser ones.
const LARGE_BYTES: usize = limits::DOCUMENT_BYTES * 3 / 2;
/// A body up to this size costs no more than its connection does, and is not counted.
const SMALL_BYTES: usize = 64 << 10;
/// Any body may take this long to arrive.
const GRACE: Duration = Duration::from_secs(10);
/// After the grace period, a body must keep up this pace.
const BYTES_PER_MILLISECOND: usize = 128;

pub struct WorkLimiter {
    jobs: Arc<Semaphore>,
    large_bytes: Arc<Semaphore>,
}

impl Default for WorkLimiter {
    fn default() -> Self {
        Self { jobs: Semaphore::new(JOBS).into(), large_bytes: Semaphore::new(LARGE_BYTES).into() }
    }
}

/// The right to have one job in flight, with the bytes of its body. Dropping it gives both back.
pub struct WorkPermit {
    _job: OwnedSemaphorePermit,
    bytes: Option<OwnedSemaphorePermit>,
}

impl WorkLimiter {
    /// Takes a permit for one job, which covers no bytes yet.
    pub fn permit(&self) -> Result<WorkPermit, Problem> {
        let job = self.jobs.clone().try_acquire_owned();
        let job = job.map_err(|_| {
            Code::Busy.because(format_args!("{JOBS} plans are in flight; try again"))
        })?;
        Ok(WorkPermit { _job: job, bytes: None })
    }

    /// Reads a body that should be empty or nearly so, and therefore needs no permit.
    pub async fn read_small(&self, body: Body) -> Result<Vec<u8>, Problem> {
        Ok(self.read(body, SMALL_BYTES).await?.0)
    }

    /// Reads a body of up to a document's size, and takes a permit for the job that it brings.
    pub async fn read_large(&self, body: Body) -> Result<(Vec<u8>, WorkPermit), Problem> {
        let (bytes, reserved) = self.read(body, limits::DOCUMENT_BYTES).await?;
        Ok((bytes, WorkPermit { bytes: reserved, ..self.permit()? }))
    }

    /// Makes a permit cover `size` bytes, for a body that grows as it is parsed.
    pub fn enlarge(&self, permit: &mut WorkPermit, size: usize) -> Result<(), Problem> {
        self.reserve(&mut permit.bytes, size.min(LARGE_BYTES), LARGE_BYTES)
    }

    /// Reads a body of at most `limit` bytes, and returns it with the reservation that it needed.
    async fn read(
        &self,
        mut body: Body,
        limit: usize,
    ) -> Result<(Vec<u8>, Option<OwnedSemaphorePermit>), Problem> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut reserved = None;
        self.reserve(&mut reserved, declared, limit)?;
        let (mut bytes, began) = (Vec::with_capacity(declared), Instant::now());
        loop {
            let deadline =
                began + GRACE + Duration::from_millis((bytes.len() / BYTES_PER_MILLISECOND) as u64);
            let frame = timeout_at(deadline, body.frame()).await.map_err(|_| {
                let pace = format!("{} s, and then {BYTES_PER_MILLISECOND} kB/s", GRACE.as_secs());
                Code::BodyTimeout
                    .because(format_args!("a body gets {pace}; send it again without pausing"))
            })?;
            let Some(frame) = frame else { return Ok((bytes, reserved)) };
            let frame = frame
                .map_err(|_| Code::UnreadableBody.because("the body broke off; send it again"))?;
            if let Some(data) = frame.data_ref() {
                self.reserve(&mut reserved, bytes.len() + data.len(), limit)?;
                bytes.extend_from_slice(data);
            }
        }
    }

    /// Raises `reserved` to `size` bytes. It fails if that is past `limit`, or if other bodies hold
    /// too much.
    fn reserve(
        &self,
        reserved: &mut Option<OwnedSemaphorePermit>,
        size: usize,
        limit: usize,
    ) -> Result<(), Problem> {
        if size > limit {
            let limit = if limit < 1 << 20 {
                format!("{} KiB", limit >> 10)
            } else {
                format!("{} MiB", limit >> 20)
            };
            return Err(Code::BodyTooLarge
                .because(format_args!("the limit on this body is {limit}; send less")));
        }
        let lacking =
            size.saturating_sub(reserved.as_ref().map_or(0, OwnedSemaphorePermit::num_permits));
        if size > SMALL_BYTES && lacking > 0 {
            let more = (self.large_bytes.clone().try_acquire_many_owned(lacking as u32))
                .map_err(|_| Code::Busy.because("other large bodies are in flight; try again"))?;
            match reserved {
                Some(reserved) => reserved.merge(more),
                None => *reserved = Some(more),
            }
        }
        Ok(())
    }
}
