//! A client's socket, which is cut off if it stalls, and is closed in such a way that the client
//! gets to read the last answer.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};
use tokio_util::sync::CancellationToken;

use super::capacity::Timeouts;
use super::departure::DepartureProbe;

/// A client is cut off if it accepts no byte of its answer for this long.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// Only once an answer has taken this long is it checked that the client is still there.
const SLOW_ANSWER: Duration = Duration::from_millis(10);
/// Up to this many bytes, a copy and a `send` cost less than a `writev`.
const SMALL_ANSWER: usize = 1024;

/// How far the present request and its answer have come. The socket cannot see where a head or an
/// answer ends, so the connection tells it through this.
#[derive(Default)]
pub struct Progress {
    /// The head of the present request has arrived in full.
    has_head: AtomicBool,
    /// The last request has been answered, and nothing of the next has arrived.
    is_idle: AtomicBool,
    /// Some bytes have been written and not yet flushed.
    has_unsent: AtomicBool,
    /// The client has said that it will send nothing more.
    is_last: AtomicBool,
}

impl Progress {
    pub fn head_arrived(&self, is_last: bool) {
        self.is_last.store(is_last, Relaxed);
        self.has_head.store(true, Relaxed);
        self.is_idle.store(false, Relaxed);
    }

    pub fn answered(&self) {
        self.is_idle.store(true, Relaxed);
    }

    fn is_answering(&self) -> bool {
        self.has_head.load(Relaxed) && !self.is_idle.load(Relaxed)
    }

    pub fn has_sent_all(&self) -> bool {
        !self.has_unsent.load(Relaxed)
    }
}

/// A timer that starts only when the client keeps the server waiting, so that a prompt client costs
/// none.
#[derive(Default)]
struct StallTimer(Option<Pin<Box<Sleep>>>);

impl StallTimer {
    /// Starts the timer if it is not running, and fails once it has run out.
    fn poll<T>(&mut self, cx: &mut Context, timeout: Duration) -> Poll<io::Result<T>> {
        ready!(self.0.get_or_insert_with(|| Box::pin(sleep(timeout))).poll_unpin(cx));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    /// Passes on the result of a write. The timer runs for as long as writes are pending.
    fn watch_write<T>(
        &mut self,
        cx: &mut Context,
        write: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if write.is_pending() {
            return self.poll(cx, WRITE_TIMEOUT);
        }
        self.0 = None;
        write
    }
}

pub struct Socket<S> {
    stream: S,
    /// These bytes were put back, and are read before any more from the stream.
    unread: Bytes,
    progress: Arc<Progress>,
    timeouts: Timeouts,
    head: StallTimer,
    writing: StallTimer,
    flushing: StallTimer,
    answering: StallTimer,
    /// The client has closed its sending side.
    has_ended: bool,
    departure: DepartureProbe,
    shutdown: CancellationToken,
    /// This future is set when the socket starts to close, and ends when it has lingered long
    /// enough.
    lingering: Option<BoxFuture<'static, Option<()>>>,
}

impl<S> Socket<S> {
    pub fn new(
        stream: S,
        progress: Arc<Progress>,
        timeouts: Timeouts,
        shutdown: CancellationToken,
    ) -> Self {
        let (unread, head, writing, flushing, answering, has_ended, departure, lingering) =
            Default::default();
        Self {
            stream,
            unread,
            progress,
            timeouts,
            head,
            writing,
            flushing,
            answering,
            has_ended,
            departure,
            shutdown,
            lingering,
        }
    }

