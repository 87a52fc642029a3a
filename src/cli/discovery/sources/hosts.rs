//! Reads a list of hosts, in which the first word of each line names a host or a range of them.

use std::net::{IpAddr, Ipv6Addr};

use anyhow::{Context, Result, ensure};

use super::member::Discovered;
use super::reading::Reading;
use crate::cli::shared::pool_file::decode_lines;
use crate::pool::{Id, limits, read_names};

pub fn read(bytes: &[u8]) -> Result<Reading> {
    let mut found = Vec::new();
    for (line, number) in decode_lines(bytes)?.lines().zip(1..) {
        let hosts = hosts_in(line).with_context(|| format!("line {number}"))?;
        found.extend(hosts.into_iter().map(Discovered::new));
        ensure!(found.len() <= limits::PRODUCERS, "it has more than {} hosts", limits::PRODUCERS);
    }
    Ok(Reading { members: found, ..Reading::default() })
}

fn hosts_in(line: &str) -> Result<Vec<Id>> {
    let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
    let Some(first) = words.next() else { return Ok(Vec::new()) };
    let second = words.next();
    ensure!(
        !second.is_some_and(|second| is_like_etc_hosts(first, second)),
        "this is an address and then a name, as in /etc/hosts, but hosts: takes the first word for \
         the host; list the names alone, or use csv: with the columns id and address"
    );
    ensure!(
        !first.ends_with(',') || second.is_none(),
        "only the first word of a line counts, and this line has a list; give each host a line"
    );
    let hosts = read_names(first, limits::PRODUCERS)?;
    // A word in brackets is the heading of an INI inventory, unless it is an IPv6 address.
    let is_heading = |id: &Id| {
        let inside = id.as_str().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        inside.is_some_and(|inside| inside.parse::<Ipv6Addr>().is_err())
    };
    ensure!(
        !hosts.iter().any(is_heading),
        "`{first}` is a heading; for an inventory, use ansible:"
    );
    Ok(hosts)
}

/// A word with `=` is a setting, such as `slots=8` in an MPI host file.
fn is_like_etc_hosts(first: &str, second: &str) -> bool {
    let without_interface = first.split('%').next().unwrap_or(first);
    let is_name = second.contains(char::is_alphabetic) && !second.contains('=');
    without_interface.parse::<IpAddr>().is_ok() && is_name
}
