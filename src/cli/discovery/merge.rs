//! Works out the members that a pool should have, from those that it has and those of a source.

use anyhow::{Result, ensure};
use hashbrown::{HashMap, HashSet};

use super::sources::Discovered;
use crate::cli::shared::client::mirrors::{Member, Members};
use crate::pool::{Address, Id};

/// Returns the members that were `found`. Each keeps its present value in every field that the
/// source says nothing about.
pub fn merge(present: &Members, found: Vec<Discovered>) -> Result<Members> {
    let shared_ids = shared_ids(&found);
    let mut members = Members::new();
    for member in found {
        let id = choose_id(&member, shared_ids.contains(&member.id), present).clone();
        let known = present.get(&id).cloned().unwrap_or_default();
        let address = member.address.unwrap_or(known.address);
        let merged = Member {
            // The canonical document leaves out an address that is the same as the id.
            address: address.filter(|address| address.as_str() != id.as_str()),
            weight: member.weight.unwrap_or(known.weight),
            zone: member.zone.unwrap_or(known.zone),
            labels: known.labels,
            pin: known.pin,
        };
        let first = members.entry(id.clone()).or_insert_with(|| merged.clone());
        ensure!(*first == merged, "`{id}` is described twice, differently; keep one description");
    }
    Ok(members)
}

/// Returns the ids that stand for several members, which only their long ids tell apart.
fn shared_ids(found: &[Discovered]) -> HashSet<Id> {
    let mut long_ids = HashMap::<&Id, HashSet<&Id>>::new();
    for member in found {
        if let Some(long_id) = &member.long_id {
            long_ids.entry(&member.id).or_default().insert(long_id);
        }
    }
    long_ids.into_iter().filter(|(_, all)| all.len() > 1).map(|(id, _)| id.clone()).collect()
}

/// Chooses between a member's id and its long id. One that is in the pool keeps the id that it has
/// there, whether or not others share its host. A new one gets the short id unless that is shared.
fn choose_id<'a>(member: &'a Discovered, is_shared: bool, present: &Members) -> &'a Id {
    let Some(long_id) = &member.long_id else { return &member.id };
    if present.contains_key(long_id) {
        return long_id;
    }
    let address = member.address.as_ref().and_then(Option::as_ref).map(Address::as_str);
    let owns_short_id =
        present.get(&member.id).is_some_and(|owner| Some(owner.address_or(&member.id)) == address);
    if is_shared && !owns_short_id { long_id } else { &member.id }
}
