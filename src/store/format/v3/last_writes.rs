//! How format 3 spells what a writer last did to the members.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::plan::{self, Author, MemberEdit};
use crate::pool::{Id, Role};

#[derive(PartialEq, Serialize, Deserialize)]
pub struct MembersWrite {
    part: Part,
    sync: bool,
    actor: String,
    version: i64,
    /// A member that changed has the hash of what it was, and one that came or went has `null`.
    sample: BTreeMap<Id, Option<u32>>,
    #[serde(default, skip_serializing_if = "is_default")]
    added_others: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Part {
    Consumers,
    Producers,
}

impl From<&plan::MembersWrite> for MembersWrite {
    fn from(write: &plan::MembersWrite) -> Self {
        let plan::MembersWrite { role, author, sample, added_others } = write.clone();
        let Author { is_sync, actor, version } = author;
        let sample = sample.into_iter().map(|(id, edit)| match edit {
            MemberEdit::CameOrWent => (id, None),
            MemberEdit::Changed { from } => (id, Some(from)),
        });
        let part = match role {
            Role::Consumer => Part::Consumers,
            Role::Producer => Part::Producers,
        };
        Self { part, sync: is_sync, actor, version, sample: sample.collect(), added_others }
    }
}

impl From<MembersWrite> for plan::MembersWrite {
    fn from(
        MembersWrite { part, sync, actor, version, sample, added_others }: MembersWrite,
    ) -> Self {
        let edit = |hash: Option<u32>| {
            hash.map_or(MemberEdit::CameOrWent, |from| MemberEdit::Changed { from })
        };
        Self {
            role: match part {
                Part::Consumers => Role::Consumer,
                Part::Producers => Role::Producer,
            },
            author: Author { is_sync: sync, actor, version },
            sample: sample.into_iter().map(|(id, hash)| (id, edit(hash))).collect(),
            added_others,
        }
    }
}
