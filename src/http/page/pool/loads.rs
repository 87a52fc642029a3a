//! The parts of a pool's page that show each consumer's load and primaries against its shares.

use maud::{Markup, html};

use super::zones::zone_key;
use crate::http::page::shared::pager::{LONG_PAGE, SHORT_PAGE};
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{rounded, table};
use crate::plan::{ConsumerReport, Measure, Report, Unit};
use crate::pool::{Id, Zone, natural_key};

type Row<'a> = (&'a Id, &'a ConsumerReport);

/// Puts the consumer that is furthest from its share first. Of two that are equally far, the one
/// above its share comes first.
fn sort_by_deviation(rows: &mut [Row], measure: Measure) {
    rows.sort_by_cached_key(|(_, row)| {
        let (amount, share) = row.amount_and_share(measure);
        std::cmp::Reverse((((amount - share).abs() * 1000.0).round() as i64, amount > share))
    });
}

fn sort_by_amount(rows: &mut [Row], measure: Measure) {
    let amount = |(_, row): &Row| row.amount_and_share(measure).0;
    rows.sort_by(|a, b| amount(b).total_cmp(&amount(a)));
}

pub struct Loads<'a> {
    view: &'a PoolView,
    report: &'a Report,
    /// The consumers, sorted by zone and then by name.
    rows: Vec<Row<'a>>,
    /// For each [`Measure`], the amount that a bar's whole width stands for.
    scales: [f64; 2],
}

impl<'a> Loads<'a> {
    pub fn new(view: &'a PoolView, report: &'a Report) -> Self {
        let mut rows: Vec<_> = report.consumers.iter().collect();
        rows.sort_by_cached_key(|&(id, row)| {
            (zone_key(row.zone.as_ref()), natural_key(id.as_str()))
        });
        let scales = [Measure::Load, Measure::Primaries].map(|measure| {
            let widths = rows.iter().map(|(_, row)| row.amount_and_share(measure));
            1.1 * widths.map(|(amount, share)| amount.max(share)).fold(1.0, f64::max)
        });
        Self { view, report, rows, scales }
    }

    pub fn busiest(&self) -> Markup {
        let unit = self.report.unit();
        let most = |measure, what| {
            let (id, row) = self.report.busiest(measure)?;
            let (amount, share) = row.amount_and_share(measure);
            Some(
                html! { (self.view.links().consumer(id)) (what) (rounded(amount)) " for a share of " (rounded(share)) },
            )
        };
        html! {
            @if let (Some(load), Some(primaries)) = (most(Measure::Load, " carries "), most(Measure::Primaries, " leads ")) {
                p { strong { "Busiest" } ", " (unit) ": " (load) ", and " (primaries) "." }
            }
        }
    }

    /// Returns the title of a measure's column, such as `Load / share, in lists`.
    fn title(&self, measure: Measure) -> String {
        format!(
            "{} / share, {}",
            if measure == Measure::Load { "Load" } else { "Primaries" },
            self.report.unit()
        )
    }

    pub fn furthest_from_share(&self) -> Markup {
        const SHOWN: usize = 3;
        let top = |measure: Measure| {
            let mut rows = self.rows.clone();
            sort_by_deviation(&mut rows, measure);
            let rows = html! {
                @for &(id, row) in rows.iter().take(SHOWN) {
                    tr { td { (self.name((id, row), true)) } td { (self.bar(measure, (id, row))) } }
                }
            };
            table("loads", &["Consumer", &self.title(measure)], rows)
        };
        html! {
            h2 { "Furthest from their share" " " small { a href="#consumers" { "all consumers" } } }
            div.pair { (top(Measure::Load)) (top(Measure::Primaries)) }
            p.quiet {
                @match self.report.unit() {
                    Unit::Lists => "Load counts the lists that hold a consumer, and primaries those that start with it. ",
                    Unit::Weight => "Load adds up the weights of the producers whose lists hold a consumer, and primaries of those whose lists start with it. ",
                }
                "Its share, the tick on the bar, is what is fair for its weight. "
                span.key.even { "Blue" } " is as close to it as need be, " span.key.over { "red" } " too far above, and "
                span.key.under { "amber" } " too far below."
            }
        }
    }

