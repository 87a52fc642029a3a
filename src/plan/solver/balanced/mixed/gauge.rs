//! How much of one measure each consumer has, against the band in which it may rest.

use std::cmp::Reverse;

use super::task::Task;
use crate::plan::model::{Active, Demand, Measure, PerActive, scramble};
use crate::plan::solver::balanced::Precision;
use crate::plan::solver::balanced::consumer_queue::{Rank, TieBreak};

/// One measure of every consumer, in thousandths of a weight.
pub struct Gauge {
    rows: PerActive<Row>,
    /// A producer above this weight is bulky: only lighter ones can be moved to make room.
    light: i64,
}

#[derive(Clone, Copy, Default)]
struct Row {
    share: i64,
    low: i64,
    high: i64,
    held: i64,
    bulky: i64,
    /// The consumer was below its band, and is being filled up to its share.
    is_refilling: bool,
}

/// How well a producer's weight goes to a consumer, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Within,
    IfLightOnesLeave,
    Overflows,
}

impl Gauge {
    /// What is held in other lists than the task's cannot make room, and so counts as bulky.
    fn new(task: Task, measure: Measure, light: i64, row: impl Fn(Active) -> Row) -> Self {
        let rows = task.model.topology.consumers().map(|consumer| {
            let held = task.model.elsewhere(measure, consumer);
            Row { held, bulky: held, ..row(consumer) }
        });
        Self { rows: rows.collect(), light }
    }

    /// Makes a gauge without bands, in which each consumer is to lead exactly its quota of lists.
    /// Every producer must have a weight of 1.
    pub fn exact(task: Task, quotas: PerActive<u32>) -> Self {
        Self::new(task, Measure::Primaries, Demand::UNIT, |consumer| {
            let share = i64::from(quotas[consumer]) * Demand::UNIT;
            Row { share, low: share, high: share, ..Row::default() }
        })
    }

    /// Makes a gauge of the loads. Every producer must have a weight of 1.
    pub fn between_floor_and_ceiling(task: Task) -> Self {
        Self::new(task, Measure::Load, Demand::UNIT, |consumer| {
            let share = task.model.shares.load[consumer];
            let [low, high] =
                [share.floor(), share.ceiling()].map(|lists| i64::from(lists) * Demand::UNIT);
            Row { share: share.thousandths(), low, high, ..Row::default() }
        })
    }

    pub fn around_shares(task: Task, measure: Measure, precision: Precision) -> Self {
        let demand @ Demand { median, heaviest, .. } = &task.mix.demand;
        let row = |consumer| {
            let share = task.mix.share(measure, consumer);
            let [below, mut above] = widths(task, measure, precision, share);
            if measure == Measure::Primaries {
                above = above.min(task.mix.targets[consumer].bound - share);
            }
            let extra = if let Precision::Absorbing(weight) = precision { weight } else { 0 };
            let widest = demand.allowed_drift(share).min(*heaviest);
            let [below, above] =
                [below, above].map(|width| (width.max(median / 2) + extra).min(widest));
            Row { share, low: share - below, high: share + above, ..Row::default() }
        };
        Self::new(task, measure, *median, row)
    }

    /// Counts a producer's weight. A negative one takes it away, and a vacancy counts for nobody.
    pub fn add(&mut self, consumer: Active, weight: i64) {
        let Some(row) = self.rows.get_mut(consumer) else { return };
        row.held += weight;
        row.bulky += if weight.abs() > self.light { weight } else { 0 };
        row.is_refilling &= row.held < row.share;
    }

    pub fn held(&self, consumer: Active) -> i64 {
        self.rows[consumer].held
    }

    /// Returns a consumer's share minus what it has.
    pub fn gap(&self, consumer: Active) -> i64 {
        self.rows[consumer].share - self.rows[consumer].held
    }

    /// Returns what a consumer can take within its band.
    pub fn room(&self, consumer: Active) -> i64 {
        self.rows[consumer].high - self.rows[consumer].held
    }

    pub fn is_over(&self, consumer: Active) -> bool {
        self.rows[consumer].held > self.rows[consumer].high
    }

    pub fn is_under(&self, consumer: Active) -> bool {
        self.rows[consumer].held < self.rows[consumer].low
    }

    pub fn is_refilling(&self, consumer: Active) -> bool {
        self.rows[consumer].is_refilling
    }

    pub fn start_refilling_if_under(&mut self, consumer: Active) {
        self.rows[consumer].is_refilling = self.is_under(consumer);
    }

    pub fn fit(&self, consumer: Active, weight: i64) -> Fit {
        let Row { held, bulky, high, .. } = self.rows[consumer];
        if held + weight <= high {
            Fit::Within
        } else if weight > self.light && bulky + weight <= high {
            Fit::IfLightOnesLeave
        } else {
            Fit::Overflows
        }
    }

    /// Tells whether a consumer is above its share, and stays in its band without this weight.
    pub fn can_spare(&self, consumer: Active, weight: i64) -> bool {
        let Row { held, share, low, .. } = self.rows[consumer];
        held > share && held - weight >= low
    }

    /// Returns `None` if a move is not needed, and otherwise whether it leaves both consumers
    /// within their bands. Each move lowers the sum of the squared gaps, so a search of them ends.
    pub fn judge_move(&self, giver: Active, taker: Active, weight: i64) -> Option<Fit> {
        let is_clean = self.fit(taker, weight) == Fit::Within && self.can_spare(giver, weight);
        let is_called_for =
            self.is_over(giver) || self.is_under(taker) || is_clean && self.is_refilling(taker);
        let narrows_the_gaps = self.gap(taker) - self.gap(giver) > weight;
        if !is_called_for || !narrows_the_gaps {
            return None;
        }
        Some(if is_clean { Fit::Within } else { Fit::Overflows })
    }

    pub fn rank(&self, consumer: Active, secondary_gap: i64, seed: u64) -> Rank {
        let salt = seed << 48 ^ (self.held(consumer) as u64) << 20;
        let own = scramble(salt ^ consumer.index() as u64) as u16;
        let tie_break =
            TieBreak { own, ..TieBreak::drawn(consumer, (self.gap(consumer) as u64) << 20) };
        Rank {
            gap: Reverse(self.gap(consumer)),
            secondary_gap: Reverse(secondary_gap),
            tie_break,
            consumer,
        }
    }
}

/// Returns how far below and how far above its share a consumer is meant to rest.
fn widths(task: Task, measure: Measure, precision: Precision, share: i64) -> [i64; 2] {
    // Primaries are few, so that one producer more is a large part of them.
    let (narrow, wide) = (share / 20, share / 6);
    let usual = if measure == Measure::Load { narrow } else { wide };
    // Beside a producer that is much more than a share, no other consumer decides the peak.
    let is_peak_settled = task.model.heaviest() > 2 * task.mix.demand.heaviest;
    match precision {
        Precision::Least => [usual.min(task.mix.demand.median); 2],
        Precision::Usual | Precision::Absorbing(_) => [usual; 2],
        Precision::Measured if measure == Measure::Load || is_peak_settled => [wide; 2],
        Precision::Measured => [wide, share / 12],
    }
}
