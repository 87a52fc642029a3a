//! Notices when `sync` and another writer of the document undo each other's work.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::diff::Diff;
use super::state::{Author, LastWrites, MemberEdit, MembersWrite, Paired, pair_up};
use crate::pool::{Address, Cases, Consumer, Id, PoolName, Role, Warning, Weight, Zone, find};

/// This many of a write's edits are remembered. Writers that fight undo all of each other's.
const SAMPLE: usize = 16;

/// A member as a write found it and left it. Each side is a [`hash`], or `None` if it is absent.
type Edited<'a> = (&'a Id, Option<u32>, Option<u32>);

/// Remembers in the new plan what `author` does to the members, and warns of what that undoes.
///
/// Until the first `sync` no write is remembered, so that one needs the `publisher` of the document.
pub fn note_write(
    diff: &mut Diff,
    pool: &PoolName,
    author: &Author,
    publisher: Option<&Author>,
) -> Vec<Warning> {
    let mut writes = diff.before().map(|plan| plan.last_writes.clone()).unwrap_or_default();
    let mut warnings = Vec::new();
    if writes.is_empty() && !author.is_sync {
        return warnings;
    }
    for role in Role::BOTH {
        let edits = edited_members(diff, role);
        if edits.is_empty() {
            continue;
        }
        let published = publisher.map(|publisher| MembersWrite::of_all(role, publisher));
        if let Some(other) = writes.get(role, !author.is_sync).or(published.as_ref()) {
            let undone = edits.iter().filter(|edit| other.is_undone_by(edit, &writes));
            warnings.extend(other.warning(pool, undone.map(|(id, ..)| *id)));
        }
        writes.add(Arc::new(MembersWrite::of(role, author, &edits)));
    }
    // A first `sync` of labels alone must not be taken for the publisher by the next.
    if let Some(publisher) = publisher.filter(|_| writes.is_empty()) {
        for role in Role::BOTH {
            writes.add(Arc::new(MembersWrite::of_all(role, publisher)));
        }
    }
    diff.set_last_writes(writes);
    warnings
}

/// Returns the members that came, went, or changed in a field that `sync` can write.
fn edited_members(diff: &Diff, role: Role) -> Vec<Edited<'_>> {
    match role {
        Role::Consumer => {
            // The write that marks a consumer as leaving is the one that takes it out.
            let staying = |side: Option<_>| side.filter(|it: &&Consumer| !it.is_leaving);
            let pairs = diff.consumers().map(|Paired { id, before, after }| Paired {
                id,
                before: staying(before),
                after: staying(after),
            });
            edits(pairs, |it| hash(&it.address, it.weight, &it.zone))
        }
        Role::Producer if diff.lists_the_same_producers() && diff.redescribed().len() == 0 => {
            Vec::new()
        }
        Role::Producer => {
            let before = diff.before().into_iter().flat_map(|plan| plan.document.listed());
            let pairs = pair_up(before, diff.after().document.listed());
            let changed = pairs.filter(|pair| pair.before != pair.after);
            edits(changed, |it| hash(&it.address, it.weight, &it.zone))
        }
    }
}

fn edits<'a, M: 'a>(
    members: impl Iterator<Item = Paired<'a, &'a M, &'a M>>,
    hash: impl Fn(&M) -> u32,
) -> Vec<Edited<'a>> {
    let hashed = members.map(|pair| (pair.id, pair.before.map(&hash), pair.after.map(&hash)));
    hashed.filter(|(_, old, new)| old != new).collect()
}

fn hash(address: &Option<Address>, weight: Weight, zone: &Option<Zone>) -> u32 {
    xxh3_64(&serde_json::to_vec(&(address, weight, zone)).unwrap_or_default()) as u32
}

impl MembersWrite {
    fn of(role: Role, author: &Author, edits: &[Edited]) -> Self {
        let (sample, others) = edits.split_at(edits.len().min(SAMPLE));
        let sample = sample.iter().map(|&(id, old, new)| match old.zip(new) {
            Some((from, _)) => (id.clone(), MemberEdit::Changed { from }),
            None => (id.clone(), MemberEdit::CameOrWent),
        });
        let added_others = others.iter().any(|(_, old, _)| old.is_none());
        Self { role, author: author.clone(), sample: sample.collect(), added_others }
    }

    fn of_all(role: Role, author: &Author) -> Self {
        Self { role, author: author.clone(), sample: Vec::new(), added_others: true }
    }

    fn is_undone_by(&self, &(id, old, new): &Edited, writes: &LastWrites) -> bool {
        // A write that the other kind of author has followed up may have been undone long ago.
        let is_latest = (writes.get(self.role, !self.author.is_sync))
            .is_none_or(|rival| rival.author.version < self.author.version);
        match find(&self.sample, id) {
            Some(MemberEdit::CameOrWent) => old.is_none() || new.is_none(),
            Some(&MemberEdit::Changed { from }) => new == Some(from),
            None => self.added_others && is_latest && new.is_none(),
        }
    }

    fn warning<'a>(
        &self,
        pool: &PoolName,
        undone: impl Iterator<Item = &'a Id>,
    ) -> Option<Warning> {
        let Self { role, author: Author { is_sync, actor, version }, .. } = self;
        let writer = if *is_sync { "`allot sync`" } else { "`allot apply` or another writer" };
        let what = format!(
            "this undoes what {writer} wrote as `{actor}` in version {version}, and the two may go \
             on undoing each other; to leave the {role}s to `sync`, publish with \
             `allot apply {pool} FILE --keep {role}s`. It concerns"
        );
        Cases::of_names(undone).warning("two_writers", &what)
    }
}
