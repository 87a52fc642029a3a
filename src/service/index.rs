//! Finds a producer in a roster by its hash, and is rebuilt only after many enrolments.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use smol_str::SmolStr;

use crate::plan::{Position, Roster, Seat};
use crate::pool::{Id, folded};

/// Each producer that comes or goes makes the look-ups of its neighbours a little slower.
const MOST_CHANGES: usize = 512;

/// Ids are hashed in their folded form, so that a look-alike is found as quickly.
#[derive(Clone)]
pub struct Index {
    base: Arc<Base>,
    /// Those that have come since the base was built. Some may have gone again.
    newcomers: HashMap<SmolStr, Id>,
    changes: usize,
}

struct Base {
    /// Without lists.
    roster: Roster,
    seats: HashTable<Seat>,
    hasher: DefaultHashBuilder,
}

impl Index {
    /// Takes time in proportion to the roster.
    pub fn new(roster: &Roster) -> Self {
        let (hasher, mut seats) =
            (DefaultHashBuilder::default(), HashTable::with_capacity(roster.len()));
        let hash = |id: &Id| hasher.hash_one(folded(id.as_str()));
        for (seat, id) in roster.seats() {
            seats.insert_unique(hash(id), seat, |&seat| hash(roster.id_in(seat)));
        }
        let base = Base { roster: roster.with_values(0, &[]), seats, hasher };
        Self { base: base.into(), newcomers: HashMap::new(), changes: 0 }
    }

    /// For the roster that follows `before`, which this one is for.
    pub fn updated(&self, before: &Roster, after: &Roster) -> Self {
        let Some(chunks) = before.ids_apart(after) else { return Self::new(after) };
        let mut index = self.clone();
        for [old, new] in chunks {
            let came = new.iter().filter(|id| old.binary_search(id).is_err());
            for id in came.take(MOST_CHANGES + 1) {
                index.newcomers.insert(folded(id.as_str()), id.clone());
            }
            index.changes += 1;
            if index.changes.max(index.newcomers.len()) > MOST_CHANGES {
                return Self::new(after);
            }
        }
        index
    }

    pub fn list<'a>(&self, roster: &'a Roster, producer: &Id) -> Option<&'a [Position]> {
        match self.base.find(producer.as_str(), |id| id == producer) {
            Some(seat) => roster.get_by(seat, &self.base.roster),
            None if self.newcomers.is_empty() => None,
            None => roster.get(producer.as_str()),
        }
    }

    /// The producer that probably is the same host, if there is one.
    pub fn look_alike(&self, roster: &Roster, name: &str) -> Option<&Id> {
        let (Self { base, newcomers, .. }, key) = (self, folded(name));
        let old =
            base.find(name, |id| folded(id.as_str()) == key).map(|seat| base.roster.id_in(seat));
        old.into_iter().chain(newcomers.get(&key)).find(|id| roster.get(id.as_str()).is_some())
    }
}

impl Base {
    fn find(&self, like: &str, is_it: impl Fn(&Id) -> bool) -> Option<Seat> {
        let hash = self.hasher.hash_one(folded(like));
        self.seats.find(hash, |&seat| is_it(self.roster.id_in(seat))).copied()
    }
}
