//! Format 2, which is only read. It has a format 1 object as `base`, and the newer fields beside
//! it.
//!
//! It is released: never change these types, only their conversions.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Deserialize;

use super::v1;
use crate::plan::{Expiry, IdList, PendingList, Timing, Wait};
use crate::pool::{self, Address, Id, Pacing, Percent, Period, Weight, Zone};
use crate::store::content::{Delta, Edits, StateDelta, map_edits};

#[derive(Deserialize)]
pub struct Content {
    base: v1::Content,
    #[serde(default)]
    settings: Settings,
    /// These consumers of `base` have an address that is not a valid id.
    #[serde(default)]
    addresses: BTreeMap<Id, Address>,
    /// These consumers of `base` are drained.
    #[serde(default)]
    drained: Vec<Id>,
    #[serde(default)]
    producers: Edits<Producer>,
    #[serde(default)]
    former_lists: Edits<Vec<Id>>,
    #[serde(default)]
    outdated: bool,
    /// Each producer has its rank in the rollout, and its final list.
    #[serde(default)]
    pending: Edits<(u32, Vec<Id>)>,
    /// Each producer has the version that it must confirm, or 0 if it is excused.
    #[serde(default)]
    waits: Edits<i64>,
    #[serde(default)]
    rollout: Progress,
    /// Each recent sweep has its time, and the number of enrolments that it ended.
    #[serde(default)]
    expiries: Vec<(i64, usize)>,
}

#[derive(Default, Deserialize)]
struct Progress {
    began: i64,
    stepped: i64,
    paused: bool,
}

#[derive(Default, Deserialize)]
struct Settings {
    overload: Option<Percent>,
    tolerance: Option<Percent>,
    /// The batch comes first, and then the interval in milliseconds.
    rollout: Option<(Batch, i64)>,
    lease: Option<i64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Batch {
    Lists(NonZeroU32),
    OfRoster(Percent),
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

#[derive(Deserialize)]
struct Producer {
    address: Option<Address>,
    #[serde(default)]
    weight: Weight,
    zone: Option<Zone>,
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
        delta.descriptions = map_edits(content.producers, |Producer { address, weight, zone }| {
            pool::Producer { address, weight, zone, ..pool::Producer::default() }
        });
        // A wait began with the step that recorded it. An excused producer holds nothing up.
        let wait = |version| (version > 0).then_some(Wait { since: stepped, until: Some(version) });
        let waits = content.waits.into_iter().map(|(id, version)| (id, version.and_then(wait)));
        delta.state = StateDelta {
            former_lists: map_edits(content.former_lists, IdList::from),
            are_former_lists_outdated: content.outdated,
            pending: map_edits(content.pending, |(rank, list)| PendingList {
                rank,
                list: list.into(),
            }),
            waits: waits.collect(),
            timing: Timing { began, stepped, is_paused: paused },
            expiries: content
                .expiries
                .into_iter()
                .map(|(at, count)| Expiry { at, count })
                .collect(),
            ..StateDelta::default()
        };
        delta
    }
}
