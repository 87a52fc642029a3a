//! Finds the members for whose sake the server would refuse a whole document, so that `--watch` can
//! write the rest.
//!
//! The server's refusal names one member, and not always the one that has changed. So its rules
//! about members are applied here too, with the blame on what the pool does not have yet.

use std::hash::Hash;

use anyhow::anyhow;
use hashbrown::HashMap;

use super::draft::Draft;
use crate::pool::{Cases, Id, Role, folded};

/// A member, and why it cannot be written.
type Oddity = (Id, String);
type Rule = fn(&Draft) -> Vec<Oddity>;

/// Leaves each odd member as the pool has it.
pub fn hold_back(draft: &mut Draft) {
    let producers = |draft: &Draft| look_alikes(draft, Role::Producer, &draft.enrolled);
    apply(&[producers, weightless_producers], Role::Producer, draft);
    hold_back_consumers(draft);
    withhold_partial_zones(draft);
}

pub fn hold_back_consumers(draft: &mut Draft) {
    let consumers = |draft: &Draft| look_alikes(draft, Role::Consumer, &[]);
    // A member that gets its old address back may make another odd.
    while apply(&[consumers, shared_addresses, zone_dissenters], Role::Consumer, draft) {}
}

/// Returns true if a member was held back.
fn apply(rules: &[Rule], role: Role, draft: &mut Draft) -> bool {
    let troubles_before = draft.troubles.len();
    for rule in rules {
        for (id, cause) in rule(draft) {
            if draft.next.members(role).get(&id) != draft.present.members(role).get(&id) {
                draft.hold_back(role, &id, anyhow!("the {role} `{id}` {cause}"));
            }
        }
    }
    draft.troubles.len() > troubles_before
}

/// The spelling that the pool has stays.
fn look_alikes(draft: &Draft, role: Role, enrolled: &[Id]) -> Vec<Oddity> {
    let (present, members) = (draft.present.members(role), draft.next.members(role));
    let ids = members.keys().chain(enrolled.iter().filter(|id| !members.contains_key(*id)));
    let cause =
        |other| format!("and `{other}` differ only in letter case, Unicode form or a final dot");
    let clashes = clashes(ids.map(|id| (folded(id.as_str()), id)));
    let newcomers = clashes.into_iter().filter(|(id, _)| !present.contains_key(*id));
    newcomers.map(|(id, other)| (id.clone(), cause(other))).collect()
}

fn weightless_producers(draft: &Draft) -> Vec<Oddity> {
    let weightless = draft.next.producers.iter().filter(|(_, it)| it.weight.thousandths() == 0);
    weightless.map(|(id, _)| (id.clone(), "has the weight 0; use 0.001".to_owned())).collect()
}

/// The consumer that the pool has at an address keeps it.
fn shared_addresses(Draft { present, next, .. }: &Draft) -> Vec<Oddity> {
    let clashes = clashes(next.consumers.iter().map(|(id, member)| (member.address_or(id), id)));
    let oddity = |(id, other): (&Id, &Id)| {
        let address = next.consumers[id].address_or(id);
        let had_it = present.consumers.get(id).is_some_and(|it| it.address_or(id) == address);
        (!had_it).then(|| (id.clone(), format!("has the same address as `{other}`, {address}")))
    };
    clashes.into_iter().filter_map(oddity).collect()
}

/// Returns each id that shares its key, with one that it shares it with, sorted.
fn clashes<'a, K: Hash + Eq>(keyed: impl Iterator<Item = (K, &'a Id)>) -> Vec<(&'a Id, &'a Id)> {
    let (mut firsts, mut clashes) = (HashMap::new(), Vec::new());
    for (key, id) in keyed {
        let first = *firsts.entry(key).or_insert(id);
        if first != id {
            clashes.extend([(id, first), (first, id)]);
        }
    }
    clashes.sort_unstable();
    clashes
}

/// Either all consumers have a zone or none has. A pool with zones keeps them, and in any other the
/// majority decides.
fn zone_dissenters(draft: &Draft) -> Vec<Oddity> {
    let Some((zoned, bare)) = mixed_zones(draft) else { return Vec::new() };
    let has_zones =
        draft.present.consumers.values().any(|it| it.takes_lists() && it.zone.is_some());
    let (dissenters, cause) = if has_zones || zoned.len() >= bare.len() {
        (bare, "has no zone, but others have one; give it one, or set `spread: none`")
    } else {
        (zoned, "has a zone, but most have none; give each one, or set `spread: none`")
    };
    dissenters.into_iter().map(|id| (id.clone(), cause.to_owned())).collect()
}

/// A pool cannot begin to have zones while one of its consumers has none. The others' new addresses
/// and weights need not wait for that.
fn withhold_partial_zones(draft: &mut Draft) {
    let Some((_, bare)) = mixed_zones(draft) else { return };
    let bare = Cases::of_names(bare).in_words().unwrap_or_default();
    draft.troubles.push(anyhow!("no consumer gets its zone while these have no zone: {bare}"));
    let active = draft.next.consumers.values_mut().filter(|member| member.takes_lists());
    active.for_each(|member| member.zone = None);
}

/// Returns the consumers with a zone and those without, if the pool cannot have both.
fn mixed_zones(Draft { next, .. }: &Draft) -> Option<(Vec<&Id>, Vec<&Id>)> {
    let spreads_over_zones = next.other_settings.get("spread").is_none_or(|it| it == "zone");
    let active = next.consumers.keys().filter(|id| next.consumers[*id].takes_lists());
    let (zoned, bare): (Vec<_>, Vec<_>) = active.partition(|id| next.consumers[*id].zone.is_some());
    (spreads_over_zones && !zoned.is_empty() && !bare.is_empty()).then_some((zoned, bare))
}
