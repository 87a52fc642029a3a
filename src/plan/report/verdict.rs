//! Whether a pool needs someone's attention, and what that person should do.

use std::fmt::Display;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::warnings::{self, Cap};
use super::{ConsumerReport, Report};
use crate::plan::state::Plan;
use crate::pool::{Percent, Strategy, counted};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Verdict {
    /// It is `true` if there is no problem.
    pub healthy: bool,
    pub problems: Vec<Trouble>,
}

/// One problem of a pool.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Trouble {
    /// `uneven_load`, `uneven_primaries`, `zone_capped`, `rollout_halted`, `producers_failed`,
    /// `name_clash`, `consumers_down`, `too_many_down`, `probes_silent` or `pool_unreadable`.
    pub code: String,
    /// What is wrong.
    pub detail: String,
    /// What to do about it.
    pub cure: String,
}

impl FromIterator<Trouble> for Verdict {
    fn from_iter<I: IntoIterator<Item = Trouble>>(troubles: I) -> Self {
        let problems = Vec::from_iter(troubles);
        Self { healthy: problems.is_empty(), problems }
    }
}

impl Trouble {
    pub fn new(code: &str, detail: impl Display, cure: impl Display) -> Self {
        Self { code: code.to_owned(), detail: detail.to_string(), cure: cure.to_string() }
    }

    /// Finds what is wrong with a plan's lists. Loads are uneven on purpose while a rollout runs,
    /// so then the plan is judged by where it will end. They are too while it has stand-ins.
    pub fn in_lists(pool: &impl Display, plan: &Arc<Plan>, report: &Report) -> Vec<Self> {
        if plan.has_stand_ins() {
            return Vec::new();
        }
        if plan.remaining() > 0 {
            let destination = plan.destination();
            return Self::in_lists(pool, &destination, &Report::of(&destination));
        }
        let cure = match plan.document.settings.strategy {
            Strategy::Balanced => format!(
                "even it out once with `allot rebalance {pool}`, or set a `tolerance` to keep it even"
            ),
            other => format!(
                "`{other}` cannot even it out: set `strategy: balanced`, or a `tolerance` to accept it"
            ),
        };
        let allowed = AllowedDrift::of(plan);
        let uneven = |code, what, measure: fn(&ConsumerReport) -> (f64, f64)| {
            let rows = report.consumers.iter().map(|(id, row)| (id, measure(row)));
            let off = rows.filter(|&(_, (amount, share))| allowed.is_exceeded(amount, share));
            let distance = |(amount, share): (f64, f64)| (amount - share).abs();
            let (id, (amount, share)) =
                off.clone().rev().max_by(|a, b| distance(a.1).total_cmp(&distance(b.1)))?;
            let detail = format!(
                "{what} uneven on {}; the worst is `{id}`, with {amount} for a share of {share}",
                counted(off.count(), "consumer")
            );
            Some(Self::new(code, detail, &cure))
        };
        let caps = warnings::capped_zones(plan).into_iter();
        let caps = caps.map(|Cap { code, detail, cure }| Self::new(code, detail, cure));
        let load = uneven("uneven_load", "the load is", |row| (row.carries(), row.share));
        let primaries =
            uneven("uneven_primaries", "primaries are", |row| (row.leads(), row.primary_share));
        load.into_iter().chain(primaries).chain(caps).collect()
    }
}

/// How far a load or a count of primaries may be from its share in a healthy pool.
#[derive(Clone, Copy)]
pub struct AllowedDrift {
    /// The heaviest producer's weight, in thousandths.
    heaviest: i64,
    tolerance: Percent,
}

impl AllowedDrift {
    pub fn of(plan: &Plan) -> Self {
        let weights = plan.producers_described().map(|(_, producer)| producer.weight.thousandths());
        Self {
            heaviest: weights.max().unwrap_or(1000) as i64,
            tolerance: plan.document.settings.tolerance.unwrap_or(Percent::new(0)),
        }
    }

    /// An even pool is up to one list from its shares, and may drift by one more.
    pub fn is_exceeded(self, amount: f64, share: f64) -> bool {
        let [amount, share] = [amount, share].map(|number| (number * 1000.0).round() as i64);
        let distance = (amount - share).abs();
        distance >= 2 * self.heaviest && distance > self.tolerance.of(share)
    }
}
