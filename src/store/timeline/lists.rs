//! The lists that each producer of a pool has had. Older ones that are no longer wanted are dropped.

use std::ops::Range;

use hashbrown::HashMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::plan::{Assignment, Changes, Millis};
use crate::pool::{Address, Id};
use crate::store::content::Delta;
use crate::store::{Action, Entry, Version};

/// A consumer at one address. Two lists read the same if their numbers are the same.
type Member = u32;

#[derive(Clone, Default)]
pub struct Lists {
    /// The lists are known up to this version.
    version: Version,
    /// The pool had an earlier past, of which nothing is known but the lists that it left.
    is_inherited: bool,
    members: Vec<(Id, Option<Address>)>,
    numbers: HashMap<(Id, Option<Address>), Member>,
    /// Each consumer that the pool has had, at its last address.
    consumers: HashMap<Id, Member>,
    producers: HashMap<Id, Vec<ListSince>>,
    /// The producers that were in the roster and are not now.
    departures: HashMap<Id, Departure>,
    /// In these versions, any producer outside the roster got a hashed list.
    hashed: Vec<Range<Version>>,
    /// The histories in `producers` take about this many bytes.
    bytes: usize,
}

/// When and how a producer last left the roster.
#[derive(Clone, Copy)]
pub struct Departure {
    pub at: Millis,
    /// It ended its enrolment, and so said that it stops.
    pub is_voluntary: bool,
}

impl Departure {
    /// A producer that was removed and is silent is named for this long.
    pub const NAMED_FOR: Millis = 7 * 24 * 3_600_000;

    pub fn is_named(self, now: Millis) -> bool {
        !self.is_voluntary && now - self.at <= Self::NAMED_FOR
    }
}

/// The list that a producer has from one version on. It is empty while the producer is not in the
/// roster.
#[derive(Clone)]
struct ListSince {
    since: Version,
    list: Box<[Member]>,
    /// Lists that came between this one and the next have been dropped.
    has_gap_after: bool,
}

/// A list, apart from any plan.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct PastList {
    pub consumers: Vec<Id>,
    pub addresses: Vec<String>,
}

impl From<&Assignment<'_>> for PastList {
    fn from(list: &Assignment) -> Self {
        let addresses = list.addresses().map(str::to_owned).collect();
        Self { consumers: list.consumers().cloned().collect(), addresses }
    }
}

impl Lists {
    /// Notes that the pool had an earlier past.
    pub(super) fn inherit(&mut self) {
        self.is_inherited = true;
    }

    /// Takes in a row. A producer's lists from before the version that it `wants` may be dropped.
    pub(super) fn add(
        &mut self,
        entry: &Entry,
        delta: Option<&Delta>,
        changes: &Changes,
        wants: impl Fn(&Id) -> Version,
    ) {
        let since = entry.version;
        self.note_departures(entry, changes);
        if delta.is_some() || entry.checkpoint {
            self.note_hashing(since, delta.is_some_and(|delta| delta.settings.answers_any_id()));
        }
        let mut stored = HashMap::new();
        if let Some(delta) = delta {
            for id in changes.consumers_added.iter().chain(&changes.consumers_changed) {
                if let Some(Some(consumer)) = delta.consumers.get(id) {
                    self.locate(id, consumer.address.clone());
                }
            }
            // A checkpoint has every list, and few of them are new.
            stored.extend(changes.producers_added.iter().map(|id| (id, None)));
            stored.extend(changes.producers_changed.iter().map(|id| (id, None)));
            for (id, edit) in delta.edits() {
                if let Some(wanted) = stored.get_mut(id) {
                    *wanted = edit.list().map(|list| (list, &delta.names));
                }
            }
        }
        for id in changes.producers_added.iter().chain(&changes.producers_changed) {
            let history = self.producers.entry(id.clone()).or_insert_with(|| Vec::with_capacity(1));
            let size_before = size_of_history(history);
            let member = |name: &Id| self.consumers.get(name).copied();
            let list = match stored.get(id).copied().flatten() {
                Some((list, names)) => {
                    list.iter().filter_map(|&name| member(names.get(name as usize)?)).collect()
                }
                // Only an address has changed.
                None => (history.last().into_iter().flat_map(|last| &last.list))
                    .filter_map(|&old| member(&self.members[old as usize].0))
                    .collect(),
            };
            drop_before(history, wants(id));
            // Most histories stay short, and there is one for each producer.
            history.reserve_exact(usize::from(history.len() < 4));
            history.push(ListSince { since, list, has_gap_after: false });
            self.bytes = self.bytes + size_of_history(history) - size_before;
        }
        for id in &changes.producers_removed {
            let history = self.producers.entry(id.clone()).or_default();
            let size_before = size_of_history(history);
            history.push(ListSince { since, list: Box::default(), has_gap_after: false });
            self.bytes += size_of_history(history) - size_before;
        }
        self.version = since;
    }

    fn note_departures(&mut self, entry: &Entry, changes: &Changes) {
        let departure =
            Departure { at: entry.moment().at, is_voluntary: entry.is(Action::Unenroll) };
        self.departures.extend(changes.producers_removed.iter().map(|id| (id.clone(), departure)));
        for producer in &changes.producers_added {
            self.departures.remove(producer);
        }
    }

    fn note_hashing(&mut self, since: Version, answers_any_id: bool) {
        match self.hashed.last_mut().filter(|versions| versions.end == Version::MAX) {
            Some(versions) if !answers_any_id => versions.end = since,
            None if answers_any_id => self.hashed.push(since..Version::MAX),
            _ => {}
        }
    }

    fn locate(&mut self, consumer: &Id, address: Option<Address>) {
        let member =
            *self.numbers.entry((consumer.clone(), address)).or_insert_with_key(|member| {
                self.members.push(member.clone());
                self.members.len() as Member - 1
            });
        self.consumers.insert(consumer.clone(), member);
    }