    pub fn all(&self) -> Markup {
        let (request, mut rows) = (&self.view.request, self.rows.clone());
        let (zone, order) =
            (request.parameter("zone"), request.parameter("sort").unwrap_or_default());
        rows.retain(|(_, row)| zone.is_none() || row.zone.as_ref().map(Zone::as_str) == zone);
        let mut is_by_zone = false;
        match order {
            "name" => rows.sort_by_cached_key(|(id, _)| natural_key(id.as_str())),
            "load" => sort_by_amount(&mut rows, Measure::Load),
            "primaries" => sort_by_amount(&mut rows, Measure::Primaries),
            "load-off" => sort_by_deviation(&mut rows, Measure::Load),
            "primaries-off" => sort_by_deviation(&mut rows, Measure::Primaries),
            _ => is_by_zone = true,
        }
        let mut zones: Vec<_> = self.rows.iter().flat_map(|(_, row)| &row.zone).collect();
        zones.dedup();
        let choice = |name, value: &str, label: &str| {
            let link = request.link_with(&[(name, value), ("page", "")]);
            let is_chosen = request.parameter(name).unwrap_or_default() == value;
            html! { a.name href={ (link) "#consumers" } aria-current=[is_chosen.then_some("true")] { bdi { (label) } } }
        };
        let show = |rows: &[Row]| {
            html! {
                @for rows in rows.chunk_by(|a, b| !is_by_zone || a.1.zone == b.1.zone) {
                    @if is_by_zone && !zones.is_empty() { (self.zone_heading(&rows[0].1.zone)) }
                    (table("loads", &["Consumer", &self.title(Measure::Load), &self.title(Measure::Primaries)], html! {
                        @for &(id, row) in rows {
                            tr {
                                td { (self.name((id, row), !is_by_zone)) }
                                td { (self.bar(Measure::Load, (id, row))) }
                                td { (self.bar(Measure::Primaries, (id, row))) }
                            }
                        }
                    }))
                }
            }
        };
        html! {
            h2 #consumers { "Consumers" }
            nav.pager {
                span.quiet { "Sort by" }
                @if zones.is_empty() { (choice("sort", "", "name")) }
                @else { (choice("sort", "", "zone")) (choice("sort", "name", "name")) }
                (choice("sort", "load", "load"))
                (choice("sort", "primaries", "primaries"))
                (choice("sort", "load-off", "load off its share"))
                (choice("sort", "primaries-off", "primaries off their share"))
            }
            @if !zones.is_empty() {
                (request.paged("zones", SHORT_PAGE, &zones, |zones| html! {
                    nav.pager {
                        span.quiet { "Zone" }
                        (choice("zone", "", "all"))
                        @for zone in zones { (choice("zone", zone.as_str(), zone.as_str())) }
                    }
                }))
            }
            @if rows.is_empty() { p { "No consumer is in this zone." } }
            (request.paged("page", LONG_PAGE, &rows, show))
        }
    }

    fn zone_heading(&self, zone: &Option<Zone>) -> Markup {
        let members = self.rows.iter().filter(|(_, row)| row.zone == *zone);
        let (load, share) = members
            .fold((0.0, 0.0), |(load, share), (_, row)| (load + row.carries(), share + row.share));
        html! {
            h3 {
                @match zone { Some(zone) => { "Zone " bdi { (zone) } }, None => "No zone" }
                " " small { "load " (rounded(load)) " / " (rounded(share)) " in all, " (self.report.unit()) }
            }
        }
    }

    fn name(&self, (id, row): Row, with_zone: bool) -> Markup {
        html! {
            (self.view.links().consumer(id))
            @if let Some(zone) = row.zone.as_ref().filter(|_| with_zone) { " " small.name { bdi { (zone) } } }
            @if row.drained { " " small { "drained" } }
            @else if row.weight.thousandths() == 0 { " " small { "weight 0" } }
            @else if !row.weight.is_default() { " " small { "×" (row.weight) } }
            @if row.leaving { " " small { "leaving" } }
            @if row.down { " " small { "down" } }
        }
    }

    fn bar(&self, measure: Measure, (id, row): Row) -> Markup {
        let (amount, share) = row.amount_and_share(measure);
        let percent = |value: f64| format!("{:.1}%", 100.0 * value / self.scales[measure as usize]);
        let snapshot = &self.view.snapshot;
        let judged =
            snapshot.consumer(id).ok().and_then(|it| snapshot.judgement().is_over(measure, it));
        // A consumer that a rollout is still emptying has no share to be judged by.
        let is_over = judged.or((share == 0.0 && amount > 0.0).then_some(true));
        html! {
            div.gauge.over[is_over == Some(true)].under[is_over == Some(false)] {
                div.track { i style={ "width:" (percent(amount)) } {} b style={ "left:" (percent(share)) } {} }
                span { (rounded(amount)) small { " / " (rounded(share)) } }
            }
        }
    }
}
