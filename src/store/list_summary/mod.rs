//! Which consumers each producer has had, without the versions in which it had them.
//!
//! A producer that has confirmed no list may run any that it ever got, so a question about it depends
//! on a pool's whole history. The summary is stored now and then, and spares reading that again.

mod table;

use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::content::Delta;
use super::{Coverage, Departure, Error, Reading, Record, Version};
use crate::plan::Millis;
use crate::pool::Id;

/// It covers a pool from its first generation, so a pool that has been pruned has none.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListSummary {
    coverage: Coverage,
    /// The last version that gave hashed lists to producers outside the roster.
    last_hashing: Option<Version>,
    /// Each consumer that has been in a list has a number.
    numbers: HashMap<Id, u32>,
    producers: HashMap<Id, Received>,
    /// Of a producer that has been out of the roster for long, only a fingerprint is kept. Should it
    /// come back, it may have had anything.
    forgotten: HashSet<u32>,
    /// The rows that it took in since it was last stored cost as much to read as this many bytes.
    #[serde(skip)]
    backlog: usize,
}

impl Default for ListSummary {
    fn default() -> Self {
        let (last_hashing, numbers, producers, forgotten, backlog) = Default::default();
        let coverage = Coverage::starting_at(1);
        Self { coverage, last_hashing, numbers, producers, forgotten, backlog }
    }
}

/// What one producer has been given.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Received {
    /// The numbers of the consumers, sorted.
    had: Vec<u32>,
    /// It may also have got a list that is not on record: a hashed one, or one that is forgotten.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unrecorded: bool,
    /// The version and the time at which it left the roster, unless it is back.
    #[serde(skip_serializing_if = "Option::is_none")]
    left: Option<(Version, Millis)>,
}

impl Received {
    fn is_long_gone(&self, now: Millis) -> bool {
        self.left.is_some_and(|(_, at)| now.saturating_sub(at) > Departure::NAMED_FOR)
    }

    fn has_unrecorded(&self, last_hashing: Option<Version>) -> bool {
        let absence = self.left.zip(last_hashing);
        self.unrecorded || absence.is_some_and(|((left, _), hashing)| left <= hashing)
    }
}

impl ListSummary {
    pub fn backlog(&self) -> usize {
        self.backlog
    }

    pub fn producer_count(&self) -> usize {
        self.producers.len()
    }

    /// Tells whether a producer may ever have been given a consumer. One of which nothing is known
    /// may have been given any.
    pub fn may_have_named(&self, producer: &Id, consumer: &Id) -> bool {
        let number = self.numbers.get(consumer);
        self.producers.get(producer).is_none_or(|received| {
            received.has_unrecorded(self.last_hashing)
                || number.is_some_and(|number| received.had.binary_search(number).is_ok())
        })
    }

    /// Takes in the next generation. After an error the summary is unchanged.
    pub fn add(&mut self, record: &Record) -> Result<(), Error> {
        let entry = &record.entry;
        self.coverage.check_next(record)?;
        let (removed, delta) = (entry.removed_producers()?, record.delta()?);
        let now = entry.moment().at;
        // A checkpoint is rare enough for a look at every producer.
        if entry.checkpoint {
            let gone = self.producers.extract_if(|_, received| received.is_long_gone(now));
            self.forgotten.extend(gone.map(|(producer, _)| fingerprint(&producer)));
        }
        for producer in &removed {
            if let Some(received) = self.producers.get_mut(producer) {
                received.left = Some((entry.version, now));
            }
        }
        if let Some(delta) = delta {
            self.add_lists(&delta);
            if delta.settings.answers_any_id() {
                self.last_hashing = Some(entry.version);
            }
        }
        self.backlog += record.reading_cost();
        self.coverage.advance_to(entry);
        Ok(())
    }

    fn add_lists(&mut self, delta: &Delta) {
        let numbers = Vec::from_iter(delta.names.iter().map(|consumer| self.number_of(consumer)));
        for (producer, edit) in delta.edits() {
            let Some(list) = edit.list() else { continue };
            let received = self.producers.entry(producer.clone()).or_insert_with(|| {
                let has_returned = self.forgotten.contains(&fingerprint(producer));
                let unrecorded = has_returned || self.last_hashing.is_some();
                Received { unrecorded, ..Received::default() }
            });
            received.unrecorded = received.has_unrecorded(self.last_hashing);
            received.left = None;
            for &number in list.iter().filter_map(|&name| numbers.get(name as usize)) {
                if let Err(place) = received.had.binary_search(&number) {
                    received.had.insert(place, number);
                }
            }
        }
    }

    fn number_of(&mut self, consumer: &Id) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(consumer.clone()).or_insert(next)
    }

    /// Spells the summary for its row, and starts a new backlog.
    pub fn encode(&mut self) -> String {
        self.backlog = 0;
        serde_json::to_string(self).expect("a summary has only numbers and text")
    }

    /// Returns `None` for a row that cannot be read, since the history can replace it.
    pub fn decode(row: &str) -> Option<Self> {
        serde_json::from_str(row).ok()
    }
}

/// Two ids that share one only make a newcomer count as a holder, until it confirms a list.
fn fingerprint(producer: &Id) -> u32 {
    xxh3_64(producer.as_str().as_bytes()) as u32
}

impl Reading for ListSummary {
    fn coverage(&self) -> &Coverage {
        &self.coverage
    }
}
