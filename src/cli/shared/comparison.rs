//! Shows two versions of a pool side by side: who moves, and the loads before and after.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use anyhow::Result;
use ureq::http::Method;

use super::client::Client;
use super::client::mirrors::{Assignment, Assignments};
use super::display::DisplayOptions;
use super::terminal::{GREEN, RED, YELLOW, one_line, table};
use crate::plan::{Amendment, Amendments, Changes, ConsumerReport, Report, Unadopted};
use crate::pool::Id;

type Lists = BTreeMap<Id, Assignment>;

/// One side of a comparison.
pub enum Side {
    /// The server has stored this version. Version 0 is the pool before it was created.
    Stored(u64),
    /// A dry run has answered with these lists and loads.
    Planned(Lists, Report),
}

impl Side {
    /// Returns the lists of `producers`, and the loads. A pool that is not yet created, or is
    /// retired, has neither.
    fn fetch(self, client: &Client, producers: Vec<&Id>) -> Result<(Lists, Option<Report>)> {
        let version = match self {
            Self::Planned(lists, report) => return Ok((lists, Some(report))),
            Self::Stored(0) => return Ok((Lists::new(), None)),
            Self::Stored(version) => Some(version),
        };
        let report =
            client.get("/report").with("version", version).json_unless("pool_not_found")?;
        let Some(report) = report else { return Ok((Lists::new(), None)) };
        let body = serde_json::to_vec(&BTreeMap::from([("producers", producers)]))?;
        let lookup = client.request(Method::POST, "/lookup").with("version", version).body(&body);
        let Assignments { assignments } = lookup.json()?;
        Ok((assignments, Some(report)))
    }
}

/// Returns the tables of who moves, and of the loads before and after. It fetches only the lists
/// that will be shown.
pub fn compare(
    client: &Client,
    changes: &Changes,
    Unadopted(unadopted): &Unadopted,
    before: Side,
    after: Side,
    display: &DisplayOptions,
) -> Result<String> {
    // A new producer whose list was not adopted is shown as a change from the list that it offered,
    // which no stored version holds.
    let mut changes = changes.clone();
    changes.producers_added.retain(|id| !unadopted.contains_key(id));
    let [added, changed, removed] =
        [&changes.producers_added, &changes.producers_changed, &changes.producers_removed]
            .map(|ids| ids.iter().take(display.rows()));

    let had_a_stored_list = changed.clone().filter(|&id| !unadopted.contains_key(id));
    let (mut old_lists, old_loads) =
        before.fetch(client, had_a_stored_list.chain(removed).collect())?;
    for (id, offered) in unadopted {
        let consumers = offered.iter().map(|name| one_line(name)).collect();
        old_lists.insert(id.clone(), Assignment { consumers, addresses: Vec::new() });
    }
    let (new_lists, new_loads) = after.fetch(client, changed.chain(added).collect())?;

    let (old_loads, new_loads) = (old_loads.as_ref(), new_loads.as_ref());
    Ok(lists_table(&changes, &old_lists, &new_lists, display)
        + &loads_table(&changes, old_loads, new_loads, display)
        + &cross_zone_line(old_loads, new_loads))
}

/// Returns the table of the settings, and of the fields of members, that have changed.
pub fn amendments_table(amendments: &Amendments, display: &DisplayOptions) -> String {
    let row = |Amendment { member, field, shift }| {
        let owner = member.map_or("setting".to_owned(), |(role, id)| format!("{role} {id}"));
        [format!("~ {owner}"), String::from(field)].into_iter().chain(shift.in_words()).collect()
    };
    let rows = amendments.iter().take(display.rows()).map(row).collect();
    coloured_table(&["  OF", "FIELD", "BEFORE", "AFTER"], rows, amendments.iter().count())
}

fn lists_table(
    changes: &Changes,
    before: &Lists,
    after: &Lists,
    display: &DisplayOptions,
) -> String {
    let (mut rows, mut total) = (Vec::new(), 0);
    for (sign, ids) in [
        ('+', &changes.producers_added),
        ('~', &changes.producers_changed),
        ('-', &changes.producers_removed),
    ] {
        total += ids.len();
        let shown = ids.iter().take(display.rows());
        rows.extend(shown.map(|id| list_row(sign, id, before.get(id), after.get(id))));
    }
    coloured_table(&["  PRODUCER", "BEFORE", "AFTER"], rows, total)
}

fn list_row(
    sign: char,
    id: &Id,
    old: Option<&Assignment>,
    new: Option<&Assignment>,
) -> Vec<String> {
    // If the consumers are the same, then it is an address that differs.
    let by_address = old.zip(new).is_some_and(|(old, new)| old.consumers == new.consumers);
    let cell = |list: Option<&Assignment>| match list {
        Some(list) if by_address => list.addresses.join(","),
        Some(list) => list.consumers.join(","),
        None => String::new(),
    };
    vec![format!("{sign} {id}"), cell(old), cell(new)]
}

fn loads_table(
    changes: &Changes,
    before: Option<&Report>,
    after: Option<&Report>,
    display: &DisplayOptions,
) -> String {
    let ids: BTreeSet<_> =
        before.into_iter().chain(after).flat_map(|report| report.consumers.keys()).collect();
    // The consumers that were added, removed or edited come before those whose load merely moved.
    let (mut rows, mut load_only) = (Vec::new(), Vec::new());
    for id in ids {
        let [old, new] = [before, after].map(|report| report?.consumers.get(id));
        let row = |sign| load_row(sign, id, old, new);
        match (old, new) {
            (None, _) => rows.push(row('+')),
            (_, None) => rows.push(row('-')),
            _ if changes.consumers_changed.binary_search(id).is_ok() => rows.push(row('~')),
            (Some(old), Some(new)) => {
                if old.carries() != new.carries() || old.leads() != new.leads() {
                    load_only.push(row(' '));
                }
            }
        }
    }
    rows.append(&mut load_only);
    let total = rows.len();
    rows.truncate(display.rows());
    coloured_table(&["  CONSUMER", "LOAD", "SHARE", "PRIMARIES"], rows, total)
}

fn load_row(
    sign: char,
    id: &Id,
    old: Option<&ConsumerReport>,
    new: Option<&ConsumerReport>,
) -> Vec<String> {
    let old_and_new = |count: fn(&ConsumerReport) -> f64| {
        format!("{} -> {}", old.map_or(0.0, count), new.map_or(0.0, count))
    };
    vec![
        format!("{sign} {id}"),
        old_and_new(ConsumerReport::carries),
        new.map_or(0.0, |report| report.share).to_string(),
        old_and_new(ConsumerReport::leads),
    ]
}

fn cross_zone_line(before: Option<&Report>, after: Option<&Report>) -> String {
    match [before, after].map(|report| report?.cross_zone) {
        [Some(before), Some(after)] => format!("Primaries in another zone: {before} -> {after}.\n"),
        [None, Some(after)] => format!("Primaries in another zone: {after}.\n"),
        [_, None] => String::new(),
    }
}

/// Colours each row by the sign that it starts with, and says how many of `total` are not shown.
fn coloured_table(header: &[&str], rows: Vec<Vec<String>>, total: usize) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let footer = match total - rows.len() {
        0 => String::new(),
        hidden => format!("  and {hidden} more; --all shows them\n"),
    };
    let paint = |line: &str| {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            Some('~') => YELLOW,
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    table(header, rows.into_iter()).lines().map(paint).collect::<String>() + &footer + "\n"
}
