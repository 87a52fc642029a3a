//! Refuses a table in which an unused column may be the one that was meant.
//!
//! An inventory's `ID` is often a database's number, with the host under `Name`. And its addresses
//! and zones have longer titles than allot's. To guess would write a wrong pool.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, bail};
use csv::StringRecord;
use itertools::Itertools;

use super::super::member::Field;
use super::super::source_options::SourceOptions;
use super::columns::Columns;
use super::table::{Table, titles};
use super::without_prefix_length;
use crate::pool::Id;

pub fn check(table: &Table, columns: &Columns, options: &SourceOptions) -> Result<()> {
    let missing = || Field::ALL.into_iter().filter(|&field| !columns.has(field));
    for title in columns.unused.iter().map(|&column| table.header[column].to_lowercase()) {
        let is_misspelt =
            |it: &Field| title.len() > 3 && strsim::osa_distance(it.name(), &title) == 1;
        if let Some(field) = missing().find(is_misspelt) {
            bail!("a column is called `{title}`; call it `{field}`, or add `?{field}={title}`");
        }
    }
    // Whoever names the id's column has looked at the columns.
    if options.get("id").is_some() {
        return Ok(());
    }
    let unused = || columns.unused.iter().copied();
    let for_id = unused().find(|&it| is_title_of_names(&table.header[it]));
    let for_id = for_id.or_else(|| unused().find(|&it| has_the_real_names(table, it)));
    let for_fields = missing().filter_map(|field| {
        let by_title = unused().filter(|&it| is_title_of(field, &table.header[it]));
        // A cloud's export has a public address too, which few hosts have.
        let by_title = by_title.min_by_key(|&it| table.header[it].starts_with("Public"));
        let by_values = || unused().find(|&it| field == Field::Address && has_ips(table, it));
        Some((field.name(), by_title.or_else(by_values)?))
    });
    let rivals = Vec::from_iter(for_id.map(|column| ("id", column)).into_iter().chain(for_fields));
    if rivals.is_empty() {
        return Ok(());
    }
    let likely = rivals.iter().map(|&(name, column)| (name, &table.header[column]));
    bail!(
        "it is not clear which columns to use, among {}. Name them after the file, as in `{}`; \
         or add `?id={}` to use only those that are called id, address, weight and zone",
        titles(&table.header),
        spelled(options.iter().chain(likely)),
        &table.header[table.id_column]
    )
}

/// Suggests options for a header that has no column `id`.
pub fn likely_options(header: &StringRecord) -> String {
    let id = header.iter().find(|title| is_title_of_names(title)).unwrap_or("COLUMN");
    let fields = Field::ALL.into_iter().filter_map(|field| {
        Some((field.name(), header.iter().find(|title| is_title_of(field, title))?))
    });
    spelled([("id", id)].into_iter().chain(fields))
}

fn spelled<'a>(options: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let escaped = |title: &str| title.replace('%', "%25").replace('&', "%26");
    format!("?{}", options.map(|(name, title)| format!("{name}={}", escaped(title))).join("&"))
}

fn is_title_of_names(title: &str) -> bool {
    const KINDS: [&str; 11] = [
        "", "host", "fqdn", "dns", "server", "node", "device", "instance", "machine", "computer",
        "vm",
    ];
    let title = words(title).concat();
    !title.is_empty() && KINDS.contains(&title.strip_suffix("name").unwrap_or(&title))
}

fn is_title_of(field: Field, title: &str) -> bool {
    let words = words(title);
    let has_any = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    let joined = words.concat();
    match field {
        Field::Address => {
            joined.ends_with("address") || has_any(&["addr", "ip", "ipv4", "ipv6", "endpoint"])
        }
        Field::Weight => joined.ends_with("weight"),
        Field::Zone => {
            (joined.ends_with("zone") || has_any(&["zone", "az"])) && !joined.ends_with("timezone")
        }
    }
}

fn words(title: &str) -> Vec<String> {
    title.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase).collect()
}

/// Tells whether the ids are mere numbers, while this column gives each row a name of its own.
fn has_the_real_names(table: &Table, column: usize) -> bool {
    let is_name = |cell: &&str| cell.contains(char::is_alphabetic) && cell.parse::<Id>().is_ok();
    !table.rows.is_empty()
        && table.values(table.id_column).all(|id| id.parse::<u64>().is_ok())
        && BTreeSet::from_iter(table.values(column).filter(is_name)).len() == table.rows.len()
}

fn has_ips(table: &Table, column: usize) -> bool {
    let is_ip = |cell: &str| {
        without_prefix_length(cell).parse::<IpAddr>().is_ok() || cell.parse::<SocketAddr>().is_ok()
    };
    table.values(column).next().is_some() && table.values(column).all(is_ip)
}
