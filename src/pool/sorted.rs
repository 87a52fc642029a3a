//! Members are kept in a `Vec` that is sorted by id. This file builds, searches and edits one.

use super::error::{Flaw, Invalid};
use super::value::Id;

pub fn find<'a, T>(members: &'a [(Id, T)], id: &Id) -> Option<&'a T> {
    members.binary_search_by(|(known, _)| known.cmp(id)).ok().map(|at| &members[at].1)
}

/// Returns `members` after `edits`, which must be sorted by id too. An edit of `Some` adds or
/// replaces a member, and one of `None` removes it.
pub fn spliced<T: Clone>(
    members: &[(Id, T)],
    edits: impl IntoIterator<Item = (Id, Option<T>)>,
) -> Vec<(Id, T)> {
    let edits = edits.into_iter();
    let mut result = Vec::with_capacity(members.len() + edits.size_hint().0);
    let mut remaining = members;
    for (id, edit) in edits {
        let (earlier, rest) = remaining.split_at(remaining.partition_point(|(it, _)| *it < id));
        result.extend_from_slice(earlier);
        remaining = match rest {
            [(replaced, _), later @ ..] if *replaced == id => later,
            _ => rest,
        };
        result.extend(edit.map(|member| (id, member)));
    }
    result.extend_from_slice(remaining);
    result
}

/// A builder takes entries in any order, and gives them back sorted by id and without repeats.
///
/// It never holds much more than twice its limit, so an oversized input is refused before it has
/// taken much memory.
pub struct Builder<T> {
    entries: Vec<(Id, T)>,
    limit: usize,
}

impl<T: PartialEq> Builder<T> {
    pub fn with_limit(limit: usize) -> Self {
        Self { entries: Vec::new(), limit }
    }

    pub fn add(&mut self, id: Id, value: T) -> Result<(), Invalid> {
        self.entries.push((id, value));
        // Repeats count once, so this many entries may still be within the limit.
        if self.entries.len() > 2 * self.limit {
            self.sort_and_check()?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<(Id, T)>, Invalid> {
        self.sort_and_check()?;
        self.entries.shrink_to_fit();
        Ok(self.entries)
    }

    fn sort_and_check(&mut self) -> Result<(), Invalid> {
        self.entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.entries.dedup();
        if let Some([(id, _), _]) = self.entries.array_windows().find(|[a, b]| a.0 == b.0) {
            let detail = format!("`{id}` is described twice, differently; keep one description");
            return Err(Flaw::ConflictingMembers.because(detail).at(id));
        }
        if self.entries.len() > self.limit {
            let detail = format!("more entries than the limit of {}; split the pool", self.limit);
            return Err(Flaw::LimitExceeded.because(detail));
        }
        Ok(())
    }
}
