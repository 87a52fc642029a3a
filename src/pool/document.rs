//! A valid pool document, the rules that make it so, and its canonical form.

use std::hash::Hash;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use serde::{Serialize, Serializer};

use super::member::field_bytes;
use super::sorted::find;
use super::{
    Consumer, Described, Flaw, Id, Invalid, Producer, Settings, Spread, Strategy, Zone, folded,
    limits,
};

/// A pool's settings and members, each sorted by id. It serializes as its canonical form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    pub settings: Settings,
    pub consumers: Vec<(Id, Consumer)>,
    /// Like the next, it is shared with a document that differs only in the rest.
    pub producers: Arc<Vec<Id>>,
    /// Those of `producers` that are not plain.
    pub described: Arc<Described>,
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
        let consumers = Map(self.consumers.iter().map(|(id, consumer)| (id, consumer)));
        Canonical { settings: self.settings, consumers, producers: Map(self.listed()) }
            .serialize(serializer)
    }
}

struct Map<I>(I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Map<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

impl Document {
    /// Takes members that are sorted by id, without repeats, and holds them to every rule as they
    /// would be without drains.
    pub fn new(
        settings: Settings,
        consumers: Vec<(Id, Consumer)>,
        mut described: Vec<(Id, Producer)>,
    ) -> Result<Self, Invalid> {
        let producers = Arc::new(described.iter().map(|(id, _)| id.clone()).collect());
        for (id, producer) in &mut described {
            producer.address.take_if(|address| address.as_str() == id.as_str());
        }
        described.retain(|(_, producer)| !producer.is_plain());
        let described = Arc::new(described.into());
        let listed = Self { settings, consumers: Vec::new(), producers, described };
        listed.check_producers()?;
        let document = listed.with_the_rest(settings, consumers, None)?;
        match Self::look_alikes(document.producers.iter()) {
            Some((first, second)) => {
                Err(Self::look_alike(first, second).at(second).at("producers"))
            }
            None => Ok(document),
        }
    }

    /// The same for these producers, with other settings and consumers. If `news` are given, the
    /// other consumers are this document's own, and are not compared with each other again.
    pub fn with_the_rest(
        &self,
        settings: Settings,
        mut consumers: Vec<(Id, Consumer)>,
        news: Option<&[Id]>,
    ) -> Result<Self, Invalid> {
        for (id, consumer) in &mut consumers {
            consumer.address.take_if(|address| address.as_str() == id.as_str());
            consumer.is_drained = false;
        }
        let (producers, described) = (self.producers.clone(), self.described.clone());
        let document = Self { settings, consumers, producers, described };
        if settings.strategy != self.settings.strategy {
            document.check_producers()?;
        }
        document.check_sizes()?;
        let spelling = |(id, _): &(Id, _)| folded(id.as_str());
        if let Some(((first, _), (second, _))) = first_collision(document.keyed(news, spelling)) {
            return Err(Self::look_alike(first, second).at(second).at("consumers"));
        }
        document.check_addresses(news)?;
        document.check_rotation()?;
        document.check_zones()?;
        document.check_canonical_size()?;
        Ok(document)
    }

    /// The same document, in which exactly these consumers are drained.
    pub fn with_drains(
        mut self,
        is_drained: impl Fn(&Id, &Consumer) -> bool,
    ) -> Result<Self, Invalid> {
        for (id, consumer) in &mut self.consumers {
            consumer.is_drained = is_drained(id, consumer);
        }
        let (active, fanout) = (self.active().count(), self.settings.fanout);
        if active < fanout {
            let lack = format!(
                "fanout is {fanout}, but drains would leave {active} active consumers; \
                 undo a drain, add consumers or lower the fanout"
            );
            return Err(Flaw::TooFewConsumers.because(lack).at("consumers"));
        }
        Ok(self)
    }

    pub fn with_drains_of(self, other: Option<&Self>) -> Result<Self, Invalid> {
        let known = other.iter().flat_map(|other| &other.consumers);
        let drained = Vec::from_iter(known.filter(|(_, consumer)| consumer.is_drained).cloned());
        self.with_drains(|id, _| find(&drained, id).is_some())
    }

    pub fn has_drains(&self) -> bool {
        self.consumers.iter().any(|(_, consumer)| consumer.is_drained)
    }

    pub fn lists(&self, producer: &Id) -> bool {
        self.producers.binary_search(producer).is_ok()
    }

    pub fn listed(&self) -> impl Iterator<Item = (&Id, &Producer)> + Clone {
        let mut described = self.described.iter().peekable();
        self.producers.iter().map(move |id| {
            (
                id,
                described
                    .next_if(|(known, _)| known == id)
                    .map_or(Producer::PLAIN, |(_, producer)| producer),
            )
        })
    }

    fn check_producers(&self) -> Result<(), Invalid> {
        self.described.iter().try_for_each(|(id, producer)| self.check_producer(id, producer))
    }

    /// The rules for a listed or an enrolled producer.
    pub fn check_producer(&self, id: &Id, producer: &Producer) -> Result<(), Invalid> {
        let strategy = self.settings.strategy;
        let (field, fault) = match producer {
            Producer { weight, .. } if weight.thousandths() == 0 => (
                "weight",
                "a producer's weight must be above 0; for one that hardly sends, use 0.001".into(),
            ),
            _ if strategy == Strategy::Balanced => return Ok(()),
            Producer { zone, weight, .. } if zone.is_some() || !weight.is_default() => {
                let field = if zone.is_some() { "zone" } else { "weight" };
                let fault = format!(
                    "`{strategy}` is a fixed function of ids that never changes, so it cannot follow a \
                     producer's {field}; remove it or use `balanced`"
                );
                (field, fault)
            }
            _ => return Ok(()),
        };
        Err(Flaw::InvalidValue.because(fault).at(format_args!("producers.{id}.{field}")))
    }

    pub fn active(&self) -> impl Iterator<Item = &(Id, Consumer)> + Clone {
        self.consumers.iter().filter(|(_, consumer)| consumer.is_active())
    }

    /// Every zone that is named, as often as it is.
    pub fn zones(&self) -> impl Iterator<Item = &Zone> {
        let producers = self.described.iter().map(|(_, producer)| &producer.zone);
        self.consumers.iter().map(|(_, consumer)| &consumer.zone).chain(producers).flatten()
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

    /// The first two ids that probably name one host.
    pub fn look_alikes<'a>(ids: impl Iterator<Item = &'a Id>) -> Option<(&'a Id, &'a Id)> {
        first_collision(ids.map(|id| (folded(id.as_str()), id)))
    }

    /// Each consumer with its key. If `news` are given, only those whose key one of them has.
    pub(super) fn keyed<'a, K: Hash + Eq>(
        &'a self,
        news: Option<&[Id]>,
        key: impl Fn(&'a (Id, Consumer)) -> K,
    ) -> impl Iterator<Item = (K, &'a (Id, Consumer))> {
        let member = |id: &Id| Some(&self.consumers[self.position_of(id.as_str())?]);
        let wanted: Option<HashSet<_>> =
            news.map(|news| news.iter().filter_map(member).map(&key).collect());
        let members =
            if wanted.as_ref().is_some_and(HashSet::is_empty) { &[][..] } else { &self.consumers };
        let keyed = members.iter().map(move |member| (key(member), member));
        keyed.filter(move |(key, _)| wanted.as_ref().is_none_or(|wanted| wanted.contains(key)))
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

    fn check_addresses(&self, news: Option<&[Id]>) -> Result<(), Invalid> {
        if self.consumers.iter().all(|(_, consumer)| consumer.address.is_none()) {
            return Ok(());
        }
        let addresses = self.keyed(news, |(id, consumer)| consumer.address_or(id));
        let Some(((first, _), (second, _))) = first_collision(addresses) else { return Ok(()) };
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
        /// More than the settings take.
        const FIXED: usize = 1024;
        let entry = |id: &Id| id.as_str().len() + r#""":{},"#.len();
        let consumers =
            self.consumers.iter().map(|(id, it)| entry(id) + field_bytes(&it.address, &it.zone));
        let at_most = consumers.chain(self.producers.iter().map(entry)).sum::<usize>();
        // Served with a final newline, so the JSON must stay below the limit.
        let fits = |bytes| bytes < limits::DOCUMENT_BYTES;
        if fits(FIXED + at_most + self.described.field_bytes)
            || serde_json::to_vec(self).is_ok_and(|json| fits(json.len()))
        {
            return Ok(());
        }
        Err(Flaw::LimitExceeded.because(format_args!(
            "the canonical document would pass the limit of {} MiB; shorten ids or split the pool",
            limits::DOCUMENT_BYTES >> 20
        )))
    }
}

/// The first two members that come with the same key.
fn first_collision<K: Hash + Eq, M: Copy>(
    mut keyed: impl Iterator<Item = (K, M)>,
) -> Option<(M, M)> {
    let mut seen = HashMap::with_capacity(keyed.size_hint().0);
    keyed.find_map(|(key, member)| Some((seen.insert(key, member)?, member)))
}
