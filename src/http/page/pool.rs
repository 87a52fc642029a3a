//! One pool: each consumer's load against its share, and a search for a producer.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use super::layout::{Links, bar, facts, page, tenths};
use crate::http::AppRef;
use crate::http::parameters::{Search, VERSION};
use crate::http::path::InPool;
use crate::http::problem::Problem;
use crate::http::query::query;
use crate::plan::{ConsumerReport, Plan, Report};
use crate::pool::{Id, folded};
use crate::service::{At, Found, Freshness, Snapshot};

const MATCHES: usize = 20;

query! {
    pub struct PoolQuery { version: At = VERSION, producer: Search = "What to search for.", page: i64 = "Which page." }
}

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, ()): InPool,
    query: PoolQuery,
) -> Result<Response, Problem> {
    let at = query.version.unwrap_or_default();
    let Found { snapshot, stale } = app.service.find(&pool, at, Freshness::Held).await?;
    let render = move || {
        let links = Links { pool: &pool, at };
        let content = html! {
            h1 { (pool) " " small { "version " (snapshot.version()) " · " a href=(links.history()) { "history" } } }
            @if at != At::Latest {
                p.quiet { "This page is pinned to a version. " a href=(Links { at: At::Latest, ..links }.pool()) { "Go to the current one." } }
            }
            @match (snapshot.plan(), snapshot.report()) {
                (Ok(plan), Ok(report)) => {
                    (summary(plan, report))
                    (search(links, &snapshot, plan, query.producer.as_ref()))
                    (loads(links, report, query.page))
                }
                _ => p { "The pool was retired in this version." },
            }
        };
        Ok(page(&pool, links.trail(None), stale, content))
    };
    Ok(app.service.compute(render).await?)
}

fn is_off_share(row: &ConsumerReport) -> bool {
    (f64::from(row.load) - row.share).abs() >= 1.0
}

fn summary(plan: &Plan, report: &Report) -> Markup {
    let settings = plan.document().settings;
    let uneven = report.consumers.values().filter(|row| is_off_share(row)).count();
    html! {
        (facts(&[
            ("Producers", &plan.roster().len()),
            ("Consumers", &report.consumers.len()),
            ("Off their share", &uneven),
            ("Pile-up", &report.pileup),
            ("Fanout", &settings.fanout),
            ("Strategy", &settings.strategy),
            ("Rebalance", &settings.rebalance),
        ]))
        @for warning in &report.warnings { p.warning { (warning.detail) } }
    }
}

fn search(links: Links, snapshot: &Snapshot, plan: &Plan, typed: Option<&Search>) -> Markup {
    let typed = typed.filter(|Search(text)| !text.is_empty());
    html! {
        form role="search" {
            @if let At::Pinned(version) = links.at { input type="hidden" name="version" value=(version); }
            input type="search" name="producer" aria-label="Producer or consumer" placeholder="Find a producer or consumer"
                value=[typed.map(|Search(text)| text)];
            button { "Find" }
        }
        @if let Some(typed) = typed { (matches(links, snapshot, plan, typed)) }
    }
}

fn matches(links: Links, snapshot: &Snapshot, plan: &Plan, typed: &Search) -> Markup {
    let wanted = folded(&typed.0);
    let resembles = |id: &&Id| folded(id.as_str()).contains(wanted.as_str());
    let exact = typed.as_id();
    let similar = plan.roster().iter().filter(resembles).filter(|&id| Some(id) != exact.as_ref());
    let producers =
        exact.iter().chain(similar).filter_map(|id| Some((id, snapshot.assignment(id).ok()?)));
    let producers: Vec<_> = producers.take(MATCHES).collect();
    let consumers: Vec<_> = plan
        .document()
        .consumers
        .iter()
        .map(|(id, _)| id)
        .filter(resembles)
        .take(MATCHES)
        .collect();
    html! {
        @if !producers.is_empty() {
            h2 { "Producers" @if producers.len() == MATCHES { " " small { "the first " (MATCHES) " that match" } } }
            table {
                tr { th { "Producer" } th { "Consumers, primary first" } }
                @for (id, assignment) in &producers {
                    tr {
                        td { (id) @if !snapshot.is_in_roster(id) { " " small { "not in the roster" } } }
                        td { (links.list(assignment, None)) }
                    }
                }
            }
        }
        @if !consumers.is_empty() {
            h2 { "Matching consumers" }
            ul.names { @for id in &consumers { li { (links.consumer(id)) } } }
        }
        @if producers.is_empty() && consumers.is_empty() { p { "Nothing matches " q { (typed.0) } "." } }
    }
}

#[derive(Default)]
struct ZoneTotals {
    load: u32,
    share: f64,
}

fn loads(links: Links, report: &Report, page: Option<i64>) -> Markup {
    let mut rows: Vec<_> = report.consumers.iter().collect();
    // Those off their share come first, where they are seen even among thousands.
    rows.sort_by_cached_key(|&(id, row)| (&row.zone, !is_off_share(row), id.natural_key()));
    let mut zones = BTreeMap::<_, ZoneTotals>::new();
    for (_, row) in &rows {
        let zone = zones.entry(&row.zone).or_default();
        zone.load += row.load;
        zone.share += row.share;
    }
    let scale = |widest: fn(&ConsumerReport) -> f64| {
        1.1 * report.consumers.values().map(widest).fold(0.0, f64::max)
    };
    let load_scale = scale(|row| row.share.max(row.load.into()));
    let primary_scale = scale(|row| row.primary_share.max(row.primaries.into()));
    let (rows, pager) = links.paged(&rows, page);
    html! {
        @for rows in rows.chunk_by(|a, b| a.1.zone == b.1.zone) {
            @let (zone, totals) = (&rows[0].1.zone, &zones[&rows[0].1.zone]);
            h2 {
                @match zone {
                    Some(zone) => { "Zone " bdi { (zone) } }
                    None if zones.len() > 1 => "No zone",
                    None => "Consumers",
                }
                " " small { "load " (totals.load) " / " (tenths(totals.share)) " in all" }
            }
            table.loads {
                tr { th { "Consumer" } th { "Load / share" } th { "Primaries / share" } }
                @for (id, row) in rows {
                    tr {
                        td {
                            (links.consumer(id))
                            @if row.weight.thousandths() == 0 { " " small { "drained" } }
                            @else if !row.weight.is_default() { " " small { "×" (row.weight) } }
                        }
                        td { (bar(row.load, row.share, load_scale)) }
                        td { (bar(row.primaries, row.primary_share, primary_scale)) }
                    }
                }
            }
        }
        (pager)
    }
}
