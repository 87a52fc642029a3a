//! What follows from the producers that still run an older list than they have now.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::FleetView;
use super::leavers::leavers;
use crate::plan::{Failover, FirstChoices};
use crate::pool::Id;
use crate::service::Error;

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
        let heard = self.check_ins.producers().ids().filter(|id| self.snapshot.is_in_roster(id));
        heard.chain(running).filter_map(|id| Some((id, self.older_list(id)?)))
    }

    /// Says where a consumer's producers would fail over to, by the lists that they have confirmed.
    /// One that has confirmed none counts with the list that it has now.
    pub fn failover(&self, consumer: &Id) -> Result<Failover, Error> {
        let present = self.snapshot.first_choices(consumer).into_iter().flatten();
        let present = present.filter(|list| self.older_list(list.producer).is_none());
        let older = self.older_lists().filter_map(|(id, list)| FirstChoices::of(id, list));
        let unit = self.snapshot.report()?.unit();
        Ok(Failover::among(&self.plan, unit, consumer, present.chain(older)))
    }

    /// Returns how much more, or less, each consumer leads by the lists that producers have confirmed
    /// than by those that they have now. A consumer that leads the same is left out.
    pub fn extra_primaries(&self) -> HashMap<&Id, f64> {
        let (plan, mut thousandths) = (&self.plan, HashMap::<_, i64>::new());
        for (producer, mut older) in self.older_lists() {
            let weight = plan.weight(producer).thousandths() as i64;
            let present =
                plan.roster().get(producer.as_str()).map(|list| plan.consumer_id(list[0]));
            for (primary, change) in [(older.next(), weight), (present, -weight)] {
                if let Some(primary) = primary {
                    *thousandths.entry(primary).or_default() += change;
                }
            }
        }
        let differing = thousandths.into_iter().filter(|&(_, extra)| extra != 0);
        differing.map(|(consumer, extra)| (consumer, extra as f64 / 1000.0)).collect()
    }

    /// Returns the removed consumers that a producer is known to use, sorted.
    pub(super) fn removed_and_in_use(&self) -> Vec<Id> {
        let in_use = self.older_lists().flat_map(|(_, list)| list);
        let removed = BTreeSet::from_iter(in_use.filter(|id| !self.snapshot.has_consumer(id)));
        removed.into_iter().cloned().collect()
    }
}