    /// Puts bytes in front of all that is still to be read.
    pub fn put_back(&mut self, bytes: &[u8]) {
        self.unread = [bytes, &self.unread].concat().into();
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Socket<S> {
    /// Completes if the client leaves before it sends anything more. Otherwise it never completes.
    pub async fn closed_by_client(&mut self) {
        self.answering.0 = None;
        std::future::poll_fn(|cx| self.poll_departure(cx)).await;
    }

    fn poll_departure(&mut self, cx: &mut Context) -> Poll<()> {
        if !self.has_ended && self.unread.is_empty() {
            let mut byte = [0];
            let mut read = ReadBuf::new(&mut byte);
            match ready!(Pin::new(&mut self.stream).poll_read(cx, &mut read)) {
                Ok(()) if read.filled().is_empty() => self.has_ended = true,
                Ok(()) => {
                    self.put_back(&byte);
                    // A body is still coming. Its reader must hear of this byte, and be left alone.
                    self.answering.0 = None;
                    cx.waker().wake_by_ref();
                }
                // Many clients end TLS without its own notice.
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => self.has_ended = true,
                Err(_) => return Poll::Ready(()),
            }
        }
        match self.has_ended {
            true => self.departure.poll(cx, Pin::new(&mut self.stream)),
            false => Poll::Pending,
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Socket<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let Self { stream, unread, progress, timeouts, head, has_ended, .. } = self.get_mut();
        if !unread.is_empty() {
            buffer.put_slice(&unread.split_to(unread.len().min(buffer.remaining())));
            return Poll::Ready(Ok(()));
        }
        let (room, read) = (buffer.remaining(), Pin::new(stream).poll_read(cx, buffer));
        *has_ended |= read.is_ready() && room > 0 && buffer.remaining() == room;
        if read.is_ready() && progress.is_idle.load(Relaxed) {
            // The next request has begun to arrive, so its head gets a deadline of its own.
            progress.is_idle.store(false, Relaxed);
            progress.has_head.store(false, Relaxed);
            head.0 = None;
        }
        if read.is_pending() && !progress.has_head.load(Relaxed) {
            return head.poll(cx, timeouts.head);
        }
        read
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Socket<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.progress.has_unsent.store(true, Relaxed);
        self.answering.0 = None;
        if let Some(skipped) = self.departure.skip(parts) {
            return Poll::Ready(Ok(skipped));
        }
        let (stream, mut room) = (Pin::new(&mut self.stream), [0; SMALL_ANSWER]);
        let write = match joined(parts, &mut room) {
            Some(bytes) => stream.poll_write(cx, bytes),
            None => stream.poll_write_vectored(cx, parts),
        };
        self.writing.watch_write(cx, write)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// hyper calls this whenever it has nothing left to write, so also while it waits for an answer.
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let flush = Pin::new(&mut self.stream).poll_flush(cx);
        self.progress.has_unsent.store(flush.is_pending(), Relaxed);
        ready!(self.flushing.watch_write(cx, flush))?;
        let is_slow =
            self.progress.is_answering() && self.answering.poll::<()>(cx, SLOW_ANSWER).is_ready();
        if is_slow && self.poll_departure(cx).is_ready() {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        Poll::Ready(Ok(()))
    }

    /// Closing while a refused body is still arriving resets the connection, and many clients would
    /// then report that instead of the answer. So what still comes is read and dropped for a while.
    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let Self { stream, shutdown, lingering, timeouts, writing, progress, has_ended, .. } =
            self.get_mut();
        if lingering.is_none() {
            let closing = Pin::new(&mut *stream).poll_shutdown(cx);
            ready!(writing.watch_write(cx, closing))?;
        }
        if *has_ended || progress.is_last.load(Relaxed) {
            return Poll::Ready(Ok(()));
        }
        let lingering = lingering.get_or_insert_with(|| {
            shutdown.clone().run_until_cancelled_owned(sleep(timeouts.linger)).boxed()
        });
        let mut scratch = [0; 8192];
        while lingering.poll_unpin(cx).is_pending() {
            let mut discarded = ReadBuf::new(&mut scratch);
            ready!(Pin::new(&mut *stream).poll_read(cx, &mut discarded))?;
            if discarded.filled().is_empty() {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}

/// Copies the parts into `room`, one after another. Returns `None` if they do not fit.
fn joined<'a>(parts: &[IoSlice], room: &'a mut [u8]) -> Option<&'a [u8]> {
    let mut end = 0;
    for part in parts {
        room.get_mut(end..end + part.len())?.copy_from_slice(part);
        end += part.len();
    }
    Some(&room[..end])
}
