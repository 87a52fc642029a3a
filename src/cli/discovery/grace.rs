//! Keeps a member that has gone missing from its source, in case it is only restarting.

use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};

use super::draft::addresses_of;
use crate::cli::shared::client::mirrors::Members;
use crate::pool::Id;

/// A member is removed only once it has been seen to be absent for a whole `period`.
pub struct Grace {
    period: Duration,
    absent_since: HashMap<Id, Instant>,
}

impl Grace {
    pub fn new(period: Duration) -> Self {
        Self { period, absent_since: HashMap::new() }
    }

    /// Forgets all absences. This is for when a round has failed, since a member may have been back
    /// while nobody was looking.
    pub fn reset(&mut self) {
        self.absent_since.clear();
    }

    /// Adds to `wanted` the members of `present` that it lacks, but that must not be removed yet.
    /// The `drained` ones are kept for good, because they may be under repair.
    pub fn keep_absent(
        &mut self,
        present: &Members,
        drained: &HashSet<Id>,
        wanted: &mut Members,
        now: Instant,
    ) {
        // If another writer calls back a consumer that is leaving, its grace starts anew.
        let is_staying = |id: &Id| present.get(id).is_some_and(|member| !member.leaving);
        self.absent_since.retain(|id, _| is_staying(id) && !wanted.contains_key(id));
        let addresses_in_use = addresses_of(wanted);
        let mut kept = Vec::new();
        for (id, member) in present.iter().filter(|&(id, _)| !wanted.contains_key(id)) {
            // A member whose address has gone to another will not be back.
            let is_replaced = addresses_in_use.contains(member.address_or(id));
            // One that is leaving has had its grace, perhaps from another `sync`.
            let has_grace = !member.leaving && self.absence(id, now) < self.period;
            if !is_replaced && (drained.contains(id) || has_grace) {
                kept.push((id.clone(), member.clone()));
            }
        }
        drop(addresses_in_use);
        wanted.extend(kept);
    }

    /// Returns how long a member has been absent, and starts counting if this is the first time.
    fn absence(&mut self, id: &Id, now: Instant) -> Duration {
        now - *self.absent_since.entry(id.clone()).or_insert(now)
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
            grace.keep_absent(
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

    #[test]
    fn a_leaver_has_no_grace_unless_it_is_called_back() {
        let (mut grace, start) = (Grace::new(Duration::from_secs(10)), Instant::now());
        let looks = [(0, false), (1, true), (20, false), (30, false)].map(|(second, leaving)| {
            let present = members(&format!(r#"{{"a": {{"leaving": {leaving}}}}}"#));
            let (mut wanted, now) = (Members::new(), start + Duration::from_secs(second));
            grace.keep_absent(&present, &HashSet::new(), &mut wanted, now);
            wanted.contains_key("a")
        });
        assert_eq!(looks, [true, false, true, false]);
    }
}
