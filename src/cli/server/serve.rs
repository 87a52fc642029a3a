//! `allot serve` checks its flags, starts the service, and serves until a signal.

use std::convert::Infallible;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;
use tokio::net::TcpSocket;
use tokio::runtime::Builder;
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::database::Storage;
use super::logging::Logging;
use super::startup::{Service, Startup, read_seeds};
use crate::cli::shared::runtime::block_on;
use crate::cli::shared::signals::{self, Hangups};
use crate::http::{self, Access, Capacity, Dispatcher, Reloader};
use crate::service::{Patience, PoolSettings, VitalTasks};

/// The queue of connections that wait to be accepted has room for a fleet that boots all at once.
const BACKLOG: u32 = 4096;

#[derive(Args)]
pub struct Serve {
    /// The address to listen on. Any but loopback needs --tokens or --no-auth
    #[arg(long, env = "ALLOT_LISTEN", default_value = "127.0.0.1:7171", value_name = "HOST:PORT")]
    listen: String,
    #[command(flatten)]
    storage: Storage,
    /// Create a pool named after this file, if it has never existed. May be repeated
    #[arg(long = "pool", env = "ALLOT_POOL", value_name = "FILE", value_delimiter = ',')]
    pools: Vec<PathBuf>,
    /// Require the tokens in this file, which is reloaded when it changes
    #[arg(long, env = "ALLOT_TOKENS", value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// With --tokens, answer assignments and lookups without a token
    #[arg(long, env = "ALLOT_PUBLIC_READ", value_parser = BoolishValueParser::new())]
    public_read: bool,
    /// Let anyone who can connect read and write, on any address
    #[arg(long, env = "ALLOT_NO_AUTH", value_parser = BoolishValueParser::new())]
    no_auth: bool,
    /// Serve HTTPS with this PEM certificate chain, which is reloaded when it changes
    #[arg(long, env = "ALLOT_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "ALLOT_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Memory for old versions, large answers and searched histories, a third each
    #[arg(long, env = "ALLOT_CACHE_MIB", default_value_t = 512, value_name = "MIB")]
    cache_mib: u32,
    /// The most connections to hold. It is lower if the system allows too few file descriptors
    #[arg(long, env = "ALLOT_MAX_CONNECTIONS", default_value_t = 65_536, value_name = "N")]
    max_connections: u32,
    /// For tests: a slower poll breaks the promise of being at most a second behind
    #[arg(long, hide = true, default_value_t = 400)]
    poll_ms: u64,
    #[command(flatten)]
    logging: Logging,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        self.storage.trust_only_sslrootcert()?;
        block_on(Builder::new_multi_thread(), self.serve())
    }

    async fn serve(self) -> Result<()> {
        let hangups = Hangups::new()?;
        self.logging.start()?;
        // All that can be wrong with the arguments is found before the database is touched.
        let address = self.address()?;
        let (mut tasks, mut reloader) = (VitalTasks::new(), Reloader::default());
        let access = self.access(address, &mut reloader, &mut tasks)?;
        let tls = self
            .tls_cert
            .zip(self.tls_key)
            .map(|(cert, key)| http::tls_acceptor(cert, key, &mut reloader, &mut tasks))
            .transpose()?;
        tasks.spawn(reload_on(hangups, reloader));
        let seeds = read_seeds(&self.pools)?;
        let socket = bind(address).with_context(|| format!("cannot listen on {address}"))?;
        let (capacity, shutdown) =
            (Capacity::up_to(self.max_connections), CancellationToken::new());
        cancel_on_signal(shutdown.clone())?;
        let (dispatcher, patience) = (Dispatcher::new(), Patience::default());
        let door = Door { socket, capacity, tls, dispatcher, shutdown: shutdown.clone() };

        let cache_bytes = (u64::from(self.cache_mib) << 20) / 3;
        let settings =
            PoolSettings { cache_bytes, poll_interval: Duration::from_millis(self.poll_ms) };
        let startup =
            Startup { storage: self.storage, settings, seeds, shutdown: shutdown.clone() };
        let start = async {
            let service @ Service { pools, writer, inspector, .. } =
                startup.run(&patience, &mut tasks).await?;
            dispatcher.begin(http::App::new(pools, writer, inspector, access, cache_bytes));
            anyhow::Ok(service)
        };
        let Some((service, serving)) = door.open_during(start, &patience).await? else {
            return Ok(());
        };
        tokio::select! {
            served = serving => served?,
            Some(Err(cause)) = tasks.join_next() => bail!("a task that the server needs has died: {cause}"),
        }
        tasks.abort_all();
        if let Err(error) = service.inspector.check_in_log.flush_all().await {
            tracing::warn!(%error, "the last check-ins are lost");
        }
        service.store.close().await;
        tracing::info!("stopped");
        Ok(())
    }

    /// Resolves `--listen`, and prefers IPv4 if the name has addresses of both kinds.
    fn address(&self) -> Result<SocketAddr> {
        let addresses = self.listen.to_socket_addrs().ok();
        let address = addresses.and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
        address.with_context(|| {
            format!("--listen {} is no address; write it like 127.0.0.1:7171", self.listen)
        })
    }

    fn access(
        &self,
        address: SocketAddr,
        reloader: &mut Reloader,
        tasks: &mut VitalTasks,
    ) -> Result<Access> {
        if let Some(file) = &self.tokens {
            ensure!(!self.no_auth, "--tokens and --no-auth contradict each other; keep one");
            return Access::with_tokens(file.clone(), self.public_read, reloader, tasks);
        }
        ensure!(!self.public_read, "--public-read needs --tokens, which guards everything else");
        if self.no_auth {
            tracing::warn!("anyone who can connect may write every pool");
            return Ok(Access::Open);
        }
        ensure!(
            address.ip().is_loopback(),
            "{address} is not loopback, and anyone who reached it could write; add --tokens FILE, or --no-auth"
        );
        Ok(Access::Loopback)
    }
}

