//! What a document says about one consumer or producer, besides its id.

use std::ops::Deref;

use serde::Serialize;

use super::{Address, Id, Weight, Zone};

/// What a document says about one consumer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Consumer {
    /// What producers connect to. Left out, it is the id.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub address: Option<Address>,
    /// Its part of the load, relative to the others. Left out, it is 1; 0 drains the consumer.
    #[serde(default, skip_serializing_if = "Weight::is_default")]
    #[cfg_attr(feature = "server", schema(value_type = f64, minimum = 0, maximum = 1_000_000))]
    pub weight: Weight,
    /// Its failure domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub zone: Option<Zone>,
    /// Set by the drain routes alone, and no part of the canonical form.
    #[serde(skip)]
    pub is_drained: bool,
}

impl Consumer {
    pub fn address_or<'a>(&'a self, id: &'a Id) -> &'a str {
        self.address.as_ref().map_or(id.as_str(), Address::as_str)
    }

    pub fn is_active(&self) -> bool {
        self.weight.thousandths() > 0 && !self.is_drained
    }
}

/// What is known about one producer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Producer {
    /// Where it can be reached. It plays no part in a plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub address: Option<Address>,
    /// How much it sends, relative to the others. Left out, it is 1.
    #[serde(default, skip_serializing_if = "Weight::is_default")]
    #[cfg_attr(feature = "server", schema(value_type = f64, minimum = 0.001, maximum = 1_000_000))]
    pub weight: Weight,
    /// Where it wants its primary.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub zone: Option<Zone>,
}

impl Producer {
    pub const PLAIN: &Self = &Self { address: None, weight: Weight::ONE, zone: None };

    /// Whether the planner sees nothing special in it.
    pub fn is_ordinary(&self) -> bool {
        self.zone.is_none() && self.weight.is_default()
    }

    pub fn is_plain(&self) -> bool {
        self == Self::PLAIN
    }
}

/// Producers that are not plain, sorted by id.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Described {
    producers: Vec<(Id, Producer)>,
    /// The length of all their ids.
    pub id_bytes: usize,
    /// At least that of all their fields, in the canonical form.
    pub field_bytes: usize,
}

impl From<Vec<(Id, Producer)>> for Described {
    fn from(mut producers: Vec<(Id, Producer)>) -> Self {
        producers.shrink_to_fit();
        Self {
            id_bytes: producers.iter().map(|(id, _)| id.as_str().len()).sum(),
            field_bytes: producers.iter().map(|(_, it)| field_bytes(&it.address, &it.zone)).sum(),
            producers,
        }
    }
}

impl Deref for Described {
    type Target = [(Id, Producer)];

    fn deref(&self) -> &Self::Target {
        &self.producers
    }
}

/// At least the length of a member's fields in the canonical form.
pub(super) fn field_bytes(address: &Option<Address>, zone: &Option<Zone>) -> usize {
    /// More than the fields without their names.
    const FIXED: usize = 48;
    // At worst each byte of a zone is escaped.
    FIXED
        + address.as_ref().map_or(0, |it| it.as_str().len())
        + zone.as_ref().map_or(0, |it| 2 * it.as_str().len())
}
