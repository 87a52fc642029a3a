//! Finds a producer in a roster by its hash. The table is rebuilt only after many enrolments.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};
use smol_str::SmolStr;

use crate::plan::{Diff, Position, Roster, RowLocation};
use crate::pool::{Id, folded};

/// Each producer that comes or goes makes the look-ups of its neighbours a little slower.
const MOST_CHANGES: usize = 512;

/// Ids are hashed in their folded form, so that a look-alike is found as quickly.
pub struct Index {
    table: Arc<Table>,
    /// These producers have come since the table was built. Some may have gone again.
    newcomers: HashMap<SmolStr, Id>,
}

struct Table {
    /// The locations point into this roster, which has no lists.
    roster: Roster,
    locations: HashTable<RowLocation>,
    hasher: DefaultHashBuilder,
}

impl Index {
    /// Builds an index, which takes time in proportion to the roster.
    pub fn new(roster: &Roster) -> Self {
        let hasher = DefaultHashBuilder::default();
        let hash = |id: &Id| hasher.hash_one(folded(id.as_str()));
        let mut locations = HashTable::with_capacity(roster.len());
        for (location, id) in roster.locations() {
            locations.insert_unique(hash(id), location, |&other| hash(roster.id_by(other)));
        }
        let table = Table { roster: roster.without_values(), locations, hasher };
        Self { table: table.into(), newcomers: HashMap::new() }
    }

    /// Returns the index of a diff's new plan. `self` must be the index of its old plan.
    pub fn updated(&self, diff: &Diff) -> Self {
        let roster = diff.after().roster();
        let slow_chunks = roster.chunks_relocated_since(&self.table.roster);
        let most_slow_chunks = MOST_CHANGES.min(roster.chunk_count() / 2);
        if slow_chunks.is_none_or(|chunks| chunks > most_slow_chunks) {
            return Self::new(roster);
        }
        let added = diff.lists().filter(|list| list.before.is_none());
        if self.newcomers.len() + added.clone().count() > MOST_CHANGES {
            return Self::new(roster);
        }
        let mut newcomers = self.newcomers.clone();
        newcomers.extend(added.map(|list| (folded(list.id.as_str()), list.id.clone())));
        Self { table: self.table.clone(), newcomers }
    }

    pub fn list<'a>(&self, roster: &'a Roster, producer: &Id) -> Option<&'a [Position]> {
        match self.table.find(producer.as_str(), |id| id == producer) {
            Some(location) => roster.values_by_earlier(location, &self.table.roster),
            None if self.newcomers.is_empty() => None,
            None => roster.get(producer.as_str()),
        }
    }

    /// Finds the producer that probably is the same host as `name`.
    pub fn look_alike(&self, roster: &Roster, name: &str) -> Option<&Id> {
        let (Self { table, newcomers }, key) = (self, folded(name));
        let in_table = table.find(name, |id| folded(id.as_str()) == key);
        let mut candidates = in_table
            .map(|location| table.roster.id_by(location))
            .into_iter()
            .chain(newcomers.get(&key));
        candidates.find(|id| roster.get(id.as_str()).is_some())
    }
}

impl Table {
    fn find(&self, like: &str, is_match: impl Fn(&Id) -> bool) -> Option<RowLocation> {
        let hash = self.hasher.hash_one(folded(like));
        self.locations.find(hash, |&location| is_match(self.roster.id_by(location))).copied()
    }
}
