//! The page of one consumer tells whether it is safe to switch off, where its producers would fail
//! over to, and who they are.

use axum::extract::State;
use axum::response::Response;
use hashbrown::HashMap;
use maud::{Markup, html};

use super::shared::pager::{LONG_PAGE, SHORT_PAGE};
use super::shared::request::PageRequest;
use super::shared::view::PoolView;
use super::shared::widgets::{
    facts, in_natural_order, labels, rounded, sentence, table, taken_out, utc, witnesses,
};
use crate::http::app::AppRef;
use crate::http::extract::path::{InPool, encoded};
use crate::http::respond::problem::Problem;
use crate::plan::{Assignment, ConsumerReport, Failover, Heir, Measure, Plan, Position, Unit};
use crate::pool::{Consumer, Id, counted};
use crate::service::{At, Error, FleetView, Holders, Question, Snapshot};

pub async fn show(
    State(app): State<AppRef>,
    InPool(pool, id): InPool<Id>,
    request: PageRequest,
) -> Result<Response, Problem> {
    let view = PoolView::open(app, request, &pool).await?;
    let fleet = view.fleet_view(app, Question::Holders(&id)).await;
    let out = match &fleet {
        Some(fleet) => app.inspector.out(fleet).await,
        None => app.inspector.timelines.out(&view.snapshot, Vec::new()).await,
    };
    let out = out.unwrap_or_default();
    app.render(view.snapshot.cost(), move |_| {
        let (links, position) = (view.links(), view.snapshot.consumer(&id));
        let live = fleet.as_deref().map(|fleet| (fleet, Holders::of(fleet, &id)));
        if fleet.is_none() && view.at == At::Latest && !view.held.stale {
            position.clone()?;
        }
        let down = fleet.iter().flat_map(|fleet| fleet.down_consumers()).find(|it| it.consumer == id);
        let history = links.history(format_args!("consumer={}", encoded(id.as_str())));
        let content = html! {
            @if let Some(down) = down {
                section.verdict { strong { (sentence(&down.in_words(utc))) } (witnesses(&down)) }
            }
            @if let Some((fleet, holders)) = &live { (safety_verdict(&fleet.plan, &id, holders)) }
            @else if view.at == At::Latest { p.warning { "Whether it is safe to switch off cannot be told now." } }
            @if let Some(group) = out.iter().find(|group| group.consumers.contains(&id)) {
                p.warning { "It is " (taken_out(links, group)) }
            }
            nav.pager { a href=(history) { "Its changes" } }
            @match position {
                Ok(position) => (description(&view, position)?),
                Err(_) => p { "This version of the pool does not have it." },
            }
            @if let Some((fleet, holders)) = &live {
                (running_failover(&view, fleet, &id, holders)?)
                (all_holders(&view, fleet, &id, holders))
            } @else if let Ok(position) = position {
                @let plan = view.snapshot.plan()?;
                (failover(&view, &view.snapshot, &view.snapshot.failover(&id)?, &HashMap::new())?)
                @let producers = in_natural_order(view.snapshot.holders(position)?.map(|(producer, _)| producer));
                @if !producers.is_empty() { h2 { "Producers" } (lists(&view, plan, &producers, |_| html! {})) }
            }
        };
        Ok(view.page(Some(&id), content))
    })
    .await
}

fn safety_verdict(plan: &Plan, id: &Id, holders: &Holders) -> Markup {
    let Holders { idle: is_idle, holders, drained_until, advice, .. } = holders;
    let is_in_service = plan.document().consumer(id).is_some_and(Consumer::is_in_service);
    html! {
        section.verdict.healthy[*is_idle && !is_in_service].plain[is_in_service] {
            @if *is_idle && is_in_service {
                strong { "Nobody holds it," } " but new lists may name it."
            } @else if *is_idle {
                strong { "It is safe to switch off." } " " (sentence(Holders::IDLE_MEANS))
            } @else {
                strong { "It is not safe to switch off." }
                @if !holders.is_empty() { " " (counted(holders.len(), "producer")) " may be using it." }
            }
            @for advice in advice { " " (sentence(advice)) }
        }
        @if let Some(time) = drained_until {
            p.warning { "It is drained, and still will be if it comes back before " (utc(time)) "." }
        }
    }
}

fn description(view: &PoolView, position: Position) -> Result<Markup, Error> {
    let plan = view.snapshot.plan()?;
    let row = &view.snapshot.report()?.consumers[plan.consumer_id(position)];
    let [load, primaries] = Measure::BOTH.map(|measure| {
        let (amount, share) = row.amount_and_share(measure);
        format!("{} / {}", rounded(amount), rounded(share))
    });
    Ok(html! {
        (facts(&[
            ("Address", &plan.address(position)),
            ("Zone", &row.zone.as_ref().map_or("none", |zone| zone.as_str())),
            ("Weight", &row.weight),
            (&format!("Load / share, {}", row.unit()), &load),
            (&format!("Primaries / share, {}", row.unit()), &primaries),
        ]))
        @if row.unit() == Unit::Weight {
            p.quiet { "It is in " (counted(row.load as usize, "list")) ", and first in " (row.primaries) "." }
        }
        @if !row.labels.is_empty() { p { "Labels:" (labels(&row.labels)) } }
    })
}

