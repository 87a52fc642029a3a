//! The chart of a pool's recent past. Its shapes are placed in percent of its width, so that it fits
//! any screen while its text keeps its size.

use std::ops::Range;

use maud::{Markup, html};

use crate::http::extract::path::encoded;
use crate::http::page::shared::links::Links;
use crate::http::page::shared::view::PoolView;
use crate::http::page::shared::widgets::{rounded, utc};
use crate::plan::Millis;
use crate::pool::{OutState, counted};
use crate::service::{At, Mark, MarkKind, Peak, Trend};
use crate::store::rfc_3339;

const HOUR: Millis = 3_600_000;
/// Each choice has its value of the parameter `past`, its label and its length.
const PASTS: [(&str, &str, Millis); 4] = [
    ("1h", "hour", HOUR),
    ("", "day", 24 * HOUR),
    ("7d", "week", 7 * 24 * HOUR),
    ("30d", "month", 30 * 24 * HOUR),
];
/// A consumer that flaps for a month must not make the page grow without end.
const MOST_MARKS: usize = 200;
const MARKS_LISTED: usize = 6;

/// Returns how far back the page is asked to look.
pub fn past(view: &PoolView) -> Millis {
    let asked = view.request.parameter("past").unwrap_or_default();
    PASTS.iter().find(|(value, ..)| *value == asked).map_or(24 * HOUR, |&(.., length)| length)
}

/// There is no `trend` while the history is still being read.
pub fn section(view: &PoolView, trend: Option<&Trend>) -> Markup {
    html! {
        h2 #past {
            "Recent past"
            @for (value, label, length) in PASTS {
                " " small {
                    a href={ (view.request.link_with(&[("past", value)])) "#past" }
                        aria-current=[(length == past(view)).then_some("true")] { (label) }
                }
            }
        }
        @match trend {
            Some(trend) if trend.columns.is_empty() && trend.marks.is_empty() => p.quiet { "Nothing changed in this time." },
            Some(trend) => (Chart { links: view.links(), trend }.show()),
            None => p.quiet { "The history is still being read. Load the page again." },
        }
    }
}

struct Chart<'a> {
    links: Links<'a>,
    trend: &'a Trend,
}

