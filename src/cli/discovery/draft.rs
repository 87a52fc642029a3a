//! The document that a round would write, and the ways in which it may fall short of the sources.

use anyhow::{Error, anyhow};
use hashbrown::HashSet;

use crate::cli::shared::client::mirrors::{Document, Member, Members};
use crate::pool::{Cases, Id, Role};

pub struct Draft {
    /// The write must be refused unless the pool is still at this version.
    pub version: u64,
    pub present: Document,
    pub next: Document,
    /// These producers have enrolled themselves. They are read only if a source has a newcomer.
    pub enrolled: Vec<Id>,
    /// Each says why a source or a member is left as the pool has it.
    pub troubles: Vec<Error>,
    pub has_unread_source: bool,
}

impl Draft {
    pub fn new(version: u64, present: Document) -> Self {
        let (next, enrolled, troubles) = (present.clone(), Vec::new(), Vec::new());
        Self { version, present, next, enrolled, troubles, has_unread_source: false }
    }

    pub fn differs(&self) -> bool {
        self.next != self.present
    }

    pub fn hold_back(&mut self, role: Role, id: &Id, trouble: Error) {
        restore(self.next.members_mut(role), self.present.members(role), id);
        self.troubles.push(trouble);
    }

    /// Puts back the consumers that producers are pinned to, which the server would not let go.
    pub fn keep_pinned_consumers(&mut self) {
        let pins = self.next.producers.iter().filter_map(|(id, it)| Some((id, it.pin.as_ref()?)));
        for (producer, pin) in pins {
            if !self.next.consumers.contains_key(pin) {
                restore(&mut self.next.consumers, &self.present.consumers, pin);
                self.troubles.push(anyhow!(
                    "`{pin}` has left its source, but stays until you remove the pin of `{producer}`"
                ));
            }
        }
    }

    /// Returns the consumers that the draft removes, unless their address has gone to another.
    pub fn leavers(&self) -> Vec<Id> {
        let addresses = addresses_of(&self.next.consumers);
        let removed = self.present.consumers.iter().filter(|(id, member)| {
            !self.next.consumers.contains_key(*id) && !addresses.contains(member.address_or(id))
        });
        removed.map(|(id, _)| id.clone()).collect()
    }

    /// Has the rollout empty a consumer, instead of removing it now.
    pub fn mark_as_leaving(&mut self, id: Id) {
        let member = Member { leaving: true, ..self.present.consumers[&id].clone() };
        self.next.consumers.insert(id, member);
    }

    /// Puts back every member that the draft would remove, or take out of all lists, and names them.
    pub fn undo_removals(&mut self) -> Cases {
        let mut kept = Cases::default();
        for role in Role::BOTH {
            let (present, next) = (self.present.members(role), self.next.members_mut(role));
            for (id, _) in present.iter().filter(|(_, member)| member.takes_lists()) {
                if !next.get(id).is_some_and(Member::takes_lists) {
                    restore(next, present, id);
                    kept.add(format_args!("`{id}`"));
                }
            }
        }
        kept
    }
}

/// Leaves a member as the pool has it, which for a newcomer is out.
pub fn restore(next: &mut Members, present: &Members, id: &Id) {
    match present.get(id) {
        Some(member) => next.insert(id.clone(), member.clone()),
        None => next.remove(id),
    };
}

pub fn addresses_of(members: &Members) -> HashSet<&str> {
    members.iter().map(|(id, member)| member.address_or(id)).collect()
}
