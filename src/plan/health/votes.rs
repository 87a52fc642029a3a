//! What the majority of a pool's reporters says at one moment.

use std::collections::BTreeSet;

use super::{ProbeReport, ReporterState, Reports};
use crate::plan::change::Urgency;
use crate::plan::state::{Millis, Plan};
use crate::pool::{Health, Id};

/// After an outage of the network, reporters are all heard again within this time.
const TIME_TO_BE_HEARD: Millis = 5_000;

pub struct Votes<'a> {
    pub(super) plan: &'a Plan,
    pub(super) reports: &'a Reports,
    pub(super) now: Millis,
    /// Without the setting, reports are judged by its defaults.
    pub(super) health: Health,
    pub(super) counting: Vec<(&'a Id, &'a ProbeReport)>,
    /// These have only just fallen silent. A majority must still outnumber them, or the first
    /// reporter to be heard after an outage would decide alone.
    lapsed: Vec<&'a ProbeReport>,
}

impl<'a> Votes<'a> {
    pub(super) const MOST_WITNESSES: usize = 5;

    pub fn of(plan: &'a Plan, reports: &'a Reports, now: Millis) -> Self {
        let health = plan.document.settings.health.unwrap_or_default();
        let counting = reports.iter().filter(|(_, it)| it.state(now) == ReporterState::Counting);
        let grace = health.after.millis().min(TIME_TO_BE_HEARD);
        let lapsed = reports.values().filter(|report| {
            !report.is_cut_off && (1..=grace).contains(&(report.age(now) - ProbeReport::LIFETIME))
        });
        Self { plan, reports, now, health, counting: counting.collect(), lapsed: lapsed.collect() }
    }

    /// Returns the consumers that enough reporters see down and that are not out, sorted, each with
    /// the time since which they have been seen so.
    pub fn down_but_not_out(&self) -> impl Iterator<Item = (&'a Id, Millis)> {
        let named = BTreeSet::from_iter(self.counting.iter().flat_map(|(_, it)| it.down.keys()));
        let is_in = |id: &&Id| self.plan.document.consumer(id).is_some_and(|it| !it.is_down);
        named.into_iter().filter(is_in).filter_map(|id| {
            Some((id, self.majority_since(id, self.health.reporters, ProbeReport::down_since)?))
        })
    }

    /// Has these sorted consumers leave at once, and others that seem down not stand in for them.
    pub fn urgency(&self, leavers: impl IntoIterator<Item = &'a Id>) -> Urgency {
        Urgency {
            leavers: leavers.into_iter().cloned().collect(),
            suspects: self.down_but_not_out().map(|(id, _)| id.clone()).collect(),
        }
    }

    pub(super) fn up_since(&self, consumer: &Id) -> Option<Millis> {
        self.majority_since(consumer, 1, ProbeReport::up_since)
    }

    /// Returns the first few reporters that see a consumer down, each with what it sees.
    pub fn witnesses(&self, consumer: &Id) -> impl Iterator<Item = (Id, String)> {
        let all = self.counting.iter().filter_map(|&(name, report)| {
            report.down.get(consumer).map(|(_, symptom)| (name.clone(), symptom.clone()))
        });
        all.take(Self::MOST_WITNESSES)
    }

    /// Returns since when more than half of those who check a consumer, and at least `quorum`, have
    /// said the same of it.
    fn majority_since(
        &self,
        consumer: &Id,
        quorum: usize,
        said_since: fn(&ProbeReport, &Id) -> Option<Millis>,
    ) -> Option<Millis> {
        let counting = self.counting.iter().map(|&(_, report)| report);
        let voters = counting.clone().chain(self.lapsed.iter().copied());
        let voters = voters.filter(|report| !report.unchecked.contains(consumer)).count();
        let mut times = Vec::from_iter(counting.filter_map(|report| said_since(report, consumer)));
        times.sort_unstable();
        times.get((voters / 2 + 1).max(quorum) - 1).copied()
    }
}
