//! One connection, from its first request to its last answer.
//!
//! hyper keeps two buffers of 8 KiB for a connection, which is most of what a watcher would cost.
//! So a request that may wait is taken away from hyper, whose buffers are then freed. When the
//! answer is ready, a new hyper connection on the same socket is fed a stand-in for the request,
//! and sends that answer.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use axum::http::header::CONNECTION;
use axum::response::Response;
use futures_util::FutureExt;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::Accept;
use tokio_util::sync::CancellationToken;

use super::capacity::{ConnectionPermit, Overflow};
use super::socket::{Progress, Socket};
use crate::http::Dispatcher;

/// An idle connection is kept for longer than the minute that load balancers keep one, so that they
/// are the ones to close it.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
const HEAD_BYTES: usize = 64 << 10;

type Request = hyper::Request<Incoming>;

pub struct Connection {
    pub permit: ConnectionPermit,
    pub dispatcher: &'static Dispatcher,
    pub shutdown: CancellationToken,
}

impl Connection {
    /// Serves the connection once its TLS handshake is done. A handshake that fails, takes too long
    /// or meets a shutdown just closes it.
    pub async fn serve_tls(self, handshake: Accept<TcpStream>) {
        let handshake = timeout(self.permit.timeouts().head, handshake);
        if let Some(Ok(Ok(stream))) = self.shutdown.run_until_cancelled(handshake).await {
            self.serve(stream).await;
        }
    }

    pub async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (progress, timeouts) = (Arc::new(Progress::default()), self.permit.timeouts());
        let mut socket = Socket::new(stream, progress.clone(), timeouts, self.shutdown.clone());
        let mut ready_answer = None;
        while let Some(request) = self.run_hyper(&mut socket, &progress, ready_answer).await {
            let stand_in = stand_in_for(&request);
            ready_answer = tokio::select! {
                biased;
                Ok(response) = self.dispatcher.answer(request) => Some(response),
                () = socket.closed_by_client() => return,
            };
            socket.put_back(&stand_in);
        }
    }

    /// Lets hyper answer requests until the connection ends, or until one comes that may wait,
    /// which is returned. If there is a `ready_answer`, the first request is its stand-in.
    async fn run_hyper(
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
                *waiting.lock() = Some(request);
                return pending().await;
            }
            let ready_answer = ready_answer.lock().take();
            let response = match ready_answer {
                Some(response) => Ok(response),
                None => self.dispatcher.answer(request).await,
            };
            progress.answered();
            response
        };
        let service = service_fn(move |request| {
            // This must be noted before the answer is polled: hyper may first read again, which
            // would start the timer for a head that has already arrived.
            progress.head_arrived(is_the_last(&request));
            answer(request)
        });
        let mut http = http1::Builder::new()
            .timer(TokioTimer::new())
            // The socket finds out whether a client that has stopped sending has also left.
            .half_close(true)
            .keep_alive(!self.permit.is_overflow && !self.shutdown.is_cancelled())
            // This timeout runs from the last answer, so it limits idleness. The socket enforces
            // the shorter deadline for a head.
            .header_read_timeout(KEEP_ALIVE)
            .max_header_size(HEAD_BYTES)
            .max_buf_size(HEAD_BYTES)
            .serve_connection(TokioIo::new(&mut *socket), service);
        // A request is handed over only once all earlier answers have been sent. This future needs
        // no waker: only `http` changes what it looks at, and `http` is polled just before it.
        let mut handed_over = poll_fn(|_| {
            let request = waiting.lock().take_if(|_| progress.has_sent_all());
            request.map_or(Poll::Pending, Poll::Ready)
        });
        let mut stopping = pin!(self.shutdown.cancelled().fuse());
        let request = loop {
            tokio::select! {
                biased;
                // An error here means that the client broke off or sent nonsense, which is not
                // worth a line in the log.
                _ = &mut http => return None,
                request = &mut handed_over => break request,
                () = &mut stopping => std::pin::Pin::new(&mut http).graceful_shutdown(),
            }
        };
        // hyper may already have read the start of the next request.
        let read_ahead = http.into_parts().read_buf;
        socket.put_back(&read_ahead);
        Some(request)
    }
}

/// Returns whether a request looks like a long poll. A wrong guess costs only a new hyper
/// connection, or the memory of the old one.
fn may_wait(request: &Request) -> bool {
    request.uri().query().is_some_and(|query| query.contains("wait="))
        && request.method().is_safe()
        && request.body().is_end_stream()
}

/// Tells whether the client has said that nothing follows the head of this request.
fn is_the_last(request: &Request) -> bool {
    let says_close = request
        .headers()
        .get(CONNECTION)
        .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"close"));
    says_close && request.body().is_end_stream()
}

/// Makes the head of a request that has just those parts of `request` that decide how hyper sends
/// the answer, and whether it then closes the connection.
fn stand_in_for(request: &Request) -> Vec<u8> {
    let mut head = format!("{} / {:?}\r\n", request.method(), request.version()).into_bytes();
    for value in request.headers().get_all(CONNECTION) {
        head.extend([b"Connection: ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head
}
