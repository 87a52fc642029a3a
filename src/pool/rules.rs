//! The constructors of [`Document`] refuse whatever breaks one of the rules in this file.

use std::hash::Hash;
use std::io;
use std::sync::Arc;

use hashbrown::HashMap;

use super::document::Document;
use super::error::{Flaw, Invalid};
use super::limits;
use super::member::{Consumer, ID_PUNCTUATION_BYTES, Producer, max_field_bytes};
use super::settings::{Settings, Spread, Strategy, Unlisted};
use super::value::{Id, folded};

impl Document {
    /// Makes a document from members that are sorted by id and have no repeats.
    ///
    /// No consumer of the result is drained or down, so the rules hold whichever comes back later.
    pub fn new(
        settings: Settings,
        consumers: Vec<(Id, Consumer)>,
        producers: Vec<(Id, Producer)>,
    ) -> Result<Self, Invalid> {
        let without_consumers = Self::of_producers(settings, producers);
        without_consumers.check_producers()?;
        let document = without_consumers.with_settings_and_consumers(settings, consumers, None)?;
        if let Some((first, second)) = Self::look_alikes(document.producers.iter()) {
            return Err(Self::look_alike(first, second).at(second).at("producers"));
        }
        Ok(document)
    }

    fn of_producers(settings: Settings, mut producers: Vec<(Id, Producer)>) -> Self {
        let ids = producers.iter().map(|(id, _)| id.clone()).collect();
        for (id, producer) in &mut producers {
            producer.drop_default_address(id);
        }
        producers.retain(|(_, producer)| !producer.is_plain());
        let described = Arc::new(producers.into());
        Self { settings, consumers: Vec::new(), producers: Arc::new(ids), described }
    }

    /// Makes a document as [`Self::new`] does, but shares this one's producers.
    ///
    /// If `edited` is given, all other consumers must be unchanged from this document, because they
    /// are not compared with each other again.
    pub(super) fn with_settings_and_consumers(
        &self,
        settings: Settings,
        mut consumers: Vec<(Id, Consumer)>,
        edited: Option<&[Id]>,
    ) -> Result<Self, Invalid> {
        for (id, consumer) in &mut consumers {
            consumer.drop_default_address(id);
            (consumer.is_drained, consumer.is_down) = (false, false);
        }
        let (producers, described) = (self.producers.clone(), self.described.clone());
        let document = Self { settings, consumers, producers, described };
        if settings.strategy != self.settings.strategy {
            document.check_producers()?;
        }
        document.check_sizes()?;
        document.check_consumer_ids(edited)?;
        document.check_addresses(edited)?;
        document.check_consumer_labels()?;
        document.check_rotation()?;
        document.check_pins()?;
        document.check_self()?;
        document.check_zones()?;
        document.check_canonical_size()?;
        Ok(document)
    }

    /// Has `mark` say of each consumer whether it is drained and whether it is down. Enough must
    /// stay active to fill a list.
    pub fn with_marks(mut self, mark: impl Fn(&Id, &mut Consumer)) -> Result<Self, Invalid> {
        self.consumers.iter_mut().for_each(|(id, consumer)| mark(id, consumer));
        let active = self.active().count();
        if active < self.settings.fewest_consumers() {
            let need = self.settings.need_for_consumers();
            let cause = match self.consumers.iter().any(|(_, consumer)| consumer.is_down) {
                true => "drains and the consumers that are down",
                false => "drains",
            };
            let detail = format!(
                "{need}, but {cause} would leave {active} active consumers; \
                 undo a drain, add consumers or lower the fanout"
            );
            return Err(Flaw::TooFewConsumers.because(detail).at("consumers"));
        }
        Ok(self)
    }

    fn check_producers(&self) -> Result<(), Invalid> {
        self.described.iter().try_for_each(|(id, producer)| self.check_producer(id, producer))
    }

    /// Checks one producer's description. Listed and enrolled producers follow the same rules.
    pub fn check_producer(&self, id: &Id, producer: &Producer) -> Result<(), Invalid> {
        let refuse = |field: &str, detail: &str| {
            Err(Flaw::InvalidValue.because(detail).at(format_args!("producers.{id}.{field}")))
        };
        if producer.weight.thousandths() == 0 {
            let detail =
                "a producer's weight must be above 0; for one that hardly sends, use 0.001";
            return refuse("weight", detail);
        }
        let labels = producer.labels.check_size();
        labels.map_err(|error| error.at(format_args!("producers.{id}.labels")))?;
        let strategy = self.settings.strategy;
        if strategy == Strategy::Balanced || producer.is_ordinary() {
            return Ok(());
        }
        let field = match producer {
            Producer { zone: Some(_), .. } => "zone",
            Producer { pin: Some(_), .. } => "pin",
            _ => "weight",
        };
        let detail = format!(
            "`{strategy}` is a fixed function of ids that never changes, so it cannot follow a \
             producer's {field}; remove it or use `balanced`"
        );
        refuse(field, &detail)
    }

