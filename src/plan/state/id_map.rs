//! A sorted map by id that shares its unchanged parts with its copies.

use super::merge_join::{Paired, by_id, pair_up};
use super::rows::Rows;
use crate::pool::Id;

/// One edit costs about as much as copying this many entries.
const ENTRIES_PER_EDIT: usize = if cfg!(test) { 2 } else { 64 };

/// A copy, an edit and a comparison each cost about what differs, so the map may be as large as the
/// roster.
#[derive(Clone, Debug, PartialEq)]
pub struct IdMap<T>(Rows<T>);

impl<T: Clone> Default for IdMap<T> {
    fn default() -> Self {
        Self(Rows::of_ids(&[]))
    }
}

/// The entries must come sorted by id.
impl<T: Clone> FromIterator<(Id, T)> for IdMap<T> {
    fn from_iter<I: IntoIterator<Item = (Id, T)>>(entries: I) -> Self {
        Self(Rows::of_entries(entries.into_iter()))
    }
}

impl<T> IdMap<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Returns the total length of the ids.
    pub fn id_bytes(&self) -> usize {
        self.0.id_bytes()
    }

    pub fn get(&self, id: &Id) -> Option<&T> {
        self.0.get(id.as_str())?.first()
    }

    /// Returns a value together with the map's own copy of its id.
    pub fn entry(&self, id: &Id) -> Option<(&Id, &T)> {
        let row = self.0.row(id.as_str())?;
        Some((self.0.id_by(row.location), &row.values[0]))
    }

    pub fn contains(&self, id: &Id) -> bool {
        self.get(id).is_some()
    }

    pub fn ids(&self) -> impl Iterator<Item = &Id> + Clone {
        self.0.iter()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Id, &T)> + Clone {
        self.0.rows().map(|(id, values)| (id, &values[0]))
    }
}

impl<T: Clone + PartialEq> IdMap<T> {
    /// Returns the entries that came, went or have another value, sorted.
    pub fn changes_since<'a>(
        &'a self,
        before: Option<&'a Self>,
    ) -> impl Iterator<Item = Paired<'a, &'a T, &'a T>> {
        let pairs = before.into_iter().flat_map(|before| Rows::pair_unshared(&before.0, &self.0));
        let changed = pairs.filter(|pair| !pair.is_same()).map(|pair| {
            let [before, after] = [pair.before, pair.after].map(|row| Some(&row?.values[0]));
            Paired { id: pair.id, before, after }
        });
        let all_new = self.iter().take_while(move |_| before.is_none());
        changed.chain(all_new.map(|(id, value)| Paired { id, before: None, after: Some(value) }))
    }

    /// Applies edits, which must be sorted by id. An edit of `None` removes its entry.
    pub fn edit(&mut self, edits: impl IntoIterator<Item = (Id, Option<T>)>) {
        let edits = Vec::from_iter(edits);
        if edits.len() * ENTRIES_PER_EDIT > self.len() {
            let pairs = pair_up(self.iter(), by_id(&edits));
            let merged = pairs.filter_map(|Paired { id, before, after }| {
                Some((id.clone(), after.map_or(before, Option::as_ref)?.clone()))
            });
            *self = merged.collect();
            return;
        }
        for (id, edit) in edits {
            match edit {
                Some(value) => self.0.put(&id, &[value]),
                None => self.0.remove(&id),
            }
        }
    }

    pub fn edited(&self, edits: impl IntoIterator<Item = (Id, Option<T>)>) -> Self {
        let mut edited = self.clone();
        edited.edit(edits);
        edited
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn few_edits_and_many_give_what_a_plain_map_does() {
        let mut rng = fastrand::Rng::with_seed(5);
        let (mut map, mut model) = (IdMap::default(), BTreeMap::new());
        for _ in 0..500 {
            let count = rng.choice([0, 1, 3, 60]).unwrap();
            let edit = |_| (rng.u8(..90).to_string().parse().unwrap(), rng.u8(..3).checked_sub(1));
            let edits: BTreeMap<Id, _> = (0..count).map(edit).collect();
            let differs = |(id, edit): &(&Id, &Option<u8>)| model.get(*id) != edit.as_ref();
            let expected = Vec::from_iter(edits.iter().filter(differs));

            let next = map.edited(edits.clone());
            let changes = next.changes_since(Some(&map)).map(|it| (it.id, it.after.copied()));
            assert!(changes.eq(expected.into_iter().map(|(id, &edit)| (id, edit))));
            for (id, edit) in edits {
                match edit {
                    Some(value) => model.insert(id, value),
                    None => model.remove(&id),
                };
            }
            assert!(next.iter().eq(&model));
            assert_eq!(next.changes_since(None).count(), model.len());
            assert_eq!(next.id_bytes(), model.keys().map(|id| id.as_str().len()).sum::<usize>());
            map = next;
        }
    }
}
