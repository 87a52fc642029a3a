//! Works out the members that a pool should have, from those that it has and those of a source.

use anyhow::{Context, Error, Result, anyhow, bail};
use hashbrown::HashMap;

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
    let shared_ids = SharedIds::among(found, known);
    let (mut members, mut faults) = (Members::new(), Vec::new());
    for member in found {
        let id = shared_ids.id_for(member, known);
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
    // A member that goes by its long id is still reached under its short one.
    let address = found.address.clone().unwrap_or(known.address);
    let address = address.unwrap_or_else(|| found.id.clone().into());
    Ok(Member {
        // The canonical document leaves out an address that is the same as the id.
        address: Some(address).filter(|address| address.as_str() != id.as_str()),
        weight: found.weight.unwrap_or(known.weight),
        zone: found.zone.clone().unwrap_or(known.zone),
        labels,
        pin: known.pin,
        leaving: false,
    })
}

/// The ids that stand for several members, which only their long ids tell apart. With each is the
/// long id of the member that the pool has under the short one, if there is such a member.
struct SharedIds<'a>(HashMap<&'a Id, Option<&'a Id>>);

impl<'a> SharedIds<'a> {
    fn among(found: &'a [Discovered], known: &Members) -> Self {
        let mut by_id = HashMap::<&Id, Vec<(&Id, &Discovered)>>::new();
        for member in found {
            if let Some(long_id) = &member.long_id {
                by_id.entry(&member.id).or_default().push((long_id, member));
            }
        }
        by_id.retain(|_, all| all.iter().any(|(long_id, _)| *long_id != all[0].0));
        Self(by_id.iter().map(|(&id, all)| (id, owner_of(id, all, known))).collect())
    }

    /// A member that is in the pool keeps the id that it has there, whether or not others share its
    /// host. A new one gets the short id unless that is shared.
    fn id_for(&self, member: &'a Discovered, known: &Members) -> &'a Id {
        let Some(long_id) = &member.long_id else { return &member.id };
        let may_have_short_id = self.0.get(&member.id).is_none_or(|owner| *owner == Some(long_id));
        if may_have_short_id && !known.contains_key(long_id) { &member.id } else { long_id }
    }
}

/// The owner of a short id is at the address that the pool has for it. Of several, it is the one
/// with the same labels.
fn owner_of<'a>(id: &Id, claimants: &[(&'a Id, &Discovered)], known: &Members) -> Option<&'a Id> {
    let owner = known.get(id)?;
    let claimants = claimants.iter().filter(|(long_id, member)| {
        let address = member.address.as_ref().and_then(Option::as_ref).map(Address::as_str);
        !known.contains_key(*long_id) && address.is_none_or(|it| it == owner.address_or(id))
    });
    let is_relabelled =
        |member: &Discovered| member.labels.applied_to(&owner.labels) != owner.labels;
    let (long_id, _) =
        claimants.min_by_key(|(long_id, member)| (is_relabelled(member), *long_id))?;
    Some(long_id)
}
