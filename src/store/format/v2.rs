//! Format 2: format 1, and beside it what that cannot hold. Its `changes` are format 1's.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::v1;
use crate::plan::live::{Expiry, Timing, Turn, Wait};
use crate::pool::{self, Address, Id, Pacing, Percent, Period, Weight, Zone};
use crate::store::delta::Delta;
use crate::store::notes::{Edits, Notes};

#[derive(Serialize, Deserialize)]
pub struct Content {
    base: v1::Content,
    #[serde(default, skip_serializing_if = "is_default")]
    settings: Settings,
    /// Of the consumers in `base`, those with an address that is no id.
    #[serde(default, skip_serializing_if = "is_default")]
    addresses: BTreeMap<Id, Address>,
    /// Of the consumers in `base`, those that are drained.
    #[serde(default, skip_serializing_if = "is_default")]
    drained: Vec<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    producers: Edits<Producer>,
    #[serde(default, skip_serializing_if = "is_default")]
    former_lists: Edits<Vec<Id>>,
    #[serde(default, skip_serializing_if = "is_default")]
    outdated: bool,
    /// By producer, its rank in the rollout and its final list.
    #[serde(default, skip_serializing_if = "is_default")]
    pending: Edits<(u32, Vec<Id>)>,
    /// By producer, the version that it must confirm; 0 if it is excused.
    #[serde(default, skip_serializing_if = "is_default")]
    waits: Edits<i64>,
    #[serde(default, skip_serializing_if = "is_default")]
    rollout: Progress,
    /// Each recent sweep's time, and how many it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    expiries: Vec<(i64, usize)>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Progress {
    began: i64,
    stepped: i64,
    paused: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Settings {
    #[serde(skip_serializing_if = "Option::is_none")]
    overload: Option<Percent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tolerance: Option<Percent>,
    /// The batch, and the interval in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    rollout: Option<(Batch, i64)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lease: Option<i64>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Batch {
    Lists(NonZeroU32),
    OfRoster(Percent),
}

impl From<pool::Settings> for Settings {
    // Taken apart field by field, so that a new setting stops the build here.
    fn from(settings: pool::Settings) -> Self {
        let pool::Settings {
            overload,
            tolerance,
            rollout,
            lease,
            fanout: _,
            strategy: _,
            rebalance: _,
            spread: _,
            unlisted: _,
        } = settings;
        let rollout = rollout.map(|Pacing { batch, interval }| match batch {
            pool::Batch::Lists(count) => (Batch::Lists(count), interval.millis()),
            pool::Batch::OfRoster(part) => (Batch::OfRoster(part), interval.millis()),
        });
        Self { overload, tolerance, rollout, lease: lease.map(Period::millis) }
    }
}

impl Settings {
    fn added_to(self, base: pool::Settings) -> pool::Settings {
        let Self { overload, tolerance, rollout, lease } = self;
        let rollout = rollout.map(|(batch, interval)| Pacing {
            batch: match batch {
                Batch::Lists(count) => pool::Batch::Lists(count),
                Batch::OfRoster(part) => pool::Batch::OfRoster(part),
            },
            interval: Period::from_millis(interval),
        });
        pool::Settings {
            overload,
            tolerance,
            rollout,
            lease: lease.map(Period::from_millis),
            ..base
        }
    }
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Producer {
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Address>,
    #[serde(default, skip_serializing_if = "is_default")]
    weight: Weight,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<Zone>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn converted<A, B>(edits: Edits<A>, convert: fn(A) -> B) -> Edits<B> {
    edits.into_iter().map(|(id, value)| (id, value.map(convert))).collect()
}

impl From<Delta> for Content {
    fn from(mut delta: Delta) -> Self {
        let Notes {
            descriptions,
            former_lists,
            pending,
            waits,
            are_former_lists_outdated,
            timing,
            expiries,
        } = std::mem::take(&mut delta.notes);
        let consumers = || delta.consumers.iter().filter_map(|(id, new)| Some((id, new.as_ref()?)));
        let addresses = consumers().filter_map(|(id, consumer)| {
            let address = consumer.address.as_ref()?;
            address.as_str().parse::<Id>().is_err().then(|| (id.clone(), address.clone()))
        });
        let drained = consumers().filter(|(_, consumer)| consumer.is_drained);
        Self {
            settings: delta.settings.into(),
            addresses: addresses.collect(),
            drained: drained.map(|(id, _)| id.clone()).collect(),
            producers: converted(descriptions, |pool::Producer { address, weight, zone }| {
                Producer { address, weight, zone }
            }),
            former_lists,
            outdated: are_former_lists_outdated,
            pending: converted(pending, |Turn { rank, list }| (rank, list)),
            waits: converted(waits, |wait| match wait {
                Wait::UntilItRuns(version) => version,
                Wait::Excused => 0,
            }),
            rollout: Progress {
                began: timing.began,
                stepped: timing.stepped,
                paused: timing.is_paused,
            },
            expiries: expiries.into_iter().map(|Expiry(at, count)| (at, count)).collect(),
            base: delta.into(),
        }
    }
}

impl From<Content> for Delta {
    fn from(content: Content) -> Self {
        let mut delta = Self::from(content.base);
        delta.settings = content.settings.added_to(delta.settings);
        for (id, address) in content.addresses {
            if let Some(Some(consumer)) = delta.consumers.get_mut(&id) {
                consumer.address = Some(address);
            }
        }
        for id in content.drained {
            if let Some(Some(consumer)) = delta.consumers.get_mut(&id) {
                consumer.is_drained = true;
            }
        }
        let Progress { began, stepped, paused } = content.rollout;
        delta.notes = Notes {
            descriptions: converted(content.producers, |Producer { address, weight, zone }| {
                pool::Producer { address, weight, zone }
            }),
            former_lists: content.former_lists,
            are_former_lists_outdated: content.outdated,
            pending: converted(content.pending, |(rank, list)| Turn { rank, list }),
            waits: converted(content.waits, |version| match version {
                0 => Wait::Excused,
                _ => Wait::UntilItRuns(version),
            }),
            timing: Timing { began, stepped, is_paused: paused },
            expiries: content.expiries.into_iter().map(|(at, count)| Expiry(at, count)).collect(),
        };
        delta
    }
}