impl Chart<'_> {
    fn show(&self) -> Markup {
        let Trend { time, marks, lacks_peaks, .. } = self.trend;
        html! {
            figure.chart {
                (self.peaks())
                (self.lists_changed())
                @for lane in ["Rollouts", "Drains", "Outages"] { (self.lane(lane)) }
                div.axis { span { (shown(time.start)) } span { (shown(time.start.midpoint(time.end))) } span { "now" } }
            }
            @if *lacks_peaks { p.quiet { "The busiest consumer is not known yet for all of this time. Load the page again." } }
            @for mark in marks.iter().take(MARKS_LISTED) { p.entry { (self.listed(mark)) } }
            @if marks.len() > MARKS_LISTED {
                p.entry { a href=(self.history(time.clone())) { "The history has " (marks.len() - MARKS_LISTED) " earlier ones" } }
            }
        }
    }

    fn peaks(&self) -> Markup {
        let peaks = &self.trend.peaks;
        let highest =
            peaks.iter().map(|(.., peak)| peak).max_by(|a, b| a.percent().total_cmp(&b.percent()));
        let Some(highest) = highest else { return html! {} };
        // The plot shows only what is above the share, and a few percent must not look alarming.
        let most_over = (highest.percent() - 100.0).max(25.0);
        html! {
            figcaption {
                "Busiest consumer over its share. The highest was " span.name { (highest.consumer) } ", at " (peak_in_words(highest)) "."
            }
            svg.plot {
                @for (time, version, peak) in peaks {
                    @let title = format!("Version {version}: {} at {}", peak.consumer, peak_in_words(peak));
                    (self.bar("peak", time, (peak.percent() - 100.0) / most_over, self.links.at(At::Pinned(*version)).pool(), title))
                }
                text x="4" y="12" { (format!("{:.0}%", 100.0 + most_over)) }
                text x="4" y="100%" dy="-4" { "100%" }
            }
        }
    }

    fn lists_changed(&self) -> Markup {
        let Trend { columns, column_width, .. } = self.trend;
        let counts = || columns.iter().map(|column| column.lists_changed);
        let (most, all) = (counts().max().unwrap_or(0), counts().sum::<usize>());
        let width = jiff::SignedDuration::from_millis(*column_width);
        html! {
            figcaption { "Lists changed: " (all) " in all. A column is " (format!("{width:#}")) "." }
            svg.plot {
                @for column in columns {
                    @let time = column.start..column.start + column_width;
                    @let title = format!("{}: {} changed, in {}", shown(time.start), counted(column.lists_changed, "list"), counted(column.generations, "version"));
                    (self.bar("lists", &time, column.lists_changed as f64 / most.max(1) as f64, self.history(time.clone()), title))
                }
                text x="4" y="12" { (counted(most, "list")) }
            }
        }
    }

    fn lane(&self, name: &str) -> Markup {
        let marks = self.trend.marks.iter().filter(|mark| lane_of(mark) == name);
        let marks = Vec::from_iter(marks.take(MOST_MARKS));
        html! {
            @if !marks.is_empty() {
                figcaption { (name) }
                svg.lane {
                    @for mark in marks {
                        @let time = mark.began..mark.ended.unwrap_or(self.trend.time.end);
                        @let title = format!("{}: {}", time_of(mark), mark.cause);
                        (self.bar(&name.to_lowercase(), &time, 1.0, self.links.generation(mark.cause.version), title))
                    }
                }
            }
        }
    }

    fn listed(&self, mark: &Mark) -> Markup {
        html! {
            span class={ "key " (lane_of(mark).to_lowercase()) } { (time_of(mark)) } " "
            @match mark.kind {
                MarkKind::Rollout => "Rollout for ",
                MarkKind::Out(state) => { (self.links.some_consumers(&mark.consumers)) " " (state) ", from " },
            }
            (self.links.cause(&mark.cause))
            @for cause in &mark.later_causes { "; and " (self.links.cause(cause)) }
        }
    }

    /// Draws a bar that links somewhere. It stays large enough to see, however brief or low it is.
    fn bar(
        &self,
        class: &str,
        time: &Range<Millis>,
        height: f64,
        link: String,
        title: String,
    ) -> Markup {
        const NARROWEST: f64 = 0.6;
        const LOWEST: f64 = 4.0;
        let Range { start, end } = self.trend.time;
        let x =
            |time: Millis| 100.0 * (time.clamp(start, end) - start) as f64 / (end - start) as f64;
        let width = (x(time.end) - x(time.start)).max(NARROWEST);
        let (left, height) =
            (x(time.start).min(100.0 - width), (100.0 * height).clamp(LOWEST, 100.0));
        let percent = |value: f64| format!("{value:.2}%");
        html! {
            // The list below the chart and the history have the same links, for a keyboard.
            a href=(link) tabindex="-1" {
                title { (title) }
                rect class=(class) x=(percent(left)) y=(percent(100.0 - height)) width=(percent(width)) height=(percent(height)) {}
            }
        }
    }

    fn history(&self, time: Range<Millis>) -> String {
        let [since, until] = [time.start, time.end - 1].map(|time| encoded(&shown(time)));
        self.links.history(format_args!("since={since}&until={until}"))
    }
}

fn lane_of(mark: &Mark) -> &'static str {
    match mark.kind {
        MarkKind::Rollout => "Rollouts",
        MarkKind::Out(OutState::Down) => "Outages",
        MarkKind::Out(_) => "Drains",
    }
}

fn peak_in_words(peak @ Peak { load, share, unit, .. }: &Peak) -> String {
    format!(
        "{:.0}%: a load of {} for a share of {}, {unit}",
        peak.percent(),
        rounded(*load),
        rounded(*share)
    )
}

fn shown(time: Millis) -> String {
    utc(&rfc_3339(time))
}

/// Returns words such as `2026-01-31 14:00:00 UTC, for 1h 5m`.
fn time_of(mark: &Mark) -> String {
    match mark.ended {
        Some(ended) => {
            let length = jiff::SignedDuration::from_secs(((ended - mark.began) / 1000).max(1));
            format!("{}, for {length:#}", shown(mark.began))
        }
        None => format!("Since {}", shown(mark.began)),
    }
}
