//! Format 3: one flat object, in which every field but `settings` is left out when it is empty.
//!
//! The conversions take today's types apart field by field, so a new field stops the build here.

mod last_writes;
mod settings;

use std::sync::Arc;

use hashbrown::HashMap;
use serde::de::Error as _;
use serde::{Deserialize, Serialize};

use self::last_writes::MembersWrite;
use self::settings::Settings;
use crate::plan::{self, AbsentDrain, Expiry, IdList, PendingList, Timing, Wait};
use crate::pool::{self, Address, Id, Labels, Weight, Zone};
use crate::store::content::{self, Delta, Edits, StateDelta, map_edits};

/// A list, in which each consumer is its index in `names`.
type Numbers = Arc<[u32]>;

#[derive(Serialize, Deserialize)]
pub struct Content {
    settings: Settings,
    #[serde(default, skip_serializing_if = "is_default")]
    consumers: Edits<Consumer>,
    /// Every list in the row names a consumer by its index here.
    #[serde(default, skip_serializing_if = "is_default")]
    names: Vec<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    listed: Producers,
    #[serde(default, skip_serializing_if = "is_default")]
    enrolled: Producers,
    #[serde(default, skip_serializing_if = "is_default")]
    removed: Vec<Id>,
    #[serde(default, skip_serializing_if = "is_default")]
    producers: Edits<Producer>,
    #[serde(default, skip_serializing_if = "is_default")]
    traffic: Edits<Weight>,
    #[serde(default, skip_serializing_if = "is_default")]
    last_writes: Vec<MembersWrite>,
    #[serde(default, skip_serializing_if = "is_default")]
    former_lists: Edits<Numbers>,
    #[serde(default, skip_serializing_if = "is_default")]
    outdated: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    absent_drains: Edits<Drain>,
    /// Each value is `true`.
    #[serde(default, skip_serializing_if = "is_default")]
    replaced: Edits<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    extended_lists: Edits<Numbers>,
    #[serde(default, skip_serializing_if = "is_default")]
    stand_ins_outdated: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    outages: Edits<Outage>,
    /// Each producer has its rank in the rollout, and its final list.
    #[serde(default, skip_serializing_if = "is_default")]
    pending: Edits<(u32, Numbers)>,
    /// Each producer has the time at which its list changed, and any version that it must confirm.
    #[serde(default, skip_serializing_if = "is_default")]
    waits: Edits<(i64, Option<i64>)>,
    #[serde(default, skip_serializing_if = "is_default")]
    rollout: Progress,
    /// Each recent sweep has its time, and the number of enrolments that it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    expiries: Vec<(i64, usize)>,
    #[serde(default, skip_serializing_if = "is_default")]
    leases_began: i64,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Consumer {
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Address>,
    #[serde(default, skip_serializing_if = "is_default")]
    weight: Weight,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<Zone>,
    #[serde(default, skip_serializing_if = "is_default")]
    labels: Labels,
    #[serde(default, skip_serializing_if = "is_default")]
    leaving: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    drained: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    down: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Producer {
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Address>,
    #[serde(default, skip_serializing_if = "is_default")]
    weight: Weight,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<Zone>,
    #[serde(default, skip_serializing_if = "is_default")]
    labels: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pin: Option<Id>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Drain {
    until: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<Zone>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Outage {
    began: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    ended: Option<i64>,
    #[serde(default, skip_serializing_if = "is_default")]
    relapses: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    witnesses: Arc<[(Id, String)]>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Producers {
    ids: Vec<Id>,
    lists: Vec<u32>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Progress {
    began: i64,
    stepped: i64,
    paused: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl From<Delta> for Content {
    fn from(delta: Delta) -> Self {
        let Delta {
            settings,
            consumers,
            names,
            listed,
            enrolled,
            removed,
            descriptions,
            traffic,
            state,
        } = delta;
        let StateDelta {
            former_lists,
            absent_drains,
            replaced_consumers,
            extended_lists,
            are_stand_ins_outdated,
            outages,
            leases_began,
            last_writes,
            pending,
            waits,
            are_former_lists_outdated,
            timing,
            expiries,
        } = state;
        let Timing { began, stepped, is_paused } = timing;
        let mut names = Names { ids: names, numbers: HashMap::new() };
        Self {
            settings: settings.into(),
            consumers: map_edits(
                consumers,
                |pool::Consumer {
                     address,
                     weight,
                     zone,
                     labels,
                     is_leaving,
                     is_drained,
                     is_down,
                 }| Consumer {
                    address,
                    weight,
                    zone,
                    labels,
                    leaving: is_leaving,
                    drained: is_drained,
                    down: is_down,
                },
            ),
            listed: Producers { ids: listed.ids, lists: listed.lists },
            enrolled: Producers { ids: enrolled.ids, lists: enrolled.lists },
            removed,
            producers: map_edits(
                descriptions,
                |pool::Producer { address, weight, zone, labels, pin }| Producer {
                    address,
                    weight,
                    zone,
                    labels,
                    pin,
                },
            ),
            traffic,
            last_writes: last_writes.iter().map(|write| MembersWrite::from(&**write)).collect(),
            former_lists: map_edits(former_lists, |list| names.number(list)),
            outdated: are_former_lists_outdated,
            replaced: map_edits(replaced_consumers, |()| true),
            extended_lists: map_edits(extended_lists, |list| names.number(list)),
            stand_ins_outdated: are_stand_ins_outdated,
            outages: map_edits(outages, |plan::Outage { began, ended, relapses, witnesses }| {
                Outage { began, ended, relapses, witnesses }
            }),
            pending: map_edits(pending, |PendingList { rank, list }| (rank, names.number(list))),
            absent_drains: map_edits(absent_drains, |AbsentDrain { until, zone }| Drain {
                until,
                zone,
            }),
            waits: map_edits(waits, |Wait { since, until }| (since, until)),
            leases_began,
            rollout: Progress { began, stepped, paused: is_paused },
            expiries: expiries.into_iter().map(|Expiry { at, count }| (at, count)).collect(),
            names: names.ids,
        }
    }
}

impl TryFrom<Content> for Delta {
    type Error = serde_json::Error;

    fn try_from(content: Content) -> serde_json::Result<Self> {
        let Content { names, listed, enrolled, former_lists, pending, rollout, .. } = content;
        let pending_lists = pending.values().flatten().map(|(_, list)| list);
        let remembered = former_lists.values().chain(content.extended_lists.values()).flatten();
        let mut numbers = remembered.chain(pending_lists).flat_map(|list| list.iter());
        if numbers.any(|&number| number as usize >= names.len()) {
            return Err(serde_json::Error::custom("a list has a number that `names` lacks"));
        }
        let table = Arc::from(&*names);
        let named = |numbers| IdList::numbered(&table, numbers);
        let state = StateDelta {
            former_lists: map_edits(former_lists, named),
            are_former_lists_outdated: content.outdated,
            replaced_consumers: map_edits(content.replaced, drop),
            extended_lists: map_edits(content.extended_lists, named),
            are_stand_ins_outdated: content.stand_ins_outdated,
            outages: map_edits(content.outages, |Outage { began, ended, relapses, witnesses }| {
                plan::Outage { began, ended, relapses, witnesses }
            }),
            pending: map_edits(pending, |(rank, list)| PendingList { rank, list: named(list) }),
            absent_drains: map_edits(content.absent_drains, |Drain { until, zone }| AbsentDrain {
                until,
                zone,
            }),
            waits: map_edits(content.waits, |(since, until)| Wait { since, until }),
            leases_began: content.leases_began,
            last_writes: content.last_writes.into_iter().map(|it| Arc::new(it.into())).collect(),
            timing: Timing {
                began: rollout.began,
                stepped: rollout.stepped,
                is_paused: rollout.paused,
            },
            expiries: content
                .expiries
                .into_iter()
                .map(|(at, count)| Expiry { at, count })
                .collect(),
        };
        Ok(Self {
            settings: content.settings.into(),
            consumers: map_edits(
                content.consumers,
                |Consumer { address, weight, zone, labels, leaving, drained, down }| {
                    pool::Consumer {
                        address,
                        weight,
                        zone,
                        labels,
                        is_leaving: leaving,
                        is_drained: drained,
                        is_down: down,
                    }
                },
            ),
            names,
            listed: content::Producers { ids: listed.ids, lists: listed.lists },
            enrolled: content::Producers { ids: enrolled.ids, lists: enrolled.lists },
            removed: content.removed,
            descriptions: map_edits(
                content.producers,
                |Producer { address, weight, zone, labels, pin }| pool::Producer {
                    address,
                    weight,
                    zone,
                    labels,
                    pin,
                },
            ),
            traffic: content.traffic,
            state,
        })
    }
}

/// A row's `names`, which grow as lists of ids are turned into numbers.
struct Names {
    ids: Vec<Id>,
    /// Most rows have no list of ids, so this is filled when the first one comes.
    numbers: HashMap<Id, u32>,
}

impl Names {
    fn number(&mut self, list: IdList) -> Numbers {
        if self.numbers.is_empty() {
            self.numbers.extend(self.ids.iter().cloned().zip(0..));
        }
        let number = |id: &Id| {
            self.numbers.get(id).copied().unwrap_or_else(|| {
                self.ids.push(id.clone());
                *self.numbers.entry(id.clone()).or_insert(self.ids.len() as u32 - 1)
            })
        };
        list.iter().map(number).collect()
    }
}
