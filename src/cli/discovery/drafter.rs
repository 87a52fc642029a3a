//! Reads the sources, and makes of them the document that the pool should have.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hashbrown::HashSet;

use super::draft::{Draft, restore};
use super::grace::Grace;
use super::merge::{Merged, merge};
use super::notices::Notes;
use super::odd_members;
use super::options::Sync;
use super::pool_version::PoolVersion;
use super::sources::{Discovered, Reading, Source};
use crate::cli::shared::client::mirrors::{Document, Members};
use crate::pool::{Role, Strategy, counted};

/// What is remembered from one round to the next.
pub struct Drafter {
    /// Each [`Role`] has its own grace, at the index of its discriminant.
    graces: [Grace; 2],
    notes: Notes,
}

impl Drafter {
    pub fn new(options: &Sync) -> Self {
        let grace = if options.watch { options.grace } else { Duration::ZERO };
        Self { graces: [grace; 2].map(Grace::new), notes: Notes::default() }
    }

    /// This is for a round that could not look, since a member may have been back meanwhile.
    pub fn forget_absences(&mut self) {
        self.graces.iter_mut().for_each(Grace::reset);
    }

    /// Fills a draft from the sources. There is no `pool` if it is yet to be created.
    pub fn fill(
        &mut self,
        draft: &mut Draft,
        options: &Sync,
        pool: Option<&PoolVersion>,
    ) -> Result<()> {
        let mut notes = BTreeSet::new();
        for role in Role::BOTH {
            let Some(source) = options.source(role) else { continue };
            let outcome = read(source, role, options, &draft.next).and_then(|mut reading| {
                notes.extend(reading.notes.drain(..).map(|note| format!("{source}: {note}")));
                self.update(draft, role, source, reading, options, pool)
            });
            if let Err(error) = outcome {
                self.graces[role as usize].reset();
                draft.has_unread_source = true;
                draft.troubles.push(error);
            }
        }
        self.notes.update(notes);
        draft.keep_pinned_consumers();
        if options.watch {
            if let Some(pool) = pool.filter(|_| !options.write.skips_pacing()) {
                pace_removals(draft, pool)?;
            }
            if draft.differs() {
                odd_members::hold_back(draft);
            }
        }
        Ok(())
    }

    /// Replaces the members of one role with those of its source. After an error they are unchanged.
    fn update(
        &mut self,
        draft: &mut Draft,
        role: Role,
        source: &Source,
        Reading { members: found, unnameable, may_hide_members, .. }: Reading,
        options: &Sync,
        pool: Option<&PoolVersion>,
    ) -> Result<()> {
        let listed = draft.present.members(role);
        // A producer that is new to the document may have enrolled before, and then keeps what it
        // said about itself.
        let is_new = |member: &Discovered| member.known_in(listed).is_none();
        let Merged { mut members, faults } = match pool {
            Some(pool) if role == Role::Producer && found.iter().any(is_new) => {
                let roster = pool.roster()?;
                draft.enrolled =
                    roster.keys().filter(|id| !listed.contains_key(*id)).cloned().collect();
                merge(&roster, &found)
            }
            _ => merge(listed, &found),
        };
        // A member with a fault stays as it is. It is not absent, so no grace runs for it.
        faults.iter().for_each(|(id, _)| restore(&mut members, listed, id));
        let faults = faults.into_iter().map(|(_, fault)| fault).chain(unnameable);
        draft.troubles.extend(faults.map(|fault| fault.context(source.to_string())));
        let (count, least) = (members.len(), options.least(role));
        ensure!(count > 0, "{source} has no member that can be used");
        ensure!(
            count >= least,
            "{source} has {}, and --min asks for {least}",
            counted(count, "member")
        );

        if may_hide_members {
            self.graces[role as usize].reset();
            keep_all_absent(listed, &mut members);
        }
        let may_be_under_repair = role == Role::Consumer
            && source.follows_health()
            && listed.keys().any(|id| !members.contains_key(id));
        let drained = match pool {
            Some(pool) if may_be_under_repair => pool.consumers_that(|row| row.drained)?,
            _ => HashSet::new(),
        };
        *draft.next.members_mut(role) = members;
        // An absent consumer loses its grace to one that takes its address, but not to an odd one.
        if options.watch && role == Role::Consumer {
            odd_members::hold_back_consumers(draft);
        }
        let (listed, members) = (draft.present.members(role), draft.next.members_mut(role));
        self.graces[role as usize].keep_absent(listed, &drained, members, Instant::now());
        Ok(())
    }
}

/// Reads a source's members, without the fields that the pool's strategy would refuse.
fn read(source: &Source, role: Role, options: &Sync, document: &Document) -> Result<Reading> {
    let mut reading =
        source.read(&options.locations, role, document).context(source.to_string())?;
    if reading.members.is_empty() && reading.unnameable.is_empty() {
        let health = if source.follows_health() { ", and whether any of them is up" } else { "" };
        let notes = String::from_iter(reading.notes.iter().map(|note| format!("; {note}")));
        bail!(
            "{source} has no members, which is never taken as the truth; check its name{health}{notes}"
        );
    }
    let strategy = document.strategy.as_ref().and_then(|name| name.parse().ok());
    let takes_weights_and_zones = match strategy.unwrap_or_default() {
        Strategy::Balanced => true,
        Strategy::Hash => role == Role::Consumer,
        Strategy::Rotation => false,
    };
    if !takes_weights_and_zones {
        for member in &mut reading.members {
            (member.weight, member.zone) = (None, None);
        }
    }
    Ok(reading)
}

fn keep_all_absent(listed: &Members, members: &mut Members) {
    for (id, member) in listed {
        members.entry(id.clone()).or_insert_with(|| member.clone());
    }
}

/// Removing a consumer changes all its lists at once, so in a pool with a rollout it is emptied first.
fn pace_removals(draft: &mut Draft, pool: &PoolVersion) -> Result<()> {
    let leavers = draft.leavers();
    if leavers.is_empty() || !draft.present.other_settings.contains_key("rollout") {
        return Ok(());
    }
    let in_lists = pool.consumers_that(|row| row.load > 0)?;
    leavers.into_iter().filter(|id| in_lists.contains(id)).for_each(|id| draft.mark_as_leaving(id));
    Ok(())
}
