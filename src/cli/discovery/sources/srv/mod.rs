//! Reads the targets of DNS SRV records.

mod look_up;
mod scale;

use std::net::{IpAddr, SocketAddr};

use anyhow::Result;
use hickory_resolver::proto::rr::rdata::SRV;

use super::member::Discovered;
use super::reading::Reading;
use crate::cli::shared::client::mirrors::Members;
use crate::pool::Weight;

/// Parses the address of a DNS server, whose port is 53 unless it names another.
pub fn parse_server(text: &str) -> Result<SocketAddr, std::net::AddrParseError> {
    text.parse().or_else(|_| text.parse().map(|address: IpAddr| (address, 53).into()))
}

pub fn read(name: &str, server: Option<SocketAddr>, present: &Members) -> Result<Reading> {
    let mut records = look_up::all_records(name, server)?;
    // A target of `.` says that there is no such service.
    records.retain(|record| !record.target.is_root());
    // Only the lowest priority is in use. The records with a higher one are standbys.
    let lowest = records.iter().map(|record| record.priority).min();
    records.retain(|record| Some(record.priority) == lowest);
    let has_weights = records.iter().any(|record| record.weight > 0);
    let mut reading = Reading::default();
    for record in &records {
        reading.add(member(record, if has_weights { record.weight } else { 1 }));
    }
    scale::fit_to_pool(&mut reading.members, present);
    Ok(reading)
}

fn member(SRV { target, port, .. }: &SRV, weight: u16) -> Result<Discovered> {
    let host = target.to_ascii().trim_end_matches('.').to_lowercase();
    Ok(Discovered::described(host.parse()?, |member| {
        member.long_id = Some(format!("{host}:{port}").parse()?);
        // In DNS a weight of 0 means "rarely", so it becomes the least that keeps a member in use.
        member.weight = Some(Weight::nearest_to(weight.into()));
        member.set_endpoint(&host, Some(*port))
    }))
}
