//! Who may still send to a consumer, and so whether it can be switched off.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FleetView;
use super::leavers::leavers;
use crate::plan::pacing::Standstill;
use crate::pool::{Consumer, Id, counted};
use crate::store::rfc_3339;

/// The producers that may still use a consumer.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Holders {
    /// This is true if every producer has confirmed a list without the consumer. Connections that
    /// are open may linger. It is never true in a pool that answers producers outside its roster.
    pub idle: bool,
    /// Each of these has the consumer in its list, or had and has not confirmed a list without it
    /// since. One that has left the roster counts while it is heard, and for three minutes more.
    pub holders: Vec<Id>,
    /// These left the roster within the last week, and are silent without having confirmed a list
    /// without the consumer. They are taken to be gone, and do not keep it from being idle.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub silent: Vec<Id>,
    /// The consumer has been removed. If it comes back before this time, it is still drained.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    pub drained_until: Option<String>,
    /// What stands between now and switching it off, in sentences for a person. It is left out if
    /// nothing does but the next check-ins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<String>,
}

impl Holders {
    /// What `idle` means, for a person who is about to act on it.
    pub const IDLE_MEANS: &str =
        "every producer has confirmed a list without it, though open connections may linger";

    /// The view must have been made for this question.
    pub fn of(fleet: &FleetView, consumer: &Id) -> Self {
        let (plan, facts) = (&fleet.plan, fleet.facts());
        let may_use = |producer: &Id| fleet.may_use(producer, consumer);
        let mut holders = Vec::from_iter(plan.roster().iter().filter(|id| may_use(id)).cloned());
        let mut silent = Vec::new();
        for (producer, is_running) in leavers(fleet).filter(|(id, _)| may_use(id)) {
            if is_running { &mut holders } else { &mut silent }.push(producer.clone());
        }
        holders.sort();
        silent.sort();
        // Even without holders, it may get traffic from a hashed list, or one that is yet to come.
        let answers_any_id = plan.document().settings.answers_any_id();
        let is_to_come =
            plan.rollout().pending.iter().any(|(_, pending)| pending.list.contains(consumer));
        let idle = holders.is_empty() && !answers_any_id && !is_to_come;

        let unconfirmed = holders.iter().filter(|id| facts.last_confirmed(id).is_none()).count();
        let mut advice = match plan.document().consumer(consumer).filter(|it| it.is_in_service()) {
            Some(described) => {
                vec![how_to_drain(fleet, consumer, described, unconfirmed == 0 && !answers_any_id)]
            }
            None => about_lists_left(fleet, consumer)
                .into_iter()
                .chain(about_unconfirmed(unconfirmed))
                .collect(),
        };
        if answers_any_id {
            advice.push(
                "producers outside the roster get lists too, and allot cannot see what they use"
                    .into(),
            );
        } else if is_to_come && holders.is_empty() {
            advice.push("the rollout is about to put it in lists".into());
        }
        let drained_until =
            plan.drains().of_absent(consumer, facts.now).map(|drain| rfc_3339(drain.until));
        Self { idle, holders, silent, drained_until, advice }
    }
}

impl FleetView {
    fn may_use(&self, producer: &Id, consumer: &Id) -> bool {
        match (self.facts().oldest_in_use(producer), &self.list_summary) {
            (Some(0), Some(summary)) => summary.may_have_named(producer, consumer),
            (Some(0) | None, _) => true,
            (Some(from), _) => self.timeline.lists.may_have_named(producer, consumer, from),
        }
    }

    /// Tells whether some producer may run any list that it ever had.
    pub(super) fn needs_list_summary(&self) -> bool {
        let mut producers = self.plan.roster().iter().chain(leavers(self).map(|(id, _)| id));
        producers.any(|id| self.facts().oldest_in_use(id) == Some(0))
    }
}

/// Gives the command that would work, or says why none would. `--wait` can end only if `all_report`.
fn how_to_drain(fleet: &FleetView, id: &Id, consumer: &Consumer, all_report: bool) -> String {
    let (pool, plan) = (&fleet.snapshot.pool, &fleet.plan);
    let (settings, left) =
        (plan.document().settings, plan.active_consumers() - usize::from(consumer.is_active()));
    if left < settings.fewest_consumers() {
        return format!(
            "it cannot be drained: {}, and only {} would be left; add a consumer or lower the fanout first",
            settings.need_for_consumers(),
            counted(left, "active consumer"),
        );
    }
    let urgent = if Standstill::of(plan, fleet.facts()).is_some() { " --urgent" } else { "" };
    let wait = if all_report { " --wait" } else { "" };
    format!("keep it out of the lists first, with `allot drain {pool} {id}{urgent}{wait}`")
}

fn about_lists_left(fleet: &FleetView, id: &Id) -> Option<String> {
    let (pool, lists) =
        (&fleet.snapshot.pool, fleet.snapshot.report().ok()?.consumers.get(id)?.load);
    let lists = (lists > 0).then(|| counted(lists as usize, "list"))?;
    Some(match Standstill::of(&fleet.plan, fleet.facts()) {
        Some(Standstill { state, .. }) => format!(
            "it stays in {lists} while the rollout is {state}; `allot drain {pool} {id} --urgent` gets it out now"
        ),
        None => format!("the rollout has yet to take it out of {lists}"),
    })
}

fn about_unconfirmed(holders: usize) -> Option<String> {
    (holders > 0).then(|| {
        format!(
            "no check-in confirms a list for {}, so waiting alone will not make it safe; \
             have producers fetch with `--check-in`, or go by the consumer's own traffic",
            counted(holders, "holder")
        )
    })
}
