//! A pool's recent past, summed up for a chart.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use tokio::time::{Instant, timeout_at};

use super::timelines::PATIENCE;
use super::{Peak, Timelines};
use crate::plan::{Millis, Moment, Tally};
use crate::pool::{Id, OutState};
use crate::service::{Cost, Error, Snapshot};
use crate::store::{Cause, Line, Timeline, Version};

/// A column is one of these many seconds wide, and begins at a multiple of that. So a later chart
/// looks at the same versions again.
const WIDTHS: [i64; 16] =
    [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1_200, 3_600, 7_200, 14_400, 43_200, 172_800];

pub struct Trend {
    pub time: Range<Millis>,
    pub column_width: Millis,
    /// Only the columns that have a generation are here, oldest first.
    pub columns: Vec<Column>,
    /// The busiest consumer of some versions, each with the time for which it stands.
    pub peaks: Vec<(Range<Millis>, Version, Peak)>,
    /// Some peaks are still being worked out.
    pub lacks_peaks: bool,
    /// The one that began last comes first.
    pub marks: Vec<Mark>,
}

pub struct Column {
    pub start: Millis,
    pub generations: usize,
    pub lists_changed: usize,
    /// The generation that changed the most lists, and the last one.
    samples: [Moment; 2],
}

/// A rollout, or a time for which some consumers were out.
pub struct Mark {
    pub kind: MarkKind,
    pub began: Millis,
    pub ended: Option<Millis>,
    pub cause: Cause,
    /// A rollout carries out these later writes too. Only the first few are here.
    pub later_causes: Vec<Cause>,
    pub consumers: Vec<Id>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MarkKind {
    Rollout,
    Out(OutState),
}

impl Timelines {
    /// Sums up a pool's past from `time.start`, or from its creation if that is later. Returns `None`
    /// if the history is still being read.
    pub async fn trend(
        &'static self,
        newest: &Snapshot,
        time: Range<Millis>,
    ) -> Result<Option<Trend>, Error> {
        let (pool, cost, deadline) =
            (newest.pool.clone(), newest.cost(), Instant::now() + PATIENCE);
        let Ok(found) = timeout_at(deadline, self.whole(&pool, None)).await else {
            return Ok(None);
        };
        let (_, timeline) = found?;
        // Each column costs up to two readings of the whole pool.
        let most_columns = if cost.is_large() { 24 } else { 96 };
        let cost_of_summing = Cost::of_ids(timeline.journal.lines().len() / 16);
        let sum_up =
            move |_: &_| Ok::<_, Error>(Trend::without_peaks(&timeline, time, most_columns));
        let (mut trend, samples) = self.pools.workers.run(cost_of_summing, sum_up).await?;

        let (samples, name) = (Arc::new(samples), pool.clone());
        let wanted = samples.clone();
        let work = tokio::spawn(async move { self.peaks.work_out(&name, cost, &wanted).await });
        // Whether it is late or has failed, the chart shows what is known, and says that some is not.
        drop(timeout_at(deadline, work).await);
        let ends = samples.iter().skip(1).map(|next| next.at).chain([trend.time.end]);
        for (&sample, end) in samples.iter().zip(ends) {
            let known = self.peaks.get(&pool, sample).await;
            trend.lacks_peaks |= known.is_none();
            trend.peaks.extend(known.flatten().map(|peak| (sample.at..end, sample.version, peak)));
        }
        Ok(Some(trend))
    }
}

impl Trend {
    /// Returns the trend together with the generations whose peaks it is to show, in order.
    fn without_peaks(
        timeline: &Timeline,
        time: Range<Millis>,
        most_columns: i64,
    ) -> (Self, Vec<Moment>) {
        let lines = timeline.journal.lines();
        let start = lines.first().map_or(time.start, |first| first.at.max(time.start));
        let end = lines.last().map_or(time.end, |last| last.at.max(time.end)).max(start + 1);
        let widths = WIDTHS.map(|seconds| 1000 * seconds);
        let fitting = widths.into_iter().find(|width| end - start <= width * most_columns);
        let width = fitting.unwrap_or((end - start) / most_columns);
        let column_of = |time: Millis| time - time.rem_euclid(width);
        let time = column_of(start)..column_of(end) + width;

        let (earlier, shown) = lines.split_at(lines.partition_point(|line| line.at < time.start));
        let by_column = shown.chunk_by(|a, b| column_of(a.at) == column_of(b.at));
        let columns = Vec::from_iter(by_column.filter_map(|lines| Column::of(lines, column_of)));
        let at_start = earlier.last().map(Line::moment);
        let mut samples =
            Vec::from_iter(at_start.into_iter().chain(columns.iter().flat_map(|it| it.samples)));
        samples.dedup();
        let marks = Mark::all_after(timeline, at_start.map_or(0, |moment| moment.version));
        (
            Self {
                time,
                column_width: width,
                columns,
                peaks: Vec::new(),
                lacks_peaks: false,
                marks,
            },
            samples,
        )
    }
}

impl Column {
    fn of(lines: &[Line], column_of: impl Fn(Millis) -> Millis) -> Option<Self> {
        let largest = lines.iter().rev().max_by_key(|line| line.changes.producers_changed)?;
        Some(Self {
            start: column_of(largest.at),
            generations: lines.len(),
            lists_changed: lines.iter().map(|line| line.changes.producers_changed).sum(),
            samples: [largest, lines.last()?].map(Line::moment),
        })
    }
}

impl Mark {
    /// Returns all that was under way in a version, or began later.
    fn all_after(timeline: &Timeline, first: Version) -> Vec<Self> {
        let Timeline { journal, rollouts, spells, coverage, .. } = timeline;
        let mark = |kind, began, ended: Option<Version>, cause, consumers| {
            let time = |version| journal.line(version).map(|line| line.at);
            let cause = journal.cause(cause)?.clone();
            Some(Self {
                kind,
                began: time(began)?,
                ended: ended.and_then(time),
                cause,
                later_causes: Vec::new(),
                consumers,
            })
        };
        let mut taken_out = BTreeMap::<_, Vec<Id>>::new();
        for spell in spells.between(first, coverage.last) {
            let together = taken_out.entry((spell.began, spell.ended, spell.state, spell.cause));
            together.or_default().push(spell.consumer.clone());
        }
        let taken_out =
            taken_out.into_iter().filter_map(|((began, ended, state, cause), consumers)| {
                mark(MarkKind::Out(state), began, ended, cause, consumers)
            });
        let rollouts =
            rollouts.all().iter().filter(|it| it.ended.is_none_or(|ended| ended > first));
        let rollouts = rollouts.filter_map(|rollout| {
            let later = rollout.writes.iter().skip(1).take(Tally::FEW);
            let later_causes = later.filter_map(|&write| journal.cause(write)).cloned().collect();
            let mark =
                mark(MarkKind::Rollout, rollout.began, rollout.ended, rollout.began, Vec::new())?;
            Some(Self { later_causes, ..mark })
        });
        let mut marks = Vec::from_iter(rollouts.chain(taken_out));
        marks.sort_by_key(|mark| mark.began);
        marks.reverse();
        marks
    }
}