    /// Checks that the pool can hold a roster of this size. The size is an argument because
    /// enrolments make a roster larger than the document's own list of producers.
    pub fn check_roster_size(&self, producers: usize) -> Result<(), Invalid> {
        let refuse = |detail: String| Err(Flaw::LimitExceeded.because(detail).at("producers"));
        if producers > limits::PRODUCERS {
            return refuse(format!(
                "{producers} producers pass the limit of {}; split the pool",
                limits::PRODUCERS
            ));
        }
        let fanout = self.settings.fanout;
        if producers * fanout > limits::PLACES {
            return refuse(format!(
                "{producers} producers × fanout {fanout} pass the limit of {} places; \
                 lower the fanout or split the pool",
                limits::PLACES
            ));
        }
        if self.settings.strategy == Strategy::Hash {
            self.check_hashed_pairs(producers)?;
        }
        Ok(())
    }

    /// Checks that one request may hash the lists of this many producers.
    pub fn check_hashed_pairs(&self, producers: usize) -> Result<(), Invalid> {
        let consumers = self.active().count();
        if producers as u64 * consumers as u64 <= limits::HASHED_PAIRS {
            return Ok(());
        }
        let detail = format!(
            "{producers} producers × {consumers} consumers pass the limit of {} hashed pairs; \
             name fewer producers (a `hash` pool needs none) or use `balanced`",
            limits::HASHED_PAIRS
        );
        Err(Flaw::LimitExceeded.because(detail).at("producers"))
    }

