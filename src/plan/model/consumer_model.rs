//! What follows from a document's consumers alone. Each part is worked out when first needed.

use std::sync::{Arc, OnceLock};

use super::{ConsumerClasses, Rates, Topology};
use crate::pool::{Document, Spread};

#[derive(Debug)]
pub struct ConsumerModel {
    document: Arc<Document>,
    as_one_zone: OnceLock<Arc<Topology>>,
    by_zone: OnceLock<Arc<Topology>>,
    classes: OnceLock<ConsumerClasses>,
    rates: OnceLock<Rates>,
}

impl ConsumerModel {
    pub fn new(document: Arc<Document>) -> Self {
        let (as_one_zone, by_zone, classes, rates) = Default::default();
        Self { document, as_one_zone, by_zone, classes, rates }
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    /// Returns the topology that lists must be valid in, which has zones unless `spread` is `none`.
    pub fn topology(&self) -> &Arc<Topology> {
        self.topology_with_zones(self.document.settings.spread == Spread::Zone)
    }

    pub fn topology_with_zones(&self, has_zones: bool) -> &Arc<Topology> {
        let topology = if has_zones { &self.by_zone } else { &self.as_one_zone };
        topology.get_or_init(|| Topology::of(&self.document, has_zones).into())
    }

    pub fn classes(&self) -> &ConsumerClasses {
        self.classes.get_or_init(|| ConsumerClasses::of(self.topology_with_zones(true)))
    }

    pub fn rates(&self) -> &Rates {
        self.rates.get_or_init(|| Rates::of(self.topology(), self.classes()))
    }
}
