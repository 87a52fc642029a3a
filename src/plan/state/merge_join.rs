//! Walks two collections that are sorted by id side by side.

use std::cmp::Ordering::Equal;

use itertools::EitherOrBoth::{Both, Left, Right};
use itertools::merge_join_by;

use crate::pool::Id;

/// An id, with what each of two collections holds for it.
pub struct Paired<'a, B, A> {
    pub id: &'a Id,
    pub before: Option<B>,
    pub after: Option<A>,
}

pub fn pair_up<'a, B, A>(
    before: impl Iterator<Item = (&'a Id, B)>,
    after: impl Iterator<Item = (&'a Id, A)>,
) -> impl Iterator<Item = Paired<'a, B, A>> {
    // An id that two plans share need not be read.
    let order = |old: &Id, new: &Id| if std::ptr::eq(old, new) { Equal } else { old.cmp(new) };
    merge_join_by(before, after, move |(old, _), (new, _)| order(old, new)).map(|pair| match pair {
        Both((id, old), (_, new)) => Paired { id, before: Some(old), after: Some(new) },
        Left((id, old)) => Paired { id, before: Some(old), after: None },
        Right((id, new)) => Paired { id, before: None, after: Some(new) },
    })
}

/// Turns the entries of a sorted list into what [`pair_up`] takes.
pub fn by_id<T>(entries: &[(Id, T)]) -> impl Iterator<Item = (&Id, &T)> + Clone {
    entries.iter().map(|(id, value)| (id, value))
}
