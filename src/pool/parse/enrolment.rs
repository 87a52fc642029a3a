//! A producer that enrols may give its address, its weight, its zone and its labels.

use super::description::Description;
use super::labels::LabelEdits;
use super::syntax::{self, Shape};
use crate::pool::error::Invalid;
use crate::pool::fields;
use crate::pool::member::Producer;
use crate::pool::value::Id;

/// An enrolment holds the changes that a producer makes to its own description.
///
/// `null` resets a field. A field that is left out keeps its value, and so does one that is `""`,
/// because that is what an unset variable gives.
#[derive(Clone, Default)]
pub struct Enrolment {
    values: Producer,
    /// Only these fields of `values` apply.
    given: Vec<&'static str>,
    labels: LabelEdits,
}

impl Enrolment {
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let mut enrolment = Self::default();
        syntax::with_root(bytes, |root| {
            root.fields(fields::ENROLMENT, |field, value| {
                if field == "labels" {
                    enrolment.labels = LabelEdits::read(value)?;
                    return enrolment.labels.check_for_enrolment();
                }
                if value.shape() == Shape::Null || !value.is_empty() {
                    enrolment.given.push(field);
                }
                enrolment.values.set(field, value)
            })
        })?;
        Ok(enrolment)
    }

    /// Returns the description that the producer `id` has after this enrolment.
    pub fn applied_to(&self, id: &Id, before: &Producer) -> Producer {
        let source = |field| if self.given.contains(&field) { &self.values } else { before };
        let mut producer = Producer {
            address: source("address").address.clone(),
            weight: source("weight").weight,
            zone: source("zone").zone.clone(),
            labels: self.labels.applied_to(&before.labels),
            pin: before.pin.clone(),
        };
        producer.drop_default_address(id);
        producer
    }
}
