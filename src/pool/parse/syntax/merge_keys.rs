//! YAML's merge key, `<<`, adds the entries of other maps to a map. This file resolves it in one
//! pass, however deeply it is nested.

use std::fmt;

use hashbrown::{HashMap, hash_map};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess};
use serde_json::value::RawValue;
use smol_str::SmolStr;

use crate::pool::error::{Flaw, Invalid};
use crate::pool::limits::{self, TOO_DEEP};

pub const MERGE_KEY: &str = "<<";
/// A patch may remove every producer, and add as many.
const MAX_ENTRIES: usize = 2 * limits::PRODUCERS;
/// The map that the others are merged into opens first, so it has this number.
const OUTERMOST_MAP: usize = 1;

/// Returns the entries that `<<` adds to `map`, except those whose keys the map has itself. `depth`
/// is how deeply the map is nested in its document.
pub fn inherited_entries(
    map: &str,
    depth: usize,
) -> Result<impl Iterator<Item = (SmolStr, &RawValue)>, Invalid> {
    let mut merge = Merge::default();
    let source = Source { merge: &mut merge, depth };
    if source.deserialize(&mut serde_json::Deserializer::from_str(map)).is_err() {
        return Err(merge.refusal.unwrap_or_else(|| {
            Flaw::InvalidValue.because("expected a map to merge, or a list of maps").at(MERGE_KEY)
        }));
    }
    let inherited = merge.entries.into_iter().filter(|entry| entry.map != OUTERMOST_MAP);
    Ok(inherited.map(|entry| (entry.key, entry.value)))
}

/// A merge collects the winning entry for each key.
///
/// Maps are numbered from 1 as they open, and of two entries with one key the lower number wins.
/// That is YAML's rule: a map's own keys come first, and then those of its sources in order.
#[derive(Default)]
struct Merge<'a> {
    maps_opened: usize,
    entries: Vec<Entry<'a>>,
    /// This map gives each key's position in `entries`.
    positions: HashMap<SmolStr, usize>,
    /// An `Invalid` cannot travel through serde, so the reason for stopping is kept here.
    refusal: Option<Invalid>,
}

struct Entry<'a> {
    key: SmolStr,
    value: &'a RawValue,
    /// The entry comes from the map with this number.
    map: usize,
}

impl<'a> Merge<'a> {
    fn offer(&mut self, key: SmolStr, map: usize, value: &'a RawValue) {
        match self.positions.entry(key) {
            hash_map::Entry::Vacant(position) => {
                self.entries.push(Entry { key: position.key().clone(), value, map });
                position.insert(self.entries.len() - 1);
            }
            hash_map::Entry::Occupied(position) => {
                let known = &mut self.entries[*position.get()];
                if map < known.map {
                    (known.map, known.value) = (map, value);
                }
            }
        }
    }

    fn refuse<E: de::Error>(&mut self, detail: impl fmt::Display) -> E {
        self.refusal = Some(Flaw::LimitExceeded.because(&detail));
        E::custom(detail)
    }
}

/// A source is a map, or a list of maps. Deserializing it offers each of its entries to the merge.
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
        self.merge.maps_opened += 1;
        let map = self.merge.maps_opened;
        while let Some(key) = entries.next_key::<SmolStr>()? {
            match key.trim() {
                MERGE_KEY => entries.next_value_seed(self.nested())?,
                trimmed if trimmed.len() < key.len() => {
                    self.merge.offer(trimmed.into(), map, entries.next_value()?)
                }
                _ => self.merge.offer(key, map, entries.next_value()?),
            }
            if self.merge.entries.len() > MAX_ENTRIES {
                let detail = format_args!(
                    "more entries than the limit of {}; split the pool",
                    limits::PRODUCERS
                );
                return Err(self.merge.refuse(detail));
            }
        }
        Ok(())
    }
}
