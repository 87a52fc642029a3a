//! Gives targets their ids, and finds those that they have in the pool already.

use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};

use hashbrown::HashMap;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::LabelSet;
use crate::cli::shared::client::mirrors::{Member, Members};
use crate::pool::{Id, limits};

/// Returns a target's id. An id cannot hold a query, so a hash stands in for that.
pub fn id_of(target: &str) -> String {
    let Some((start, _)) = target.split_once(['?', '&']) else { return target.to_owned() };
    const ROOM_FOR_SUFFIXES: usize = 20;
    let start = &start[..start.floor_char_boundary(limits::ID_BYTES - ROOM_FOR_SUFFIXES)];
    format!("{start}@{:08x}", xxh3_64(target.as_bytes()) as u32)
}

/// Returns an id for each of a target's sets of labels: `ID`, `ID@2`, `ID@3` and so on. The pool's
/// members keep theirs, even if their labels were edited.
pub fn ids_of(target: &str, sets: &[&LabelSet], present: &Members) -> Vec<String> {
    let id = id_of(target);
    let known =
        Vec::from_iter(members_for(&id, target, present).map(|(id, it)| (id, labels_of(it))));
    let by_labels: HashMap<_, _> = known.iter().map(|(id, labels)| (labels, *id)).collect();
    let exact = Vec::from_iter(sets.iter().map(|&set| by_labels.get(set).copied()));
    let taken = BTreeSet::from_iter(exact.iter().flatten());
    let mut spare = Vec::from_iter(known.iter().filter(|(id, _)| !taken.contains(id)));

    let numbered = (1..).map(|n| if n == 1 { id.clone() } else { format!("{id}@{n}") });
    let mut unused = numbered.filter(|id| !present.contains_key(id.as_str()));
    let mut nearest_spare = |set: &LabelSet| {
        let shared =
            |other: &LabelSet| set.iter().filter(|&(k, v)| other.get(k) == Some(v)).count();
        let nearest = spare.iter().position_max_by_key(|(_, labels)| shared(labels))?;
        Some(spare.swap_remove(nearest).0)
    };
    let known_ids =
        sets.iter().zip(&exact).map(|(set, exact)| exact.or_else(|| nearest_spare(set)));
    known_ids.filter_map(|id| id.map(Id::to_string).or_else(|| unused.next())).collect()
}

fn members_for<'a>(
    id: &str,
    target: &'a str,
    present: &'a Members,
) -> impl Iterator<Item = (&'a Id, &'a Member)> + use<'a> {
    let prefix = format!("{id}@");
    let numbered = present.range::<str, _>((Included(prefix.as_str()), Unbounded));
    let numbered = numbered.take_while(move |(id, _)| id.as_str().starts_with(&prefix));
    let numbered = numbered.filter(move |(id, member)| member.address_or(id) == target);
    present.get_key_value(id).into_iter().chain(numbered)
}

fn labels_of(member: &Member) -> LabelSet {
    member.labels.iter().map(|it| (it.name.to_string(), it.value.to_string())).collect()
}
