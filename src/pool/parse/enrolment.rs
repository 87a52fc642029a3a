//! What a producer says about itself when it enrols.

use super::members::Description;
use super::node::{self, Shape};
use crate::pool::{Id, Invalid, Producer};

const FIELDS: &[&str] = &["address", "weight", "zone"];

/// A field that is left out or `""`, as an unset variable gives, stays as it is. `null` resets it.
#[derive(Clone, Default)]
pub struct Enrolment {
    values: Producer,
    given: Vec<&'static str>,
}

impl Enrolment {
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let mut enrolment = Self::default();
        node::with_root(bytes, |root| {
            root.fields(FIELDS, |field, value| {
                if value.shape() == Shape::Null || !value.is_empty() {
                    enrolment.given.push(field);
                }
                enrolment.values.set(field, value)
            })
        })?;
        Ok(enrolment)
    }

    /// The producer `id`, after it has said this.
    pub fn applied_to(&self, id: &Id, before: &Producer) -> Producer {
        let source = |field| if self.given.contains(&field) { &self.values } else { before };
        let mut producer = Producer {
            address: source("address").address.clone(),
            weight: source("weight").weight,
            zone: source("zone").zone.clone(),
        };
        producer.normalize(id);
        producer
    }
}
