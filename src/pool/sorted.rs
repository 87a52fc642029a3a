//! Members in a list that is sorted by id.

use super::Id;

pub fn find<'a, T>(members: &'a [(Id, T)], id: &Id) -> Option<&'a T> {
    members.binary_search_by(|(known, _)| known.cmp(id)).ok().map(|at| &members[at].1)
}

/// The members after some edits, which are sorted too. `None` removes one.
pub fn spliced<T: Clone>(
    mut members: &[(Id, T)],
    edits: impl IntoIterator<Item = (Id, Option<T>)>,
) -> Vec<(Id, T)> {
    let edits = edits.into_iter();
    let mut all = Vec::with_capacity(members.len() + edits.size_hint().0);
    for (id, edit) in edits {
        let (earlier, rest) = members.split_at(members.partition_point(|(known, _)| *known < id));
        all.extend_from_slice(earlier);
        members = &rest[usize::from(rest.first().is_some_and(|(known, _)| *known == id))..];
        all.extend(edit.map(|member| (id, member)));
    }
    all.extend_from_slice(members);
    all
}
