//! DNS SRV records.

use std::net::{IpAddr, SocketAddr};

use anyhow::Result;
use hickory_resolver::Resolver;
use hickory_resolver::config::{NameServerConfig, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::RData;
use hickory_resolver::proto::rr::rdata::SRV;

use super::Found;

pub fn parse_server(text: &str) -> Result<SocketAddr, std::net::AddrParseError> {
    text.parse().or_else(|_| text.parse().map(|address: IpAddr| (address, 53).into()))
}

pub fn read(name: &str, server: Option<SocketAddr>) -> Result<Vec<Found>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut records = runtime.block_on(look_up(name, server))?;
    // A target of `.` says that there is no such service, and a higher priority is a standby's.
    records.retain(|record| !record.target.is_root());
    let first = records.iter().map(|record| record.priority).min();
    records.retain(|record| Some(record.priority) == first);
    let has_weights = records.iter().any(|record| record.weight > 0);
    let member = |SRV { target, port, weight, .. }: SRV| {
        let host = target.to_ascii().trim_end_matches('.').to_lowercase();
        let mut member = Found::new(host.parse()?);
        member.long_id = Some(format!("{host}:{port}").parse()?);
        member.set_endpoint(&host, Some(port))?;
        // In DNS, 0 is "rarely", and does not drain.
        let weight = if has_weights { f64::from(weight).max(0.001) } else { 1.0 };
        Ok(Found { weight: Some(weight.try_into()?), ..member })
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
