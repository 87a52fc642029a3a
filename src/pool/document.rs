//! A valid pool document, the rules that make it so, and its canonical form.

use std::collections::BTreeMap;
use std::hash::Hash;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize, Serializer};

use super::{Flaw, Id, Invalid, Settings, Spread, Strategy, Weight, Zone, folded, limits};

/// What a document says about one consumer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Consumer {
    /// What producers connect to. Left out, it is the id.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub address: Option<Id>,
    /// Its part of the load, relative to the others. Left out, it is 1; 0 drains the consumer.
    #[serde(default, skip_serializing_if = "Weight::is_default")]
    #[cfg_attr(feature = "server", schema(value_type = f64, minimum = 0, maximum = 1_000_000))]
    pub weight: Weight,
    /// Its failure domain.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub zone: Option<Zone>,
}

impl Consumer {
    pub fn is_active(&self) -> bool {
        self.weight.thousandths() > 0
    }
}

/// A pool's settings and members, each sorted by id. It serializes as its canonical form.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Document {
    #[serde(flatten)]
    pub settings: Settings,
    #[serde(serialize_with = "as_map")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, Consumer>))]
    pub consumers: Vec<(Id, Consumer)>,
    #[serde(serialize_with = "as_map_of_empty_objects")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, Object>))]
    pub producers: Vec<Id>,
}

