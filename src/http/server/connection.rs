//! One connection, from its first request to its last answer.
//!
//! hyper keeps two buffers of 8 KiB for a connection, which is most of what a watcher would cost. So
//! a request that may wait is taken away from it, and the answer is sent by a new hyper connection
//! on the same socket.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;
use std::time::Duration;

use axum::http::header::CONNECTION;
use axum::response::Response;
use futures_util::FutureExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::capacity::{ConnectionPermit, Overflow};
use super::socket::{Progress, Socket};
use crate::http::fast_path::Dispatcher;
use crate::sync::lock;

/// Longer than the minute for which balancers keep an idle connection, so that they close it first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
const HEAD_BYTES: usize = 64 << 10;

type Request = hyper::Request<Incoming>;

pub struct Connection {
    pub permit: ConnectionPermit,
    pub dispatcher: &'static Dispatcher,
    pub shutdown: CancellationToken,
    /// The server stops once all of these are dropped.
    pub _presence: watch::Receiver<()>,
}

impl Connection {
    pub async fn converse(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (progress, timeouts) = (Arc::new(Progress::default()), self.permit.timeouts());
        let mut socket = Socket::new(stream, progress.clone(), timeouts, self.shutdown.clone());
        let mut ready_answer = None;
        while let Some(request) = self.serve(&mut socket, &progress, ready_answer).await {
            let stand_in = stand_in_for(&request);
            ready_answer = tokio::select! {
                biased;
                Ok(response) = self.dispatcher.answer(request) => Some(response),
                () = socket.closed_by_client() => return,
            };
            socket.put_back(&stand_in);
        }
    }

    /// Answers requests until the connection ends, or one comes that may wait. The first gets the
    /// answer that is `owed`, if there is one.
    async fn serve(
        &self,
        socket: &mut Socket<impl AsyncRead + AsyncWrite + Unpin>,
        progress: &Progress,
        ready_answer: Option<Response>,
    ) -> Option<Request> {
        let (ready_answer, waiting) = (&Mutex::new(ready_answer), &Mutex::new(None));
        let answer = move |mut request: Request| async move {
            if self.permit.is_overflow {
                request.extensions_mut().insert(Overflow);
            }
            if may_wait(&request) {
                *lock(waiting) = Some(request);
                return pending().await;
            }
            let ready_answer = lock(ready_answer).take();
            let response = match ready_answer {
                Some(response) => Ok(response),
                None => self.dispatcher.answer(request).await,
            };
            progress.answered();
            response
        };
        let service = service_fn(move |request| {
            // hyper reads again before it polls the answer, which would start a timer for this head.
            progress.head_arrived();
            answer(request)
        });
        let mut http = http1::Builder::new()
            .timer(TokioTimer::new())
            .keep_alive(!self.permit.is_overflow && !self.shutdown.is_cancelled())
            // This runs from the last answer. The socket has the shorter deadline for a head.
            .header_read_timeout(KEEP_ALIVE)
            .max_header_size(HEAD_BYTES)
            .max_buf_size(HEAD_BYTES)
            .serve_connection(TokioIo::new(&mut *socket), service);
        // It needs no waker: only the connection changes these, and that is polled just before.
        let mut handed_over = poll_fn(|_| {
            let request = lock(waiting).take_if(|_| progress.has_sent_all());
            request.map_or(Poll::Pending, Poll::Ready)
        });
        let mut stopping = pin!(self.shutdown.cancelled().fuse());
        let request = loop {
            tokio::select! {
                biased;
                // A client that breaks off or talks nonsense is no trouble of the server's.
                _ = &mut http => return None,
                request = &mut handed_over => break request,
                () = &mut stopping => std::pin::Pin::new(&mut http).graceful_shutdown(),
            }
        };
        let read_ahead = http.into_parts().read_buf;
        socket.put_back(&read_ahead);
        Some(request)
    }
}

fn may_wait(request: &Request) -> bool {
    request.uri().query().is_some_and(|query| query.contains("wait="))
        && request.method().is_safe()
        && request.body().is_end_stream()
}

/// A head with all that decides how hyper sends an answer, and whether it closes after it.
fn stand_in_for(request: &Request) -> Vec<u8> {
    let mut head = format!("{} / {:?}\r\n", request.method(), request.version()).into_bytes();
    for value in request.headers().get_all(CONNECTION) {
        head.extend([b"Connection: ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head
}
