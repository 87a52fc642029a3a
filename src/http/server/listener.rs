//! The accept loop takes connections while there is room, and lets them finish at shutdown.

use std::time::{Duration, Instant};

use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::capacity::Capacity;
use super::connection::Connection;
use crate::http::Dispatcher;

const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(20);
/// The warning that the server is full is logged at most this often.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub async fn serve(
    listener: TcpListener,
    capacity: Capacity,
    tls: Option<TlsAcceptor>,
    dispatcher: &'static Dispatcher,
    shutdown: CancellationToken,
) {
    let connections = TaskTracker::new();
    let mut warned: Option<Instant> = None;
    let accept = || async {
        capacity.wait_for_room().await;
        listener.accept().await
    };
    while let Some(accepted) = shutdown.run_until_cancelled(accept()).await {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::error!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let permit = capacity.permit();
        if permit.is_overflow && warned.is_none_or(|at| at.elapsed() > WARNING_INTERVAL) {
            tracing::warn!(
                limit = capacity.limit,
                "at the limit of connections; raise `ulimit -n` or --max-connections"
            );
            warned = Some(Instant::now());
        }
        let connection = Connection { permit, dispatcher, shutdown: shutdown.child_token() };
        match &tls {
            None => connections.spawn(connection.serve(stream)),
            Some(tls) => connections.spawn(connection.serve_tls(tls.accept(stream))),
        };
    }
    drop(listener);
    connections.close();
    if timeout(SHUTDOWN_DEADLINE, connections.wait()).await.is_err() {
        tracing::warn!("stopping with requests unfinished");
    }
}
