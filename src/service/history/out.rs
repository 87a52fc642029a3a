//! The consumers that are kept out of the lists, each with the write that is behind that.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Timelines;
use crate::plan::Plan;
use crate::pool::{Id, OutState};
use crate::service::{Cost, Error, Snapshot};
use crate::store::{Cause, Timeline, Version, rfc_3339};

/// The consumers that one write took out.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct OutGroup {
    pub consumers: Vec<Id>,
    pub state: OutState,
    /// The time of that write. It is left out if the history cannot be read now.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    pub since: Option<String>,
    /// That write. It is left out if the history cannot be read now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Cause>,
}

impl OutGroup {
    /// Returns the groups of a version's `plan`, and of some consumers that it has `removed`. The
    /// newest write comes first.
    pub fn all<'a>(
        plan: &'a Plan,
        version: Version,
        removed: impl IntoIterator<Item = &'a Id>,
        timeline: &Timeline,
    ) -> Vec<Self> {
        let Timeline { journal, spells, .. } = timeline;
        let causes =
            spells.between(version, version).map(|it| ((&it.consumer, it.state), it.cause));
        let causes: HashMap<_, _> = causes.collect();
        let kept_out =
            plan.document().out().map(|(id, state)| (causes.get(&(id, state)).copied(), state, id));
        let removed = removed.into_iter().map(|id| (spells.removal_of(id), OutState::Removed, id));
        let mut groups = BTreeMap::<_, Vec<Id>>::new();
        for (cause, state, id) in kept_out.chain(removed) {
            groups.entry((cause, state)).or_default().push(id.clone());
        }
        let group = |((cause, state), consumers): ((Option<Version>, _), _)| Self {
            consumers,
            state,
            since: cause.and_then(|cause| journal.line(cause)).map(|line| rfc_3339(line.at)),
            by: cause.and_then(|cause| journal.cause(cause)).cloned(),
        };
        groups.into_iter().rev().map(group).collect()
    }

    /// Returns words such as `drained by alice at 14:00`, with the time as `show_time` spells it.
    pub fn in_words(&self, show_time: impl Fn(&str) -> String) -> String {
        let state = match self.state {
            OutState::Leaving => "marked as leaving",
            OutState::ZeroWeight => "set to weight 0",
            OutState::Down => "taken out for being down",
            OutState::Drained => "drained",
            OutState::Removed => "still in use, though removed",
        };
        match self.by.as_ref().zip(self.since.as_ref()) {
            Some((Cause { actor, .. }, time)) => {
                format!("{state} by {actor} at {}", show_time(time))
            }
            None => state.to_owned(),
        }
    }

    pub fn reason(&self) -> Option<&str> {
        self.by.as_ref()?.reason.as_deref()
    }
}

impl Timelines {
    /// Returns who is out in a snapshot. The history is read only if anybody is, and the answer does
    /// without it if need be.
    pub async fn out(&'static self, snapshot: &Snapshot) -> Result<Vec<OutGroup>, Error> {
        let (plan, version) = (snapshot.plan()?.clone(), snapshot.version());
        if plan.document().out().next().is_none() {
            return Ok(Vec::new());
        }
        let timeline = self
            .newest_if_at_hand(&snapshot.pool)
            .await
            .map(|(_, timeline)| timeline)
            .unwrap_or_default();
        let cost = Cost::of_ids(plan.document().consumers.len());
        self.pools
            .workers
            .run(cost, move |_| Ok(OutGroup::all(&plan, version, [], &timeline)))
            .await
    }
}
