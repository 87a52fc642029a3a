//! What follows from a plan's document or its producers, and is worked out when it is first needed.

use std::sync::{Arc, OnceLock, Weak};

use super::model::{Census, Peers, Rates, Topology};
use super::strategy::hash::Rendezvous;
use super::{Plan, Turnover};
use crate::pool::{Document, Spread};

/// Plans that have one document share it.
#[derive(Debug, Default)]
pub struct Derived {
    /// As one zone, and by zone.
    topologies: [OnceLock<Arc<Topology>>; 2],
    peers: OnceLock<Peers>,
    rates: OnceLock<Rates>,
    rendezvous: OnceLock<Rendezvous>,
    consumer_id_bytes: OnceLock<usize>,
    pub turnover: OnceLock<(Weak<Document>, Arc<Turnover>)>,
}

impl Plan {
    pub(super) fn topology(&self) -> &Arc<Topology> {
        self.topology_with_zones(self.document.settings.spread == Spread::Zone)
    }

    pub(super) fn topology_with_zones(&self, has_zones: bool) -> &Arc<Topology> {
        self.derived.topologies[usize::from(has_zones)]
            .get_or_init(|| Topology::of(&self.document, has_zones).into())
    }

    pub(crate) fn active_consumers(&self) -> usize {
        self.topology().len()
    }

    pub(super) fn peers(&self) -> &Peers {
        self.derived.peers.get_or_init(|| Peers::of(self.topology_with_zones(true)))
    }

    pub(super) fn rates(&self) -> &Rates {
        self.derived.rates.get_or_init(|| Rates::of(self.topology(), self.peers()))
    }

    /// What answers for producers outside the roster, if the pool answers them.
    pub(crate) fn rendezvous(&self) -> Option<&Rendezvous> {
        self.document.settings.answers_any_id().then(|| self.hasher())
    }

    pub(super) fn hasher(&self) -> &Rendezvous {
        self.derived.rendezvous.get_or_init(|| Rendezvous::new(&self.document, self.topology()))
    }

    /// How long the ids are in all: of the consumers, and of the producers that are not plain.
    pub(crate) fn id_bytes(&self) -> [usize; 2] {
        let Document { consumers, described, .. } = &*self.document;
        let lengths = || consumers.iter().map(|(id, _)| id.as_str().len()).sum();
        let consumers = *self.derived.consumer_id_bytes.get_or_init(lengths);
        [consumers, described.id_bytes + self.enrolments.id_bytes()]
    }

    /// `None` if no producer has a zone or a weight.
    pub(super) fn census(&self) -> Option<&Census> {
        let census = self.census.get_or_init(|| {
            let are_alike = self.descriptions().all(|(_, producer)| producer.is_ordinary());
            (!are_alike).then(|| Census::of(self.producers_described().map(|(_, it)| it)))
        });
        census.as_ref()
    }
}
