//! A limit on the memory that large answers hold. Their bytes count from when they are rendered
//! until the last client has been sent them.

use std::convert::Infallible;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// An answer up to this size costs no more than its connection does, and is not counted.
const FREE_BYTES: usize = 64 << 10;

pub struct Budget(Arc<Semaphore>);

impl Budget {
    pub fn new(bytes: usize) -> Self {
        Self(Semaphore::new(bytes.min(Semaphore::MAX_PERMITS)).into())
    }

    /// Starts an empty answer. A write to it fails once the budget is spent.
    pub fn buffer(&self) -> BudgetedBytes {
        BudgetedBytes { parts: Vec::new(), length: 0, budget: self.0.clone(), charges: Vec::new() }
    }
}

/// An answer whose bytes are charged to the budget until it is dropped. It is kept in pieces, so
/// that it is never copied as it grows.
pub struct BudgetedBytes {
    parts: Vec<Bytes>,
    length: usize,
    budget: Arc<Semaphore>,
    charges: Vec<OwnedSemaphorePermit>,
}

impl BudgetedBytes {
    pub fn len(&self) -> usize {
        self.length
    }

    pub fn into_body(self: Arc<Self>) -> Body {
        Body::new(Sending { bytes_left: self.length, answer: self, next_part: 0 })
    }
}

impl Write for BudgetedBytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(u32::MAX as usize)];
        if self.length + bytes.len() > FREE_BYTES {
            let charge = self.budget.clone().try_acquire_many_owned(bytes.len() as u32);
            self.charges.push(charge.map_err(|_| io::ErrorKind::QuotaExceeded)?);
        }
        self.length += bytes.len();
        self.parts.push(Bytes::copy_from_slice(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A response body that hands out the pieces of a shared answer, one after another.
struct Sending {
    answer: Arc<BudgetedBytes>,
    next_part: usize,
    bytes_left: usize,
}

impl HttpBody for Sending {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let Some(part) = self.answer.parts.get(self.next_part).cloned() else {
            return Poll::Ready(None);
        };
        self.next_part += 1;
        self.bytes_left -= part.len();
        Poll::Ready(Some(Ok(Frame::data(part))))
    }

    fn is_end_stream(&self) -> bool {
        self.bytes_left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes_left as u64)
    }
}
