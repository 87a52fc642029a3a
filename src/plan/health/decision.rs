//! Applies the setting `health` to the votes.

use std::sync::Arc;

use itertools::Itertools;

use super::{Votes, reason};
use crate::plan::change::{Change, Urgency};
use crate::plan::state::{Millis, Outage, Plan};
use crate::pool::{Consumer, Id, Invalid, find};

/// Consumers that die or recover together are seen up to one round of checks apart. So the first to
/// be due waits for any that is due within this time.
const TOGETHER: Millis = 2_500;

/// One generation's worth of outages that all begin, or all end.
pub struct Decision {
    /// The outages are sorted by id.
    pub outages: Vec<(Id, Outage)>,
    /// Only consumers that go out are urgent. Those that come back are paced like any change.
    pub urgency: Option<Urgency>,
    /// This says who saw what, for the history.
    pub reason: String,
    at: Millis,
}

impl Decision {
    /// Returns what is due now, if anything is.
    ///
    /// A report from before the time at which the server `began_listening` may have been taken back
    /// since, unheard. So nothing is due until it has been repeated or has run out.
    pub fn of(votes: &Votes, began_listening: Millis) -> Option<Self> {
        votes.plan.document.settings.health?;
        if votes.counting.iter().any(|(_, report)| report.at < began_listening) {
            return None;
        }
        Self::to_take_out(votes).or_else(|| Self::to_bring_back(votes))
    }

    pub fn change(&self, plan: &Arc<Plan>) -> Result<Change, Invalid> {
        Change::set_outages(plan, &self.outages, self.urgency.as_ref(), self.at)
    }

    fn to_take_out(votes: &Votes) -> Option<Self> {
        let (mut leavers, _) = split_by_limits(votes, due_together(due_to_go(votes), votes.now));
        if leavers.is_empty() {
            return None;
        }
        leavers.sort();
        let outages = Vec::from_iter(leavers.iter().map(|&id| (id.clone(), new_outage(votes, id))));
        let reason = reason::for_going_out(votes.health, &outages);
        Some(Self { outages, urgency: Some(votes.urgency(leavers)), reason, at: votes.now })
    }

    fn to_bring_back(votes: &Votes) -> Option<Self> {
        let Votes { plan, now, .. } = *votes;
        let due = plan.outages().filter_map(|(id, outage)| {
            let ended = Outage { ended: Some(now), witnesses: Arc::default(), ..*outage };
            Some((may_return_at(votes, id, outage)?, (id.clone(), ended)))
        });
        let mut outages = due_together(due.collect(), now);
        if outages.is_empty() {
            return None;
        }
        outages.sort_by(|(a, _), (b, _)| a.cmp(b));
        let reason = reason::for_coming_back(votes, &outages);
        Some(Self { outages, urgency: None, reason, at: now })
    }
}

/// Returns the consumers that are down but not out, each after the time at which it is due to go.
fn due_to_go<'a>(votes: &Votes<'a>) -> Vec<(Millis, &'a Id)> {
    let down = votes.down_but_not_out();
    down.map(|(id, since)| (since + votes.health.after.millis(), id)).collect()
}

/// Returns those that are due, the earliest first, or none if another is about to join them.
fn due_together<T>(mut all: Vec<(Millis, T)>, now: Millis) -> Vec<T> {
    all.sort_by_key(|&(due, _)| due);
    let Some(&(first, _)) = all.first() else { return Vec::new() };
    if all.iter().any(|&(due, _)| now < due && due <= first + TOGETHER) {
        return Vec::new();
    }
    all.into_iter().take_while(|&(due, _)| due <= now).map(|(_, it)| it).collect()
}

/// Returns the consumers that are due to go, but that the limits keep in.
pub(super) fn held_back<'a>(votes: &Votes<'a>) -> Vec<&'a Id> {
    let due = due_to_go(votes).into_iter().filter(|&(due, _)| due <= votes.now).sorted();
    split_by_limits(votes, due.map(|(_, id)| id).collect()).1
}

/// Splits consumers into those that may go and those that may not, taking each in turn. One that is
/// drained is in no list anyway, so no limit applies to it or counts it.
fn split_by_limits<'a>(votes: &Votes, consumers: Vec<&'a Id>) -> (Vec<&'a Id>, Vec<&'a Id>) {
    if consumers.is_empty() {
        return Default::default();
    }
    let document = &votes.plan.document;
    let weight_of = |consumer: &Consumer| consumer.weight.thousandths() as i64;
    let in_service = document.consumers.iter().map(|(_, it)| it).filter(|it| it.is_in_service());
    let allowed = votes.health.max_down.of(in_service.clone().map(weight_of).sum());
    let mut out: i64 = in_service.filter(|consumer| consumer.is_down).map(weight_of).sum();
    let mut active = votes.plan.active_consumers();
    consumers.into_iter().partition(|id| {
        let Some(consumer) = document.consumer(id).filter(|it| it.is_active()) else { return true };
        let weight = weight_of(consumer);
        let may_go =
            (out == 0 || out + weight <= allowed) && active > document.settings.fewest_consumers();
        if may_go {
            (out, active) = (out + weight, active - 1);
        }
        may_go
    })
}

/// A drained consumer is expected to go up and down, so that is no relapse.
fn new_outage(votes: &Votes, consumer: &Id) -> Outage {
    let Votes { plan, now, .. } = *votes;
    let is_active = plan.document.consumer(consumer).is_some_and(Consumer::is_active);
    let is_relapse = |last: &&Outage| {
        is_active && last.ended.is_some_and(|at| now < at + Outage::RELAPSE_WITHIN)
    };
    let last = find(&plan.drains.outages, consumer).filter(is_relapse);
    Outage {
        began: now,
        ended: None,
        relapses: last.map_or(0, |last| last.relapses.saturating_add(1)),
        witnesses: votes.witnesses(consumer).collect(),
    }
}

/// Returns when an outage ends if its consumer stays up, or `None` if it is not seen up.
pub fn may_return_at(votes: &Votes, consumer: &Id, outage: &Outage) -> Option<Millis> {
    let up_since = votes.up_since(consumer)?.max(outage.began);
    Some(up_since + outage.wait(votes.health).millis())
}