/// Each heir starts with its primaries in the `snapshot`, and any `extra_primaries`.
fn failover(
    view: &PoolView,
    snapshot: &Snapshot,
    failover: &Failover,
    extra_primaries: &HashMap<&Id, f64>,
) -> Result<Markup, Error> {
    let (settings, report) = (snapshot.plan()?.document().settings, snapshot.report()?);
    let (unit, heirs) = (failover.unit(), failover.heirs());
    let show = |heirs: &[Heir]| {
        let rows = html! {
            @for &Heir { consumer, producers, takes_over, out } in heirs {
                @let leads_now = report.consumers.get(consumer).map_or(0.0, ConsumerReport::leads);
                @let leads_before = leads_now + extra_primaries.get(consumer).unwrap_or(&0.0);
                tr {
                    td { (view.links().consumer(consumer)) @if let Some(state) = out { " " mark { (state) } } }
                    td { (rounded(takes_over)) @if unit == Unit::Weight { " " small { "from " (counted(producers, "list")) } } }
                    td { (rounded(leads_before)) }
                    td { (rounded(leads_before + takes_over)) }
                }
            }
        };
        table(
            "",
            &["Second choice", &format!("Takes over, {unit}"), "Primaries before", "After"],
            rows,
        )
    };
    Ok(html! {
        h2 { "If it dies" }
        @if settings.answers_any_id() {
            p.warning { "It may be the primary of any number of producers outside the roster. Those fail over too, and are not counted here." }
        }
        @if !heirs.is_empty() {
            (view.request.paged("heirs", SHORT_PAGE, &heirs, show))
        } @else if settings.fanout == 1 {
            p { "With a fanout of 1, its producers have nowhere to go." }
        } @else {
            p { "No list is known to start with it." }
        }
    })
}

/// Shows the failover of what producers run. It says where that rests on other lists than the pool
/// has now, or cannot know them.
fn running_failover(
    view: &PoolView,
    fleet: &FleetView,
    consumer: &Id,
    holders: &Holders,
) -> Result<Markup, Error> {
    let (running, extra_primaries) = (fleet.failover(consumer)?, fleet.extra_primaries());
    let differs = running != fleet.snapshot.failover(consumer).unwrap_or_default()
        || running.heirs().iter().any(|heir| extra_primaries.contains_key(heir.consumer));
    let is_unknown = |producer: &&Id| fleet.facts().last_confirmed(producer).is_none();
    let unknown = holders.holders.iter().filter(is_unknown).count();
    let is_out = fleet.plan.document().out_state(consumer).is_some();
    Ok(html! {
        (failover(view, &fleet.snapshot, &running, &extra_primaries)?)
        @if differs {
            p.quiet { "This goes by what producers run. Some have yet to take the lists that the pool's loads and primaries count." }
        }
        @if unknown > 0 && is_out {
            p.quiet { "No check-in tells what " (counted(unknown, "holder")) " may run, which could be an older list that starts with it." }
        }
    })
}

fn all_holders(view: &PoolView, fleet: &FleetView, consumer: &Id, holders: &Holders) -> Markup {
    let Holders { holders, silent, .. } = holders;
    let why = |producer: &Id| {
        let list =
            Assignment::of(&fleet.plan, producer).filter(|_| view.snapshot.is_in_roster(producer));
        let place =
            fleet.older_list(producer).and_then(|mut list| list.position(|id| id == consumer));
        let why = match (list, place) {
            (None, _) => "has left the roster",
            (_, Some(0)) => "still runs an older list, with it as primary",
            (Some(list), _) if list.consumers().any(|id| id == consumer) => return html! {},
            (_, Some(_)) => "still runs an older list with it",
            (_, None) => "has not confirmed a list without it",
        };
        html! { " " mark { (why) } }
    };
    html! {
        @if !holders.is_empty() {
            h2 { "Holders " small { (counted(holders.len(), "producer")) } }
            (lists(view, &fleet.plan, &in_natural_order(holders), why))
        }
        @if !silent.is_empty() {
            h2 { "Silent " small { "left the roster without confirming, and are taken to be gone" } }
            (view.request.paged_names("silent", &in_natural_order(silent), |id| view.links().producer(id)))
        }
    }
}

/// Shows some producers, each with a `remark` and the list that it has in the plan.
fn lists(
    view: &PoolView,
    plan: &Plan,
    producers: &[&Id],
    remark: impl Fn(&Id) -> Markup,
) -> Markup {
    let links = view.links();
    view.request.paged("page", LONG_PAGE, producers, |producers| {
        let rows = html! {
            @for id in producers {
                tr {
                    td { (links.producer(id)) (remark(id)) }
                    td { @if let Some(list) = Assignment::of(plan, id) { (links.list(&(&list).into())) } }
                }
            }
        };
        table("stacked", &["Producer", "Its list now, primary first"], rows)
    })
}
