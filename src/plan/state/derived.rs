//! What follows from a document. Plans that have the same document share it.

use std::sync::{Arc, OnceLock};

use crate::plan::model::ConsumerModel;
use crate::plan::solver::hash::Rendezvous;
use crate::pool::Document;

/// Each part takes a pass over the consumers, which an enrolment must not pay for again.
#[derive(Debug)]
pub struct Derived {
    pub consumers: ConsumerModel,
    rendezvous: OnceLock<Rendezvous>,
    has_drains: OnceLock<bool>,
    consumer_text_bytes: OnceLock<usize>,
}

impl Derived {
    pub fn new(document: Arc<Document>) -> Self {
        let (rendezvous, has_drains, consumer_text_bytes) = Default::default();
        Self {
            consumers: ConsumerModel::new(document),
            rendezvous,
            has_drains,
            consumer_text_bytes,
        }
    }

    pub fn rendezvous(&self) -> &Rendezvous {
        let consumers = &self.consumers;
        self.rendezvous.get_or_init(|| Rendezvous::new(consumers.document(), consumers.topology()))
    }

    pub fn has_drains(&self) -> bool {
        *self.has_drains.get_or_init(|| self.consumers.document().has_drains())
    }

    pub fn consumer_text_bytes(&self) -> usize {
        let consumers = &self.consumers.document().consumers;
        let total = || {
            consumers.iter().map(|(id, it)| 2 * id.as_str().len() + it.labels.json_bytes()).sum()
        };
        *self.consumer_text_bytes.get_or_init(total)
    }
}
