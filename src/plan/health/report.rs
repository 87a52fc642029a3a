//! What one reporter says, and for how long it has said so.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::plan::state::{Millis, Moment, Plan, Version};
use crate::pool::{Consumer, Id, ProbeBody};

/// Each reporter's last report, by its name.
pub type Reports = BTreeMap<Id, ProbeReport>;

#[derive(Clone, Debug)]
pub struct ProbeReport {
    pub version: Version,
    pub at: Millis,
    /// The reporter's reports have counted without a break since this time.
    pub counts_since: Millis,
    pub is_cut_off: bool,
    /// Each consumer that it sees down has the time since which it has, and what it saw last.
    pub down: BTreeMap<Id, (Millis, String)>,
    /// It says nothing about these consumers.
    pub unchecked: BTreeSet<Id>,
    /// It first saw these up at these times, while they were out. It has seen all others up for as
    /// long as it has counted.
    pub recovered: BTreeMap<Id, Millis>,
}

/// A reporter is `silent` once its last report is 15 s old. It is `cut_off` while it sees more than
/// half of the consumers down, or could check none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReporterState {
    Counting,
    CutOff,
    Silent,
}

impl ProbeReport {
    /// A report counts for this long.
    pub const LIFETIME: Millis = 15_000;

    /// Takes in what a reporter says `now`, after its `earlier` report.
    pub fn new(said: ProbeBody, earlier: Option<&Self>, plan: &Plan, now: Millis) -> Self {
        let ProbeBody { version, mut down, mut unchecked } = said;
        down.retain(|id, _| plan.document.consumer(id).is_some());
        unchecked.retain(|id| plan.document.consumer(id).is_some());
        let in_service =
            plan.document.consumers.iter().filter(|(_, it)| it.is_in_service()).count();
        let is_in_service =
            |id: &&Id| plan.document.consumer(id).is_some_and(Consumer::is_in_service);
        let is_cut_off = 2 * down.keys().filter(is_in_service).count() > in_service
            || unchecked.iter().filter(is_in_service).count() == in_service;

        let earlier = earlier.filter(|earlier| earlier.state(now) == ReporterState::Counting);
        let down_since = |id: &Id| earlier.and_then(|it| it.down_since(id)).unwrap_or(now);
        let down = down.into_iter().map(|(id, symptom)| (id.clone(), (down_since(&id), symptom)));
        let mut report = Self {
            version,
            at: now,
            counts_since: earlier.map_or(now, |earlier| earlier.counts_since),
            is_cut_off,
            down: down.collect(),
            unchecked,
            recovered: BTreeMap::new(),
        };
        if let Some(earlier) = earlier {
            let not_up_before = earlier.down.keys().chain(&earlier.unchecked).map(|id| (id, &now));
            let recovered = earlier.recovered.iter().chain(not_up_before);
            let matters = |id| report.up_since(id).is_some() && plan.drains.outage(id).is_some();
            let recovered = recovered.filter(|(id, _)| matters(id));
            report.recovered = recovered.map(|(id, &at)| (id.clone(), at)).collect();
        }
        report
    }

    /// Drops what it says about consumers that came or got another address after its version.
    pub fn overlook<'a>(&mut self, consumers: impl IntoIterator<Item = &'a Id>) {
        for id in consumers {
            self.down.remove(id);
            self.unchecked.insert(id.clone());
        }
    }

    pub fn moment(&self) -> Moment {
        Moment { version: self.version, at: self.at }
    }

    /// Returns the report's age. One from the future, as after the clock was set back, is as
    /// doubtful as an old one.
    pub(super) fn age(&self, now: Millis) -> Millis {
        (now - self.at).abs()
    }

    pub fn state(&self, now: Millis) -> ReporterState {
        if self.age(now) > Self::LIFETIME {
            ReporterState::Silent
        } else if self.is_cut_off {
            ReporterState::CutOff
        } else {
            ReporterState::Counting
        }
    }

    pub(super) fn down_since(&self, consumer: &Id) -> Option<Millis> {
        self.down.get(consumer).map(|&(since, _)| since)
    }

    pub(super) fn up_since(&self, consumer: &Id) -> Option<Millis> {
        let is_up = !self.down.contains_key(consumer) && !self.unchecked.contains(consumer);
        is_up.then(|| self.recovered.get(consumer).copied().unwrap_or(self.counts_since))
    }
}