/// All that it takes to listen.
struct Door {
    socket: TcpSocket,
    capacity: Capacity,
    tls: Option<TlsAcceptor>,
    dispatcher: &'static Dispatcher,
    shutdown: CancellationToken,
}

impl Door {
    /// Listens once the service has started, so that an open port means a ready server, or as soon as
    /// it has to wait for the database. Returns `None` if a signal comes first.
    async fn open_during(
        self,
        start: impl Future<Output = Result<Service>>,
        patience: &Patience,
    ) -> Result<Option<(Service, JoinHandle<()>)>> {
        let mut start = pin!(self.shutdown.clone().run_until_cancelled_owned(start));
        tokio::select! {
            started = &mut start => started.map(|service| Ok((service?, self.open()?))).transpose(),
            () = patience.is_waiting() => {
                let serving = self.open()?;
                let service = start.await.transpose()?.inspect(|_| tracing::info!("ready"));
                Ok(service.map(|service| (service, serving)))
            }
        }
    }

    fn open(self) -> Result<JoinHandle<()>> {
        let Self { socket, capacity, tls, dispatcher, shutdown } = self;
        let address = socket.local_addr()?;
        let listener =
            socket.listen(BACKLOG).with_context(|| format!("cannot listen on {address}"))?;
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        tracing::info!(max_connections = capacity.limit, %url, "listening");
        // On a thread of its own, the accept loop would have to wake a worker for each connection.
        Ok(tokio::spawn(http::serve(listener, capacity, tls, dispatcher, shutdown)))
    }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Each connection inherits this.
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    Ok(socket)
}

async fn reload_on(mut hangups: Hangups, reloader: Reloader) -> Infallible {
    loop {
        hangups.next().await;
        tracing::info!("SIGHUP: reading any tokens and certificates again");
        reloader.reload_now();
    }
}

fn cancel_on_signal(shutdown: CancellationToken) -> std::io::Result<()> {
    let stop = signals::stop()?;
    tokio::spawn(async move {
        stop.await;
        tracing::info!("stopping");
        shutdown.cancel();
    });
    Ok(())
}