fn as_map<S: Serializer>(consumers: &[(Id, Consumer)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(consumers.iter().map(|(id, consumer)| (id, consumer)))
}

fn as_map_of_empty_objects<S: Serializer>(ids: &[Id], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(ids.iter().map(|id| (id, BTreeMap::<(), ()>::new())))
}

impl Document {
    /// Takes members that are sorted by id, without repeats, and holds them to every rule.
    pub fn new(
        settings: Settings,
        mut consumers: Vec<(Id, Consumer)>,
        producers: Vec<Id>,
    ) -> Result<Self, Invalid> {
        for (id, consumer) in &mut consumers {
            consumer.address.take_if(|address| address == id);
        }
        let document = Self { settings, consumers, producers };
        document.check_sizes()?;
        Self::check_distinct(document.consumers.iter().map(|(id, _)| id))
            .map_err(|error| error.at("consumers"))?;
        Self::check_distinct(document.producers.iter()).map_err(|error| error.at("producers"))?;
        document.check_addresses()?;
        document.check_rotation()?;
        document.check_zones()?;
        document.check_canonical_size()?;
        Ok(document)
    }

    pub fn active(&self) -> impl Iterator<Item = &(Id, Consumer)> + Clone {
        self.consumers.iter().filter(|(_, consumer)| consumer.is_active())
    }

    pub fn position_of(&self, consumer: &str) -> Option<usize> {
        self.consumers.binary_search_by(|(id, _)| id.as_str().cmp(consumer)).ok()
    }

    /// The limits on a roster, which enrolment can make larger than the document's own list.
    pub fn check_roster_size(&self, producers: usize) -> Result<(), Invalid> {
        let fanout = self.settings.fanout;
        let excess = if producers > limits::PRODUCERS {
            format!("{producers} producers pass the limit of {}; split the pool", limits::PRODUCERS)
        } else if producers * fanout > limits::PLACES {
            format!(
                "{producers} producers × fanout {fanout} pass the limit of {} places; \
                 lower the fanout or split the pool",
                limits::PLACES
            )
        } else if self.settings.strategy == Strategy::Hash {
            return self.check_hashed_pairs(producers);
        } else {
            return Ok(());
        };
        Err(Flaw::LimitExceeded.because(excess).at("producers"))
    }

    pub fn check_hashed_pairs(&self, producers: usize) -> Result<(), Invalid> {
        let consumers = self.active().count();
        if producers as u64 * consumers as u64 <= limits::HASHED_PAIRS {
            return Ok(());
        }
        let excess = format!(
            "{producers} producers × {consumers} consumers pass the limit of {} hashed pairs; \
             name fewer producers (a `hash` pool needs none) or use `balanced`",
            limits::HASHED_PAIRS
        );
        Err(Flaw::LimitExceeded.because(excess).at("producers"))
    }

    /// Refuses two ids that probably name one host.
    pub fn check_distinct<'a>(ids: impl Iterator<Item = &'a Id>) -> Result<(), Invalid> {
        match first_collision(ids.map(|id| (folded(id.as_str()), id))) {
            Some((first, second)) => Err(Self::look_alike(first, second).at(second)),
            None => Ok(()),
        }
    }

    pub fn look_alike(first: &Id, second: &Id) -> Invalid {
        Flaw::ConflictingMembers.because(format_args!(
            "`{first}` and `{second}` differ only in letter case, Unicode form or a final dot; \
             use one spelling"
        ))
    }

    fn check_sizes(&self) -> Result<(), Invalid> {
        if self.consumers.len() > limits::CONSUMERS {
            let excess = format!("more than {} consumers; split the pool", limits::CONSUMERS);
            return Err(Flaw::LimitExceeded.because(excess).at("consumers"));
        }
        let (active, fanout) = (self.active().count(), self.settings.fanout);
        if active < fanout {
            let lack = format!(
                "fanout is {fanout}, but the number of consumers with a weight above 0 is {active}; \
                 add consumers or lower the fanout"
            );
            return Err(Flaw::TooFewConsumers.because(lack).at("consumers"));
        }
        self.check_roster_size(self.producers.len())
    }

    fn check_addresses(&self) -> Result<(), Invalid> {
        let addresses = self
            .consumers
            .iter()
            .map(|(id, consumer)| (consumer.address.as_ref().unwrap_or(id), id));
        let Some((first, second)) = first_collision(addresses) else { return Ok(()) };
        let clash = format!("`{first}` and `{second}` have the same address; give each its own");
        Err(Flaw::ConflictingMembers.because(clash).at(format_args!("consumers.{second}.address")))
    }

    fn check_rotation(&self) -> Result<(), Invalid> {
        if self.settings.strategy != Strategy::Rotation {
            return Ok(());
        }
        for (id, consumer) in &self.consumers {
            let field = match consumer {
                Consumer { zone: Some(_), .. } => "zone",
                Consumer { weight, .. } if !weight.is_default() => "weight",
                _ => continue,
            };
            let cure = format!("`rotation` takes no {field}; remove it or use `balanced`");
            return Err(Flaw::InvalidValue
                .because(cure)
                .at(format_args!("consumers.{id}.{field}")));
        }
        Ok(())
    }

    fn check_zones(&self) -> Result<(), Invalid> {
        let find = |zoned| self.active().find(|(_, consumer)| consumer.zone.is_some() == zoned);
        let (Spread::Zone, Some((with, _)), Some((without, _))) =
            (self.settings.spread, find(true), find(false))
        else {
            return Ok(());
        };
        let cure = format!(
            "`{without}` has no zone but `{with}` has one; \
             give every active consumer a zone, or set `spread: none`"
        );
        Err(Flaw::InvalidValue.because(cure).at(format_args!("consumers.{without}.zone")))
    }

    /// What `GET` returns must fit in a `PUT`.
    fn check_canonical_size(&self) -> Result<(), Invalid> {
        // Served with a final newline, so the JSON must stay below the limit.
        if serde_json::to_vec(self).is_ok_and(|json| json.len() < limits::DOCUMENT_BYTES) {
            return Ok(());
        }
        Err(Flaw::LimitExceeded.because(format_args!(
            "the canonical document would pass the limit of {} MiB; shorten ids or split the pool",
            limits::DOCUMENT_BYTES >> 20
        )))
    }
}

/// The first two ids that come with the same key.
fn first_collision<'a, K: Hash + Eq>(
    mut keyed: impl Iterator<Item = (K, &'a Id)>,
) -> Option<(&'a Id, &'a Id)> {
    let mut seen = HashMap::with_capacity(keyed.size_hint().0);
    keyed.find_map(|(key, id)| Some((seen.insert(key, id)?, id)))
}
