//! Besides its id, a consumer or a producer may have an address, a weight, a zone and labels.
//! A producer may also have a pin.
//!
//! The doc comments of [`Consumer`], [`Producer`] and their serialized fields are also their
//! descriptions in the OpenAPI document.

use std::ops::Deref;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::value::{Address, Id, Labels, Weight, Zone};

/// The canonical form puts this many bytes around each member's id.
pub const ID_PUNCTUATION_BYTES: usize = r#""":{},"#.len();

/// The two kinds of member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Consumer,
    Producer,
}

impl Role {
    pub const BOTH: [Self; 2] = [Self::Consumer, Self::Producer];
}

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
    /// What people want to note about it, such as its rack. Labels play no part in a plan.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, String>))]
    pub labels: Labels,
    /// If true, it leaves every list as if it were drained, so that it can be removed afterwards.
    /// Without this field it gets its places back.
    #[serde(rename = "leaving", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_leaving: bool,
    /// Only the drain routes drain a consumer, and a drain is no part of the canonical form.
    #[serde(skip)]
    pub is_drained: bool,
    /// The setting `health` has taken it out. That is no part of the canonical form either.
    #[serde(skip)]
    pub is_down: bool,
}

/// Why a consumer is kept out of the lists.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum OutState {
    Drained,
    Leaving,
    #[strum(to_string = "at weight 0")]
    ZeroWeight,
    Down,
    Removed,
}

impl Consumer {
    /// Returns all that keeps it out of the lists. What a person has decided comes first.
    pub fn out_states(&self) -> impl Iterator<Item = OutState> + use<> {
        let states = [
            (OutState::Drained, self.is_drained),
            (OutState::Leaving, self.is_leaving),
            (OutState::ZeroWeight, self.weight.thousandths() == 0),
            (OutState::Down, self.is_down),
        ];
        states.into_iter().filter_map(|(state, holds)| holds.then_some(state))
    }

    pub fn address_or<'a>(&'a self, id: &'a Id) -> &'a str {
        self.address.as_ref().map_or(id.as_str(), Address::as_str)
    }

    pub fn is_active(&self) -> bool {
        self.is_in_service() && !self.is_down
    }

    /// Tells whether people want it in lists, as they do even while it is down.
    pub fn is_in_service(&self) -> bool {
        self.weight.thousandths() > 0 && !self.is_drained && !self.is_leaving
    }

    /// Tells whether it is drained, leaving or down, so that its places are remembered.
    pub fn is_set_aside(&self) -> bool {
        self.is_drained || self.is_leaving || self.is_down
    }

    /// Drops an address that only repeats the id, which is the default.
    pub(super) fn drop_default_address(&mut self, id: &Id) {
        self.address.take_if(|address| address.as_str() == id.as_str());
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
    /// What people want to note about it, such as its rack. Labels play no part in a plan.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, String>))]
    pub labels: Labels,
    /// The consumer that is its primary whenever that is active. Only a listed producer has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub pin: Option<Id>,
}

impl Producer {
    /// A plain producer is one of which nothing is known but its id.
    pub const PLAIN: &Self =
        &Self { address: None, weight: Weight::ONE, zone: None, labels: Labels::NONE, pin: None };

    /// Returns whether the producer has no zone, no pin and the default weight. Unlike a plain
    /// producer, it may have an address and labels, which the planner ignores.
    pub fn is_ordinary(&self) -> bool {
        self.zone.is_none() && self.pin.is_none() && self.weight.is_default()
    }

    pub fn is_plain(&self) -> bool {
        self == Self::PLAIN
    }

    /// Drops an address that only repeats the id, which is the default.
    pub(super) fn drop_default_address(&mut self, id: &Id) {
        self.address.take_if(|address| address.as_str() == id.as_str());
    }
}

/// This list holds the producers that are not plain, sorted by id. It keeps their total sizes, so
/// that a write need not add them up again.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Described {
    producers: Vec<(Id, Producer)>,
    /// The indices of those that have a pin.
    pinned: Vec<usize>,
    /// Their ids and their labels take this many bytes in all.
    pub text_bytes: usize,
    /// Their fields take at most this many bytes in the canonical form.
    pub(super) max_field_bytes: usize,
}

impl From<Vec<(Id, Producer)>> for Described {
    fn from(mut producers: Vec<(Id, Producer)>) -> Self {
        producers.shrink_to_fit();
        let pinned = producers.iter().positions(|(_, it)| it.pin.is_some()).collect();
        let text_bytes =
            producers.iter().map(|(id, it)| id.as_str().len() + it.labels.json_bytes());
        let field_bytes = producers.iter().map(|(_, it)| {
            let pin_bytes = it.pin.as_ref().map_or(0, |pin| pin.as_str().len());
            pin_bytes + max_field_bytes(&it.address, &it.zone, &it.labels)
        });
        Self { pinned, text_bytes: text_bytes.sum(), max_field_bytes: field_bytes.sum(), producers }
    }
}

impl Described {
    /// Returns each producer that has a pin, with the consumer that it is pinned to.
    pub fn pins(&self) -> impl Iterator<Item = (&Id, &Id)> + Clone {
        let pinned = self.pinned.iter().map(|&index| &self.producers[index]);
        pinned.filter_map(|(id, producer)| Some((id, producer.pin.as_ref()?)))
    }

    pub fn has_pins(&self) -> bool {
        !self.pinned.is_empty()
    }
}

impl Deref for Described {
    type Target = [(Id, Producer)];

    fn deref(&self) -> &Self::Target {
        &self.producers
    }
}

/// Returns an upper bound on the length of a member's fields in the canonical form.
pub fn max_field_bytes(address: &Option<Address>, zone: &Option<Zone>, labels: &Labels) -> usize {
    /// The names of the fields, their punctuation and the longest weight all fit in this.
    const OVERHEAD: usize = 88;
    let address_bytes = address.as_ref().map_or(0, |address| address.as_str().len());
    // At worst, each byte of a zone or a label is escaped with a backslash.
    let zone_bytes = zone.as_ref().map_or(0, |zone| 2 * zone.as_str().len());
    OVERHEAD + address_bytes + zone_bytes + 2 * labels.json_bytes()
}
