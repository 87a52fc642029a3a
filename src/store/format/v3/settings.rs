//! How format 3 spells the settings.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::pool::{self, Percent, Period};
use crate::store::format::words::{Rebalance, Spread, Strategy, Unlisted};

/// Periods are in milliseconds.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    fanout: usize,
    strategy: Strategy,
    rebalance: Rebalance,
    spread: Spread,
    unlisted: Unlisted,
    #[serde(default, skip_serializing_if = "is_default")]
    avoid_self: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    overload: Option<Percent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tolerance: Option<Percent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rollout: Option<Pacing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lease: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    health: Option<Health>,
}

#[derive(Serialize, Deserialize)]
struct Health {
    after: i64,
    back: i64,
    reporters: usize,
    max_down: Percent,
}

#[derive(Serialize, Deserialize)]
struct Pacing {
    batch: Batch,
    interval: i64,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Batch {
    Lists(NonZeroU32),
    OfRoster(Percent),
}

impl From<pool::Settings> for Settings {
    fn from(settings: pool::Settings) -> Self {
        let pool::Settings {
            fanout,
            strategy,
            rebalance,
            spread,
            unlisted,
            self_in_list,
            overload,
            tolerance,
            rollout,
            lease,
            health,
        } = settings;
        let rollout = rollout.map(|pool::Pacing { batch, interval }| Pacing {
            batch: match batch {
                pool::Batch::Lists(count) => Batch::Lists(count),
                pool::Batch::OfRoster(part) => Batch::OfRoster(part),
            },
            interval: interval.millis(),
        });
        Self {
            fanout,
            strategy: strategy.into(),
            rebalance: rebalance.into(),
            spread: spread.into(),
            unlisted: unlisted.into(),
            avoid_self: self_in_list == pool::SelfInList::Avoid,
            overload,
            tolerance,
            rollout,
            lease: lease.map(Period::millis),
            health: health.map(|pool::Health { after, back, reporters, max_down }| Health {
                after: after.millis(),
                back: back.millis(),
                reporters,
                max_down,
            }),
        }
    }
}

impl From<Settings> for pool::Settings {
    fn from(settings: Settings) -> Self {
        let rollout = settings.rollout.map(|Pacing { batch, interval }| pool::Pacing {
            batch: match batch {
                Batch::Lists(count) => pool::Batch::Lists(count),
                Batch::OfRoster(part) => pool::Batch::OfRoster(part),
            },
            interval: Period::from_millis(interval),
        });
        Self {
            fanout: settings.fanout,
            strategy: settings.strategy.into(),
            rebalance: settings.rebalance.into(),
            spread: settings.spread.into(),
            unlisted: settings.unlisted.into(),
            self_in_list: match settings.avoid_self {
                true => pool::SelfInList::Avoid,
                false => pool::SelfInList::Allow,
            },
            overload: settings.overload,
            tolerance: settings.tolerance,
            rollout,
            lease: settings.lease.map(Period::from_millis),
            health: settings.health.map(|Health { after, back, reporters, max_down }| {
                let [after, back] = [after, back].map(Period::from_millis);
                pool::Health { after, back, reporters, max_down }
            }),
        }
    }
}
