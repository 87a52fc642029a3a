//! What `sync` and the other writers last did to a pool's members, so that one of them can be told
//! when it undoes the other's work. A pool that was never synced remembers nothing.

use std::sync::Arc;

use super::Version;
use crate::pool::{Id, Role};

/// For each role, this holds the last write of `sync` and the last write of anyone else.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LastWrites(Vec<Arc<MembersWrite>>);

/// What one write did to the consumers, or to the listed producers.
#[derive(Clone, Debug, PartialEq)]
pub struct MembersWrite {
    pub role: Role,
    pub author: Author,
    /// The first few members that it edited, sorted by id.
    pub sample: Vec<(Id, MemberEdit)>,
    /// It also added members that the sample lacks.
    pub added_others: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Author {
    pub is_sync: bool,
    pub actor: String,
    /// The version that the author wrote.
    pub version: Version,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MemberEdit {
    CameOrWent,
    /// The member's address, weight and zone had this hash before.
    Changed {
        from: u32,
    },
}

impl LastWrites {
    pub fn iter(&self) -> impl Iterator<Item = &Arc<MembersWrite>> {
        self.0.iter()
    }

    pub fn get(&self, role: Role, is_sync: bool) -> Option<&MembersWrite> {
        self.iter().map(|write| &**write).find(|it| it.role == role && it.author.is_sync == is_sync)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a write in place of the one before it that has the same role and kind of author.
    pub fn add(&mut self, write: Arc<MembersWrite>) {
        self.0.retain(|old| (old.role, old.author.is_sync) != (write.role, write.author.is_sync));
        self.0.push(write);
    }
}
