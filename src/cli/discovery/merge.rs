//! Works out the members that a pool should have, from those that it has and those of a source.

use anyhow::{Context, Error, Result, anyhow, bail};
use hashbrown::{HashMap, HashSet};

use super::sources::Discovered;
use crate::cli::shared::client::mirrors::{Member, Members};
use crate::pool::{Address, Id};

pub struct Merged {
    pub members: Members,
    /// These members are in the source, but what it says of them cannot be used.
    pub faults: Vec<(Id, Error)>,
}

/// Returns the members that were `found`. Each keeps its `known` value in every field that the
/// source says nothing about.
pub fn merge(known: &Members, found: &[Discovered]) -> Merged {
    let shared_ids = shared_ids(found);
    let (mut members, mut faults) = (Members::new(), Vec::new());
    for member in found {
        let id = choose_id(member, shared_ids.contains(&member.id), known);
        match merged(id, member, known.get(id).cloned().unwrap_or_default()) {
            Ok(merged) if members.get(id).is_none_or(|first| *first == merged) => {
                members.insert(id.clone(), merged);
            }
            Ok(_) => {
                let fault = anyhow!("`{id}` is described twice, differently; keep one description");
                faults.push((id.clone(), fault));
            }
            Err(fault) => faults.push((id.clone(), fault)),
        }
    }
    Merged { members, faults }
}

fn merged(id: &Id, found: &Discovered, known: Member) -> Result<Member> {
    if let Some(fault) = &found.fault {
        bail!("{fault}");
    }
    let labels = found.labels.applied_to(&known.labels);
    labels.check_size().with_context(|| format!("the labels of `{id}`"))?;
    let address = found.address.clone().unwrap_or(known.address);
    Ok(Member {
        // The canonical document leaves out an address that is the same as the id.
        address: address.filter(|address| address.as_str() != id.as_str()),
        weight: found.weight.unwrap_or(known.weight),
        zone: found.zone.clone().unwrap_or(known.zone),
        labels,
        pin: known.pin,
        leaving: false,
    })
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
