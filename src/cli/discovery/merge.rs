//! From the members that a pool has and those that a source gives, to those that it should have.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hashbrown::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::sources::Found;
use crate::pool::{Address, Id, Weight, Zone};

pub type Members = BTreeMap<Id, Member>;

/// As the canonical document has it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Address>,
    #[serde(default, skip_serializing_if = "Weight::is_default")]
    weight: Weight,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<Zone>,
}

impl Member {
    fn address_or<'a>(&'a self, id: &'a Id) -> &'a str {
        self.address.as_ref().map_or(id.as_str(), Address::as_str)
    }
}

/// Those that were found, each with its present value in every field that the source lacks.
pub fn merged(present: &Members, found: Vec<Found>) -> Result<Members> {
    let mut namesakes = HashMap::<_, HashSet<_>>::new();
    for member in found.iter().filter(|member| member.long_id.is_some()) {
        namesakes.entry(member.id.clone()).or_default().insert(member.long_id.clone());
    }
    let mut members = Members::new();
    for member in found {
        let is_ambiguous = namesakes.get(&member.id).is_some_and(|all| all.len() > 1);
        let id = id_of(&member, is_ambiguous, present).clone();
        let known = present.get(&id).cloned().unwrap_or_default();
        let new = Member {
            address: member
                .address
                .unwrap_or(known.address)
                .filter(|it| it.as_str() != id.as_str()),
            weight: member.weight.unwrap_or(known.weight),
            zone: member.zone.unwrap_or(known.zone),
        };
        let first = members.entry(id.clone()).or_insert_with(|| new.clone());
        ensure!(*first == new, "`{id}` is described twice, differently; keep one description");
    }
    Ok(members)
}

/// A member keeps the id that it has, whether or not others share its host.
fn id_of<'a>(member: &'a Found, is_ambiguous: bool, present: &Members) -> &'a Id {
    let Some(long_id) = &member.long_id else { return &member.id };
    let address = member.address.as_ref().and_then(Option::as_ref).map(Address::as_str);
    let came_first =
        present.get(&member.id).is_some_and(|it| Some(it.address_or(&member.id)) == address);
    if present.contains_key(long_id) || is_ambiguous && !came_first { long_id } else { &member.id }
}

/// Keeps a member that has left its source, until it has been seen to be absent for a whole period.
pub struct Grace {
    period: Duration,
    absent_since: HashMap<Id, Instant>,
}

impl Grace {
    pub fn new(period: Duration) -> Self {
        Self { period, absent_since: HashMap::new() }
    }

    pub fn start_anew(&mut self) {
        self.absent_since.clear();
    }

    /// The `drained` are kept for good: removing one would end its drain.
    pub fn keep_the_absent(
        &mut self,
        present: &Members,
        drained: &HashSet<Id>,
        wanted: &mut Members,
        now: Instant,
    ) {
        self.absent_since.retain(|id, _| present.contains_key(id) && !wanted.contains_key(id));
        // One whose address has gone to another will not be back.
        let taken: HashSet<_> = wanted.iter().map(|(id, member)| member.address_or(id)).collect();
        let absent = present.iter().filter(|&(id, member)| {
            !wanted.contains_key(id) && !taken.contains(member.address_or(id))
        });
        let spared = absent.filter(|&(id, _)| {
            drained.contains(id)
                || now - *self.absent_since.entry(id.clone()).or_insert(now) < self.period
        });
        let spared: Vec<_> = spared.map(|(id, member)| (id.clone(), member.clone())).collect();
        drop(taken);
        wanted.extend(spared);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn members(json: &str) -> Members {
        serde_json::from_str(json).unwrap()
    }

    #[test]
    fn only_an_unbroken_absence_counts() {
        let (present, start) = (members(r#"{"a": {}, "b": {}}"#), Instant::now());
        let mut grace = Grace::new(Duration::from_secs(10));
        let mut look = |second, found: &str| {
            let mut wanted = members(found);
            grace.keep_the_absent(
                &present,
                &HashSet::new(),
                &mut wanted,
                start + Duration::from_secs(second),
            );
            wanted.contains_key("b")
        };
        let (without, with) = (r#"{"a": {}}"#, r#"{"a": {}, "b": {}}"#);
        let looks = [(0, without), (9, with), (10, without), (19, without), (20, without)];
        assert_eq!(
            looks.map(|(second, found)| look(second, found)),
            [true, true, true, true, false]
        );
        assert!(look(21, with) && !look(22, r#"{"a": {}, "c": {"address": "b"}}"#));
    }
}
