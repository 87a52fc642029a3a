//! What follows from the producers that still run an older list than they have now.

use std::collections::BTreeSet;

use super::FleetView;
use super::leavers::leavers;
use crate::plan::{Failover, FirstChoices};
use crate::pool::Id;
use crate::service::{Error, OutGroup};

impl FleetView {
    /// Returns the list that a producer last confirmed, if that is not the one that it has now.
    pub fn older_list(&self, producer: &Id) -> Option<impl Iterator<Item = &Id>> {
        let (version, lists) = (self.facts().last_confirmed(producer)?, &self.timeline.lists);
        let mut list = lists.run_at(producer, version).peekable();
        (list.peek().is_some() && !lists.is_current(producer, version)).then_some(list)
    }

    /// Returns the producers that are known to run another list than they have now, with that list.
    /// Those that have left the roster count while they are heard.
    fn older_lists(&self) -> impl Iterator<Item = (&Id, impl Iterator<Item = &Id>)> {
        let running = leavers(self).filter_map(|(id, is_running)| is_running.then_some(id));
        let heard = self.check_ins.producers.keys().filter(|id| self.snapshot.is_in_roster(id));
        heard.chain(running).filter_map(|id| Some((id, self.older_list(id)?)))
    }

    /// Says where a consumer's producers would fail over to, by the lists that they have confirmed.
    /// One that has confirmed none counts with the list that it has now.
    pub fn failover(&self, consumer: &Id) -> Result<Failover, Error> {
        self.check_has_had(consumer)?;
        let plan = &self.plan;
        let older =
            self.older_lists().filter_map(|(id, list)| FirstChoices::of(list, plan.weight(id)));
        let present = plan
            .lists()
            .zip(plan.producers_weighed())
            .filter(|((id, _), _)| self.older_list(id).is_none());
        let present = present.filter_map(|((_, list), (.., weight))| {
            FirstChoices::of(plan.consumer_ids(list), weight)
        });
        Ok(Failover::among(plan, consumer, present.chain(older)))
    }

    /// Returns the consumers that are kept out, and the removed ones that a producer is known to use.
    pub fn out(&self) -> Vec<OutGroup> {
        let in_use = self.older_lists().flat_map(|(_, list)| list);
        let removed = BTreeSet::from_iter(in_use.filter(|id| !self.snapshot.has_consumer(id)));
        OutGroup::all(&self.plan, self.snapshot.version(), removed, &self.timeline)
    }
}
