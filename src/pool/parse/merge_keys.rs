//! YAML's `<<`, resolved in one pass however deeply it is nested.

use std::fmt;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use super::node::TOO_DEEP;
use crate::pool::{Flaw, Invalid, limits};

/// A patch may remove every producer, and add as many.
const KEYS: usize = 2 * limits::PRODUCERS;

/// The entries that `<<` brings into a map, which stands at `depth`, and that it does not have itself.
pub fn merged_into(
    map: &str,
    depth: usize,
) -> Result<impl Iterator<Item = (SmolStr, &RawValue)>, Invalid> {
    let mut merge = Merge::default();
    let walked = Source { merge: &mut merge, depth }
        .deserialize(&mut serde_json::Deserializer::from_str(map));
    if walked.is_err() {
        let other =
            || Flaw::InvalidValue.because("expected a map to merge, or a list of maps").at("<<");
        return Err(merge.refusal.unwrap_or_else(other));
    }
    let merged = merge.entries.into_iter().filter(|&(_, map, _)| map > 1);
    Ok(merged.map(|(key, _, value)| (key, value)))
}

/// Maps are numbered from 1 as they open, and of two entries with one key the lower number wins.
/// That is YAML's rule: a map's own keys come first, and then those of its sources in order.
#[derive(Default)]
struct Merge<'a> {
    maps: usize,
    entries: Vec<(SmolStr, usize, &'a RawValue)>,
    positions: HashMap<SmolStr, usize>,
    refusal: Option<Invalid>,
}

impl<'a> Merge<'a> {
    fn offer(&mut self, key: SmolStr, map: usize, value: &'a RawValue) {
        match self.positions.entry(key) {
            Entry::Vacant(new) => {
                self.entries.push((new.key().clone(), map, value));
                new.insert(self.entries.len() - 1);
            }
            Entry::Occupied(known) => {
                let (_, known_map, known_value) = &mut self.entries[*known.get()];
                if map < *known_map {
                    (*known_map, *known_value) = (map, value);
                }
            }
        }
    }

    fn refuse<E: de::Error>(&mut self, excess: impl fmt::Display) -> E {
        self.refusal = Some(Flaw::LimitExceeded.because(&excess));
        E::custom(excess)
    }
}

/// A map, or a list of them.
struct Source<'m, 'a> {
    merge: &'m mut Merge<'a>,
    depth: usize,
}

impl<'a> Source<'_, 'a> {
    fn nested(&mut self) -> Source<'_, 'a> {
        Source { merge: self.merge, depth: self.depth + 1 }
    }
}

impl<'a> DeserializeSeed<'a> for Source<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        if self.depth >= limits::NESTING {
            return Err(self.merge.refuse(TOO_DEEP));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'a> de::Visitor<'a> for Source<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map to merge")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut sources: A) -> Result<(), A::Error> {
        while sources.next_element_seed(self.nested())?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut entries: A) -> Result<(), A::Error> {
        self.merge.maps += 1;
        let map = self.merge.maps;
        while let Some(key) = entries.next_key::<SmolStr>()? {
            match key.trim() {
                "<<" => entries.next_value_seed(self.nested())?,
                trimmed if trimmed.len() < key.len() => {
                    self.merge.offer(trimmed.into(), map, entries.next_value()?)
                }
                _ => self.merge.offer(key, map, entries.next_value()?),
            }
            if self.merge.entries.len() > KEYS {
                let excess = format_args!(
                    "more entries than the limit of {}; split the pool",
                    limits::PRODUCERS
                );
                return Err(self.merge.refuse(excess));
            }
        }
        Ok(())
    }
}
