//! Reads the targets of DNS SRV records.

use std::net::{IpAddr, SocketAddr};

use anyhow::Result;
use hickory_resolver::Resolver;
use hickory_resolver::config::{NameServerConfig, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RData;
use hickory_resolver::proto::rr::rdata::SRV;

use super::member::Discovered;

/// Parses the address of a DNS server, whose port is 53 unless it names another.
pub fn parse_server(text: &str) -> Result<SocketAddr, std::net::AddrParseError> {
    text.parse().or_else(|_| text.parse().map(|address: IpAddr| (address, 53).into()))
}

pub fn read(name: &str, server: Option<SocketAddr>) -> Result<Vec<Discovered>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut records = runtime.block_on(look_up(name, server))?;
    // A target of `.` says that there is no such service.
    records.retain(|record| !record.target.is_root());
    // Only the lowest priority is in use. The records with a higher one are standbys.
    let lowest = records.iter().map(|record| record.priority).min();
    records.retain(|record| Some(record.priority) == lowest);
    let has_weights = records.iter().any(|record| record.weight > 0);
    let member = |SRV { target, port, weight, .. }: SRV| {
        let host = target.to_ascii().trim_end_matches('.').to_lowercase();
        let mut member = Discovered::new(host.parse()?);
        member.long_id = Some(format!("{host}:{port}").parse()?);
        member.set_endpoint(&host, Some(port))?;
        // In DNS a weight of 0 means "rarely", but in allot it would take the member out of use.
        let weight = if has_weights { f64::from(weight).max(0.001) } else { 1.0 };
        Ok(Discovered { weight: Some(weight.try_into()?), ..member })
    };
    records.into_iter().map(member).collect()
}

async fn look_up(name: &str, server: Option<SocketAddr>) -> Result<Vec<SRV>> {
    let builder = match server {
        None => Resolver::builder_tokio()?,
        Some(server) => {
            let mut config = NameServerConfig::udp_and_tcp(server.ip());
            config.connections.iter_mut().for_each(|connection| connection.port = server.port());
            let config = ResolverConfig::from_parts(None, Vec::new(), vec![config]);
            Resolver::builder_with_config(config, TokioRuntimeProvider::default())
        }
    };
    let lookup = match builder.build()?.srv_lookup(name).await {
        Err(error) if error.is_no_records_found() => return Ok(Vec::new()),
        lookup => lookup?,
    };
    let records = lookup.answers().iter().filter_map(|record| match &record.data {
        RData::SRV(record) => Some(record.clone()),
        _ => None,
    });
    Ok(records.collect())
}
