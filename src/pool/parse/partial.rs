//! A document can leave the consumers, the producers or both to another writer, such as `sync`.

use super::adoption::Adoption;
use super::submission::Submission;
use crate::pool::document::Document;
use crate::pool::error::{Flaw, Invalid};
use crate::pool::lints;
use crate::pool::member::{Consumer, Producer};
use crate::pool::settings::Settings;
use crate::pool::value::Id;

/// The parts of a pool's document that a write leaves as they are.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Kept {
    pub consumers: bool,
    pub producers: bool,
}

/// A document that cannot be checked until the pool has given it the parts that it keeps.
#[derive(Clone)]
pub struct PartialSubmission {
    pub settings: Settings,
    pub(super) consumers: Vec<(Id, Consumer)>,
    pub(super) producers: Vec<(Id, Producer)>,
    pub(super) adopt: Vec<(Id, Adoption)>,
    pub(super) kept: Kept,
}

impl PartialSubmission {
    /// Counts the consumers and the producers that it has itself.
    pub fn sizes(&self) -> (usize, usize) {
        (self.consumers.len(), self.producers.len())
    }

    /// Takes the kept parts from the `present` document, and checks and lints the result. A pool
    /// that is being created has nothing to keep, and starts with what the submission has.
    pub fn completed_by(self, present: Option<&Document>) -> Result<Submission, Invalid> {
        let Self { settings, consumers, producers, adopt, kept } = self;
        let consumers = match present {
            Some(present) if kept.consumers => present.consumers.clone(),
            None if kept.consumers && consumers.is_empty() => {
                let detail = "the pool is new or retired, so it has no consumers to keep; create it \
                              with `allot sync` first, or give some to start with";
                return Err(Flaw::TooFewConsumers.because(detail).at("consumers"));
            }
            _ => consumers,
        };
        let document = match present.filter(|_| kept.producers) {
            Some(present) => present.with_settings_and_consumers(settings, consumers, None)?,
            None => Document::new(settings, consumers, producers)?,
        };
        Ok(Submission { lints: lints::of_document(&document), document, adopt })
    }
}
