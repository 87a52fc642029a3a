//! The consumers that a drain is for.

use std::collections::BTreeSet;

use crate::pool::{Consumer, Id, Label, Zone};
use crate::service::{Error, Snapshot};

pub enum DrainTarget {
    Consumers(BTreeSet<Id>),
    Zone(Zone),
    Label(Label),
}

impl DrainTarget {
    pub(super) fn includes(&self, id: &Id, consumer: &Consumer) -> bool {
        match self {
            Self::Consumers(ids) => ids.contains(id),
            Self::Zone(zone) => consumer.zone.as_ref() == Some(zone),
            Self::Label(label) => consumer.labels.contains(label),
        }
    }

    /// Returns those of its consumers that have left the pool, sorted. Where it names ids, those
    /// are the `former` ones. It fails if it names something that the pool does not know.
    pub(super) fn absent_consumers(
        &self,
        snapshot: &Snapshot,
        former: &[Id],
        is_drained: bool,
    ) -> Result<Vec<Id>, Error> {
        match self {
            Self::Consumers(ids) => {
                snapshot.check_has_had(ids, former)?;
                Ok(former.to_vec())
            }
            Self::Label(label) => snapshot.check_has_label(label).map(|()| Vec::new()),
            // A zone's drain is for those that are in it now. Undoing it also reaches those that
            // have left since.
            Self::Zone(zone) => {
                let absent = snapshot.plan()?.drains().absent.iter().filter(|_| !is_drained);
                let in_zone = absent.filter(|(_, drain)| drain.zone.as_ref() == Some(zone));
                let in_zone = Vec::from_iter(in_zone.map(|(id, _)| id.clone()));
                if in_zone.is_empty() {
                    snapshot.check_has_zone(zone)?;
                }
                Ok(in_zone)
            }
        }
    }
}
