//! The consumers that are kept out of the lists, each with the write that is behind that.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use futures_util::TryFutureExt;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Timelines;
use crate::pool::{Document, Id, OutState};
use crate::service::{Cost, Error, Snapshot};
use crate::store::{Absence, Cause, Causes, rfc_3339};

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
    /// Groups some absences by the writes behind them. The newest write comes first.
    fn all(absences: Vec<Absence>, causes: &Causes) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for absence in absences {
            let ((by, since), (consumer, state)) = (causes.get(&absence).cloned().unzip(), absence);
            let version = by.as_ref().map(|cause| cause.version);
            let new = || Self { consumers: Vec::new(), state, since: since.map(rfc_3339), by };
            groups.entry((version, state)).or_insert_with(new).consumers.push(consumer);
        }
        groups.into_values().rev().collect()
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

/// What has been found under one document. No other write changes who is out, or why.
#[derive(Default)]
pub(super) struct KnownCauses {
    document: Weak<Document>,
    found: Arc<Causes>,
}

impl Timelines {
    /// Returns who is out in a snapshot, with some consumers that it has `removed`. The answer does
    /// without the history if need be.
    pub async fn out(
        &'static self,
        snapshot: &Snapshot,
        removed: Vec<Id>,
    ) -> Result<Vec<OutGroup>, Error> {
        let kept_out = snapshot.plan()?.document().out().map(|(id, state)| (id.clone(), state));
        let absences =
            Vec::from_iter(kept_out.chain(removed.into_iter().map(|id| (id, OutState::Removed))));
        if absences.is_empty() {
            return Ok(Vec::new());
        }
        // Where the pool is stale, the database may hold another history.
        let search =
            self.confirm(&snapshot.pool).and_then(|()| self.causes(snapshot, absences.clone()));
        let causes = self.if_at_hand(search).await.unwrap_or_default();
        let cost = Cost::of_ids(absences.len());
        self.pools.workers.run(cost, move |_| Ok(OutGroup::all(absences, &causes))).await
    }

    /// Returns those of the consumers that a snapshot lacks and an earlier version had. The history
    /// is read only if it lacks any.
    pub async fn former_consumers<'a>(
        &'static self,
        snapshot: &Snapshot,
        consumers: impl IntoIterator<Item = &'a Id>,
    ) -> Result<Vec<Id>, Error> {
        let absent = consumers.into_iter().filter(|id| !snapshot.has_consumer(id));
        let removals = Vec::from_iter(absent.map(|id| (id.clone(), OutState::Removed)));
        if removals.is_empty() {
            return Ok(Vec::new());
        }
        let (causes, mut former) = (self.causes(snapshot, removals.clone()).await?, Vec::new());
        for removal in removals {
            if causes.contains_key(&removal) || self.has_had(snapshot, &removal.0).await? {
                former.push(removal.0);
            }
        }
        Ok(former)
    }

    /// Decides about a consumer whose removal was not found. That row may have been pruned, or be
    /// missing, and only a reading of the whole history would notice the latter.
    async fn has_had(&'static self, snapshot: &Snapshot, consumer: &Id) -> Result<bool, Error> {
        if snapshot.plan().is_ok_and(|plan| plan.drains().of_absent(consumer, 0).is_some()) {
            return Ok(true);
        }
        let (_, timeline) = self.whole(&snapshot.pool, None).await?;
        Ok(timeline.has_had(consumer, snapshot.version()))
    }

    async fn causes(
        &'static self,
        snapshot: &Snapshot,
        mut wanted: Vec<Absence>,
    ) -> Result<Arc<Causes>, Error> {
        let (pool, version) = (snapshot.pool.clone(), snapshot.version());
        let document = snapshot.plan().map(|plan| Arc::downgrade(plan.document())).ok();
        let known = self.causes.of(&pool);
        // Others wait for this too, so it must not end when our client leaves.
        let search = async move {
            let mut known = known.lock().await;
            if !document.as_ref().is_some_and(|it| it.ptr_eq(&known.document)) {
                *known =
                    KnownCauses { document: document.unwrap_or_default(), found: Arc::default() };
            }
            wanted.retain(|absence| !known.found.contains_key(absence));
            if !wanted.is_empty() {
                let found = self.pools.store.causes(&pool, version, wanted).await?;
                Arc::make_mut(&mut known.found).extend(found);
            }
            Ok(known.found.clone())
        };
        tokio::spawn(search).await?
    }
}