    /// Estimates how many bytes it takes.
    pub(super) fn size(&self) -> usize {
        let per_producer = size_of::<(Id, Vec<ListSince>)>();
        self.bytes + (self.producers.capacity() + self.departures.capacity()) * per_producer
    }

    /// Tells whether the list that a producer ran at a version is known, and so every later one. It is
    /// `None` if only an earlier part of the pool's past can tell.
    pub fn knows(&self, producer: &Id, version: Version) -> Option<bool> {
        match self.history(producer) {
            [first, next, ..] if first.has_gap_after => Some(next.since <= version),
            _ if !self.is_inherited => Some(true),
            _ => self.running(producer, version).map(|_| true),
        }
    }

    pub fn has_dropped_some_of(&self, producer: &Id) -> bool {
        self.history(producer).first().is_some_and(|entry| entry.has_gap_after)
    }

    pub fn departures(&self) -> &HashMap<Id, Departure> {
        &self.departures
    }

    /// Tells whether a version gave hashed lists to producers outside the roster.
    pub fn was_hashing(&self, version: Version) -> bool {
        self.hashed.iter().any(|versions| versions.contains(&version))
    }

    /// Tells whether a version gave a producer the answer that it has now.
    pub fn is_current(&self, producer: &Id, version: Version) -> bool {
        let history = self.history_from(producer, version);
        let [then, now] = [history.first().filter(|first| first.since <= version), history.last()];
        version <= self.version && then.zip(now).is_some_and(|(then, now)| then.list == now.list)
    }

    /// Tells whether a producer may have been given a consumer in this version or a later one.
    pub fn may_have_named(&self, producer: &Id, consumer: &Id, from: Version) -> bool {
        let mut members = self.history_from(producer, from).iter().flat_map(|entry| &entry.list);
        // Nothing is on record of a version that this history lacks, nor of a hashed list.
        from > self.version
            || self.knows(producer, from) != Some(true)
            || members.any(|&member| self.members[member as usize].0 == *consumer)
            || self.may_have_had_a_hashed_list(producer, from)
    }

    fn may_have_had_a_hashed_list(&self, producer: &Id, from: Version) -> bool {
        let history = self.history(producer);
        self.hashed.iter().filter(|versions| from < versions.end).any(|versions| {
            let first = versions.start.max(from);
            let later = history.partition_point(|entry| entry.since <= first);
            let mut meanwhile =
                history[later.saturating_sub(1)..].iter().take_while(|it| it.since < versions.end);
            later == 0 || meanwhile.any(|entry| entry.list.is_empty())
        })
    }

    /// Returns the versions that added, changed or removed a producer's list, oldest first.
    pub fn versions_of(&self, producer: &Id) -> impl DoubleEndedIterator<Item = Version> {
        self.history(producer).iter().map(|entry| entry.since)
    }

    /// Returns a producer's list at a version, or `None` if it was not in the roster then.
    pub fn at(&self, producer: &Id, version: Version) -> Option<PastList> {
        let history = self.history(producer);
        let entry = history[..history.partition_point(|entry| entry.since <= version)].last()?;
        let members = entry.list.iter().map(|&member| &self.members[member as usize]);
        let (consumers, addresses) = members
            .map(|(id, address)| {
                (id.clone(), address.as_ref().map_or(id.as_str(), Address::as_str).to_owned())
            })
            .unzip();
        (!entry.list.is_empty()).then_some(PastList { consumers, addresses })
    }

    /// Returns the consumers that a producer ran if it confirmed a version, primary first. There are
    /// none if it was never in the roster until then.
    pub fn run_at(&self, producer: &Id, version: Version) -> impl Iterator<Item = &Id> {
        let list = self.running(producer, version).into_iter().flat_map(|entry| &entry.list);
        list.map(|&member| &self.members[member as usize].0)
    }

    /// Returns the last address of each consumer that the pool has had.
    pub fn consumers(&self) -> impl Iterator<Item = (&Id, Option<&Address>)> {
        self.consumers.iter().map(|(id, &member)| (id, self.members[member as usize].1.as_ref()))
    }

    fn history(&self, producer: &Id) -> &[ListSince] {
        self.producers.get(producer).map_or(&[], Vec::as_slice)
    }

    fn running(&self, producer: &Id, version: Version) -> Option<&ListSince> {
        let history = self.history(producer);
        history.get(index_of_running(history, version)?)
    }

    /// Returns the list that a producer ran at a version, and all later ones.
    fn history_from(&self, producer: &Id, version: Version) -> &[ListSince] {
        let history = self.history(producer);
        &history[index_of_running(history, version).unwrap_or(0)..]
    }
}

/// Finds the list that a producer ran at a version. One that was out of the roster then went on with
/// the list that it had.
fn index_of_running(history: &[ListSince], version: Version) -> Option<usize> {
    history.iter().rposition(|entry| entry.since <= version && !entry.list.is_empty())
}

/// Drops the lists between a producer's first and the one that it ran at a version.
fn drop_before(history: &mut Vec<ListSince>, version: Version) {
    if let Some(running @ 2..) = index_of_running(history, version) {
        history.drain(1..running);
        history[0].has_gap_after = true;
        history.shrink_to(history.len() + 1);
    }
}

fn size_of_history(history: &Vec<ListSince>) -> usize {
    // Going through a long history at each change would take too long, and lists are much alike.
    let longest = history.iter().take(2).map(|entry| entry.list.len()).max().unwrap_or(0);
    let per_list = (size_of::<Member>() * longest).next_multiple_of(16);
    history.capacity() * size_of::<ListSince>() + history.len() * per_list
}
