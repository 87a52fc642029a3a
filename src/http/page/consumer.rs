//! One consumer: its producers, and where its primaries go if it dies.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use axum::extract::State;
use axum::response::Response;
use maud::{Markup, html};

use super::layout::{Links, ROWS, facts, page, tenths};
use crate::http::AppRef;
use crate::http::parameters::VERSION;
use crate::http::path::InPool;
use crate::http::problem::Problem;
use crate::http::query::query;
use crate::plan::{Assignment, Plan, Report};
use crate::pool::Id;
use crate::service::{At, Found, Freshness};

query! {
    pub struct ConsumerQuery { version: At = VERSION, page: i64 = "Which page." }
}

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, id): InPool<Id>,
    query: ConsumerQuery,
) -> Result<Response, Problem> {
    let at = query.version.unwrap_or_default();
    let Found { snapshot, stale } = app.service.find(&pool, at, Freshness::Held).await?;
    let render = move || {
        let links = Links { pool: &pool, at };
        let (plan, report, position) =
            (snapshot.plan()?, snapshot.report()?, snapshot.consumer(&id)?);
        let row = &report.consumers[&id];
        let holders: Vec<_> = plan.holders(position).collect();
        let led = holders.iter().map(|&(_, list)| list).filter(|list| list[0] as usize == position);
        let (rows, pager) = links.paged(&holders, query.page);
        let content = html! {
            h1 { (id) " " small { "version " (snapshot.version()) } }
            (facts(&[
                ("Address", plan.address(position as u32)),
                ("Zone", &row.zone.as_ref().map_or("none", |zone| zone.as_str())),
                ("Weight", &row.weight),
                ("Load / share", &format!("{} / {}", row.load, tenths(row.share))),
                ("Primaries / share", &format!("{} / {}", row.primaries, tenths(row.primary_share))),
            ]))
            h2 { "If it dies" }
            (failover(links, plan, report, led))
            h2 { "Producers" }
            table {
                tr { th { "Producer" } th { "Consumers, primary first" } }
                @for &(producer, list) in rows {
                    @let assignment = Assignment { plan, producer: producer.as_str(), list: list.into() };
                    tr { td { (links.producer(producer)) } td { (links.list(&assignment, None)) } }
                }
            }
            (pager)
        };
        Ok(page(&id, links.trail(Some(&id)), stale, content))
    };
    Ok(app.service.compute(render).await?)
}

/// Who comes second in the lists that the consumer leads.
fn failover<'a>(
    links: Links,
    plan: &Plan,
    report: &Report,
    led: impl Iterator<Item = &'a [u32]>,
) -> Markup {
    let mut heirs = BTreeMap::<_, u32>::new();
    led.filter_map(|list| list.get(1))
        .for_each(|&second| *heirs.entry(plan.consumer_id(second)).or_default() += 1);
    let mut heirs: Vec<_> = heirs.into_iter().collect();
    heirs.sort_by_key(|&(_, count)| Reverse(count));
    html! {
        @if plan.document().settings.fanout == 1 {
            p { "With a fanout of 1, its producers have nowhere to go." }
        } @else if heirs.is_empty() {
            p { "It is nobody's primary, so no traffic moves." }
        } @else {
            table {
                tr { th { "Second choice" } th { "Takes over" } th { "Primaries before" } th { "After" } }
                @for &(heir, count) in heirs.iter().take(ROWS) {
                    @let before = report.consumers[heir].primaries;
                    tr { td { (links.consumer(heir)) } td { (count) } td { (before) } td { (before + count) } }
                }
            }
            @if heirs.len() > ROWS { p.quiet { "And " (heirs.len() - ROWS) " more, which take no more than these." } }
        }
    }
}
