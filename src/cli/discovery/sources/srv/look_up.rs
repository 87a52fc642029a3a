//! Asks DNS for all of a name's SRV records.
//!
//! A server may answer with a random part of them, and not say so. Consul does that over UDP, and
//! over TCP with what does not fit in 64 KiB. So allot asks over TCP, and until two answers agree.

use std::net::SocketAddr;

use anyhow::{Result, anyhow, bail};
use hickory_resolver::config::{ConnectionConfig, NameServerConfig, ResolverConfig, ResolverOpts};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RData;
use hickory_resolver::proto::rr::rdata::SRV;
use hickory_resolver::system_conf::read_system_conf;
use hickory_resolver::{Resolver, TokioResolver};

/// The records may truly change between two answers, but hardly twice.
const ANSWERS: usize = 3;

/// Returns the records, sorted.
pub fn all_records(name: &str, server: Option<SocketAddr>) -> Result<Vec<SRV>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let resolver = resolver(server)?;
        let mut previous = None;
        for _ in 0..ANSWERS {
            let records = ask(&resolver, name).await?;
            if previous.as_ref() == Some(&records) {
                return Ok(records);
            }
            previous = Some(records);
        }
        bail!(
            "DNS gives other records each time, so no answer has them all; ask the server that \
             owns the name with --dns-server, or use a source such as consul:"
        )
    })
}

fn resolver(server: Option<SocketAddr>) -> Result<TokioResolver> {
    let (mut config, options) = match server {
        None => read_system_conf()?,
        Some(server) => {
            let servers = vec![NameServerConfig::tcp(server.ip())];
            (ResolverConfig::from_name_servers(servers), ResolverOpts::default())
        }
    };
    let mut tcp = ConnectionConfig::tcp();
    tcp.port = server.map_or(tcp.port, |server| server.port());
    config.name_servers.iter_mut().for_each(|server| server.connections = vec![tcp.clone()]);
    let builder = Resolver::builder_with_config(config, TokioRuntimeProvider::default());
    Ok(builder.with_options(options).build()?)
}

async fn ask(resolver: &TokioResolver, name: &str) -> Result<Vec<SRV>> {
    resolver.clear_cache();
    let lookup = match resolver.srv_lookup(name).await {
        Err(error) if error.is_no_records_found() => return Ok(Vec::new()),
        lookup => lookup.map_err(|error| anyhow!("asking over TCP failed: {error}"))?,
    };
    let records = lookup.answers().iter().filter_map(|record| match &record.data {
        RData::SRV(record) => Some(record.clone()),
        _ => None,
    });
    let mut records = Vec::from_iter(records);
    records.sort_by_cached_key(|it| (it.target.clone(), it.port, it.priority, it.weight));
    Ok(records)
}
