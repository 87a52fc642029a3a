//! Accepts connections, bounds how long each may dawdle, and lets them finish at shutdown.

use std::pin::pin;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Dispatcher;
use super::gather::Gathering;

/// For a TLS handshake, for a request's headers, and for the pause between requests.
const HEADER_DEADLINE: Duration = Duration::from_secs(10);
const HEADER_BYTES: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(5);
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(20);

pub async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    dispatcher: &'static Dispatcher,
    shutdown: CancellationToken,
) {
    let connections = TaskTracker::new();
    while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                // Most likely out of file descriptors, which time cures.
                tracing::error!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let _ = stream.set_nodelay(true);
        // A token of its own, so that connections do not contend for one lock as they poll it.
        let shutdown = shutdown.child_token();
        match &tls {
            None => connections.spawn(converse(stream, dispatcher, shutdown)),
            Some(tls) => {
                let handshake = timeout(HEADER_DEADLINE, tls.accept(stream));
                connections.spawn(async move {
                    if let Some(Ok(Ok(stream))) = shutdown.run_until_cancelled(handshake).await {
                        converse(stream, dispatcher, shutdown).await;
                    }
                })
            }
        };
    }
    drop(listener);
    connections.close();
    if timeout(SHUTDOWN_DEADLINE, connections.wait()).await.is_err() {
        tracing::warn!(connections = connections.len(), "stopping with requests unfinished");
    }
}

async fn converse(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    dispatcher: &'static Dispatcher,
    shutdown: CancellationToken,
) {
    let ending = {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new())
            .header_read_timeout(HEADER_DEADLINE)
            .max_buf_size(HEADER_BYTES);
        let mut connection = pin!(http.serve_connection(
            TokioIo::new(Gathering(&mut stream)),
            service_fn(|request| dispatcher.answer(request))
        ));
        match shutdown.run_until_cancelled(&mut connection).await {
            Some(ending) => ending,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    // Closing while a refused body is still arriving resets the connection, and many clients
    // would then report that instead of the answer.
    if ending.is_ok() {
        let discard = async { tokio::io::copy(&mut stream, &mut tokio::io::sink()).await };
        shutdown.run_until_cancelled(timeout(LINGER, discard)).await;
    }
}
