//! Accepts connections while there is room, and lets them finish at shutdown.

use std::time::{Duration, Instant};

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::capacity::Capacity;
use super::connection::Connection;
use crate::http::app::AppRef;
use crate::http::fast_path::Dispatcher;

const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(20);

pub async fn serve(
    listener: TcpListener,
    capacity: Capacity,
    tls: Option<TlsAcceptor>,
    app: AppRef,
    shutdown: CancellationToken,
) {
    let (dispatcher, guests) = (Dispatcher::new(app), watch::Sender::new(()));
    let mut warned: Option<Instant> = None;
    let accept = async || {
        capacity.room().await;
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
        let _ = stream.set_nodelay(true);
        let permit = capacity.permit();
        if permit.is_overflow && warned.is_none_or(|at| at.elapsed() > Duration::from_secs(60)) {
            tracing::warn!(
                limit = capacity.limit,
                "at the limit of connections; raise `ulimit -n` or --max-connections"
            );
            warned = Some(Instant::now());
        }
        let connection = Connection {
            permit,
            dispatcher,
            shutdown: shutdown.child_token(),
            _presence: guests.subscribe(),
        };
        match &tls {
            None => tokio::spawn(connection.converse(stream)),
            Some(tls) => {
                let handshake = timeout(connection.permit.timeouts().head, tls.accept(stream));
                tokio::spawn(async move {
                    if let Some(Ok(Ok(stream))) =
                        connection.shutdown.run_until_cancelled(handshake).await
                    {
                        connection.converse(stream).await;
                    }
                })
            }
        };
    }
    drop(listener);
    if timeout(SHUTDOWN_DEADLINE, guests.closed()).await.is_err() {
        tracing::warn!("stopping with requests unfinished");
    }
}
