//! Who may still send to a consumer, and so whether it can be switched off.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::FleetView;
use super::leavers::{NAMED_FOR, has_signed_off};
use crate::plan::pacing::CheckIns;
use crate::pool::Id;
use crate::service::Error;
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
}

impl Holders {
    /// What `idle` means, for a person who is about to act on it.
    pub const IDLE_MEANS: &str =
        "every producer has confirmed a list without it, though open connections may linger";

    pub fn of(fleet: &FleetView, consumer: &Id) -> Result<Self, Error> {
        let FleetView { snapshot, plan, timeline, .. } = fleet;
        if !timeline.has_had(consumer, snapshot.version()) {
            snapshot.consumer(consumer)?;
        }
        let facts = fleet.facts();
        let may_use = |producer: &Id| {
            let from = facts.oldest_in_use(producer);
            from.is_none_or(|from| timeline.lists.may_have_named(producer, consumer, from))
        };
        let mut holders = Vec::from_iter(plan.roster().iter().filter(|id| may_use(id)).cloned());
        let mut silent = Vec::new();
        for (producer, is_running) in leavers(fleet).filter(|(id, _)| may_use(id)) {
            if is_running { &mut holders } else { &mut silent }.push(producer.clone());
        }
        holders.sort();
        silent.sort();
        // Even without holders, it may get traffic from a hashed list, or one that is yet to come.
        let idle = holders.is_empty()
            && !plan.document().settings.answers_any_id()
            && !plan.rollout().pending.iter().any(|(_, pending)| pending.list.contains(consumer));
        let drain = plan.drains().of_absent(consumer, facts.now);
        Ok(Self { idle, holders, silent, drained_until: drain.map(|drain| rfc_3339(drain.until)) })
    }
}

/// Returns the producers outside the roster that may run a list, each with whether it is taken to
/// be running.
fn leavers(fleet: &FleetView) -> impl Iterator<Item = (&Id, bool)> {
    let (departures, heard, now) =
        (fleet.timeline.lists.departures(), &fleet.check_ins.producers, fleet.now);
    // A restore may have lost the check-ins of any of them.
    let is_just_restored = now - fleet.facts().restored_at() < CheckIns::TIME_TO_BE_HEARD;
    let could_be_heard = fleet.could_hear_everyone && !is_just_restored;
    let once_heard = heard.iter().filter(move |&(id, heard)| {
        !fleet.snapshot.is_in_roster(id) && !has_signed_off(departures.get(id).copied(), heard)
    });
    let once_heard = once_heard
        .map(move |(id, heard)| (id, now - heard.at <= CheckIns::ALIVE || !could_be_heard));
    let never_heard = departures.iter().filter(move |&(id, departure)| {
        !departure.is_voluntary && now - departure.at <= NAMED_FOR && !heard.contains_key(id)
    });
    once_heard.chain(never_heard.map(move |(id, _)| (id, is_just_restored)))
}