    /// Returns the first two ids that are equal once [`folded`], and so probably name one host.
    pub fn look_alikes<'a>(ids: impl Iterator<Item = &'a Id>) -> Option<(&'a Id, &'a Id)> {
        first_collision(ids.map(|id| (folded(id.as_str()), id)))
    }

    /// Returns the error that refuses two such ids.
    pub fn look_alike(first: &Id, second: &Id) -> Invalid {
        Flaw::ConflictingMembers.because(format_args!(
            "`{first}` and `{second}` differ only in letter case, Unicode form or a final dot; \
             use one spelling"
        ))
    }

    fn check_sizes(&self) -> Result<(), Invalid> {
        if self.consumers.len() > limits::CONSUMERS {
            let detail = format!("more than {} consumers; split the pool", limits::CONSUMERS);
            return Err(Flaw::LimitExceeded.because(detail).at("consumers"));
        }
        let active = self.active().count();
        if active < self.settings.fewest_consumers() {
            let need = self.settings.need_for_consumers();
            let has_leavers = self.consumers.iter().any(|(_, consumer)| consumer.is_leaving);
            let staying = if has_leavers { " that are not leaving" } else { "" };
            let detail = format!(
                "{need}, but the number of consumers with a weight above 0{staying} is {active}; \
                 add consumers or lower the fanout"
            );
            return Err(Flaw::TooFewConsumers.because(detail).at("consumers"));
        }
        self.check_roster_size(self.producers.len())
    }

    /// No two consumers may have ids that look alike.
    fn check_consumer_ids(&self, edited: Option<&[Id]>) -> Result<(), Invalid> {
        let spellings = self.consumers_with_keys(edited, |(id, _)| folded(id.as_str()));
        let Some(((first, _), (second, _))) = first_collision(spellings) else { return Ok(()) };
        Err(Self::look_alike(first, second).at(second).at("consumers"))
    }

    /// No two consumers may have the same address.
    fn check_addresses(&self, edited: Option<&[Id]>) -> Result<(), Invalid> {
        if self.consumers.iter().all(|(_, consumer)| consumer.address.is_none()) {
            return Ok(());
        }
        let addresses = self.consumers_with_keys(edited, |(id, consumer)| consumer.address_or(id));
        let Some(((first, _), (second, _))) = first_collision(addresses) else { return Ok(()) };
        let detail = format!("`{first}` and `{second}` have the same address; give each its own");
        Err(Flaw::ConflictingMembers.because(detail).at(format_args!("consumers.{second}.address")))
    }

    fn check_consumer_labels(&self) -> Result<(), Invalid> {
        self.consumers.iter().try_for_each(|(id, consumer)| {
            let labels = consumer.labels.check_size();
            labels.map_err(|error| error.at(format_args!("consumers.{id}.labels")))
        })
    }

    /// A pin must name a consumer that the producer's list may hold.
    fn check_pins(&self) -> Result<(), Invalid> {
        for (producer, pin) in self.described.pins() {
            let detail = if self.consumer(pin).is_none() {
                format!(
                    "`{producer}` is pinned to `{pin}`, which would be no consumer of the pool; \
                     name another, or remove the pin before that consumer"
                )
            } else if pin == producer && self.settings.avoids_self() {
                format!("`{producer}` is pinned to itself, which `self: avoid` rules out")
            } else {
                continue;
            };
            let field = format_args!("producers.{producer}.pin");
            return Err(Flaw::InvalidValue.because(detail).at(field));
        }
        Ok(())
    }

    /// A list that a formula makes may hold any consumer, so `self: avoid` allows no such list.
    fn check_self(&self) -> Result<(), Invalid> {
        let detail = match self.settings {
            settings if !settings.avoids_self() => return Ok(()),
            Settings { strategy: Strategy::Balanced, unlisted: Unlisted::Reject, .. } => {
                return Ok(());
            }
            Settings { strategy: Strategy::Balanced, .. } => {
                "a hashed list may hold its own producer, so `avoid` needs `unlisted: reject`"
                    .into()
            }
            Settings { strategy, .. } => format!(
                "`{strategy}` is a fixed function of ids that never changes, so it cannot keep a \
                 host out of its own list; use `balanced`"
            ),
        };
        Err(Flaw::InvalidValue.because(detail).at("self"))
    }

    /// Under `rotation`, no consumer may have a zone or a weight.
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
            let detail = format!("`rotation` takes no {field}; remove it or use `balanced`");
            return Err(Flaw::InvalidValue
                .because(detail)
                .at(format_args!("consumers.{id}.{field}")));
        }
        Ok(())
    }

    /// Under `spread: zone`, either every active consumer has a zone or none has.
    fn check_zones(&self) -> Result<(), Invalid> {
        if self.settings.spread != Spread::Zone {
            return Ok(());
        }
        let with = self.active().find(|(_, consumer)| consumer.zone.is_some());
        let without = self.active().find(|(_, consumer)| consumer.zone.is_none());
        let (Some((with, _)), Some((without, _))) = (with, without) else { return Ok(()) };
        let detail = format!(
            "`{without}` has no zone but `{with}` has one; \
             give every active consumer a zone, or set `spread: none`"
        );
        Err(Flaw::InvalidValue.because(detail).at(format_args!("consumers.{without}.zone")))
    }

    /// What `GET` returns must fit in a `PUT`.
    fn check_canonical_size(&self) -> Result<(), Invalid> {
        // The JSON is served with a final newline, so it must stay below the limit.
        const MOST_BYTES: usize = limits::DOCUMENT_BYTES - 1;
        // The labels of a range could take gigabytes, so the writing stops at the limit.
        let fits_when_serialized =
            || serde_json::to_writer(io::Cursor::new(&mut vec![0; MOST_BYTES][..]), self).is_ok();
        // The upper bound is cheap, so only a document near the limit is serialized.
        if self.max_canonical_bytes() <= MOST_BYTES || fits_when_serialized() {
            return Ok(());
        }
        Err(Flaw::LimitExceeded.because(format_args!(
            "the canonical document would pass the limit of {} MiB; shorten ids or split the pool",
            limits::DOCUMENT_BYTES >> 20
        )))
    }

    /// Returns an upper bound on the length of the canonical form.
    fn max_canonical_bytes(&self) -> usize {
        const MAX_SETTINGS_BYTES: usize = 1024;
        let id_bytes = |id: &Id| id.as_str().len() + ID_PUNCTUATION_BYTES;
        let consumer_bytes = |(id, consumer): &(Id, Consumer)| {
            id_bytes(id) + max_field_bytes(&consumer.address, &consumer.zone, &consumer.labels)
        };
        let consumers: usize = self.consumers.iter().map(consumer_bytes).sum();
        let producer_ids: usize = self.producers.iter().map(id_bytes).sum();
        MAX_SETTINGS_BYTES + consumers + producer_ids + self.described.max_field_bytes
    }
}

/// Returns the first two members that have the same key.
fn first_collision<K: Hash + Eq, M: Copy>(keyed: impl Iterator<Item = (K, M)>) -> Option<(M, M)> {
    let mut seen = HashMap::with_capacity(keyed.size_hint().0);
    for (key, member) in keyed {
        if let Some(earlier) = seen.insert(key, member) {
            return Some((earlier, member));
        }
    }
    None
}
