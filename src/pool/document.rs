//! This file holds a valid document, the questions that it answers, and its canonical form.
//!
//! Its constructors are in `rules.rs`, beside the checks that they run.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::HashSet;
use serde::{Serialize, Serializer};

use super::member::{Consumer, Described, OutState, Producer};
use super::settings::Settings;
use super::sorted::find;
use super::value::{Id, Zone};

/// A document holds a pool's settings and its members, which are sorted by id. It serializes as its
/// canonical form.
///
/// The producers are behind `Arc`s, so that a change to the settings or the consumers copies none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub settings: Settings,
    pub consumers: Vec<(Id, Consumer)>,
    pub producers: Arc<Vec<Id>>,
    /// These are the entries of `producers` that have an address, a weight or a zone.
    pub described: Arc<Described>,
}

impl Document {
    /// Tells whether any consumer is drained, leaving or down.
    pub fn has_drains(&self) -> bool {
        self.consumers.iter().any(|(_, consumer)| consumer.is_set_aside())
    }

    /// Returns whether the document lists `producer`. One that has only enrolled is not listed.
    pub fn lists(&self, producer: &Id) -> bool {
        self.producers.binary_search(producer).is_ok()
    }

    /// Returns every listed producer with its description, in order of id.
    pub fn listed(&self) -> impl Iterator<Item = (&Id, &Producer)> + Clone {
        let mut described = self.described.iter().peekable();
        self.producers.iter().map(move |id| match described.next_if(|(next, _)| next == id) {
            Some((_, producer)) => (id, producer),
            None => (id, Producer::PLAIN),
        })
    }

    pub fn active(&self) -> impl Iterator<Item = &(Id, Consumer)> + Clone {
        self.consumers.iter().filter(|(_, consumer)| consumer.is_active())
    }

    /// Returns the consumers that are not active, each with the first reason for that.
    pub fn out(&self) -> impl Iterator<Item = (&Id, OutState)> {
        self.consumers.iter().filter_map(|(id, it)| Some((id, it.out_states().next()?)))
    }

    /// Returns why a consumer that the pool has or had is kept out of the lists, if it is.
    pub fn out_state(&self, id: &Id) -> Option<OutState> {
        self.consumer(id).map_or(Some(OutState::Removed), |it| it.out_states().next())
    }

    /// Returns the zone of every member that has one, repeats included.
    pub fn zones(&self) -> impl Iterator<Item = &Zone> {
        let of_consumers = self.consumers.iter().map(|(_, consumer)| &consumer.zone);
        let of_producers = self.described.iter().map(|(_, producer)| &producer.zone);
        of_consumers.chain(of_producers).flatten()
    }

    pub fn consumer(&self, id: &Id) -> Option<&Consumer> {
        find(&self.consumers, id)
    }

    pub fn position_of(&self, consumer: &str) -> Option<usize> {
        self.consumers.binary_search_by(|(id, _)| id.as_str().cmp(consumer)).ok()
    }

    /// Returns each consumer with its `key`, for a caller that looks for two with the same key.
    ///
    /// If `edited` is given, only a collision with one of those consumers is of interest, so every
    /// consumer whose key none of them has is left out.
    pub(super) fn consumers_with_keys<'a, K: Hash + Eq>(
        &'a self,
        edited: Option<&[Id]>,
        key: impl Fn(&'a (Id, Consumer)) -> K,
    ) -> impl Iterator<Item = (K, &'a (Id, Consumer))> {
        let wanted_keys: Option<HashSet<K>> = edited.map(|ids| {
            let positions = ids.iter().filter_map(|id| self.position_of(id.as_str()));
            positions.map(|position| key(&self.consumers[position])).collect()
        });
        // If no consumer was edited, no key needs to be computed.
        let wants_none = wanted_keys.as_ref().is_some_and(HashSet::is_empty);
        let candidates = if wants_none { &[][..] } else { &self.consumers };
        candidates
            .iter()
            .map(move |consumer| (key(consumer), consumer))
            .filter(move |(key, _)| wanted_keys.as_ref().is_none_or(|keys| keys.contains(key)))
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Canonical<C, P> {
            #[serde(flatten)]
            settings: Settings,
            consumers: C,
            producers: P,
        }
        let consumers = AsMap(self.consumers.iter().map(|(id, consumer)| (id, consumer)));
        Canonical { settings: self.settings, consumers, producers: AsMap(self.listed()) }
            .serialize(serializer)
    }
}

/// This wrapper serializes an iterator of pairs as a map, without collecting it first.
struct AsMap<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for AsMap<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}
