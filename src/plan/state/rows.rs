//! Rows that are sorted by id, in chunks that one plan shares with the next.
//!
//! So a change costs the chunks that it touches, and two plans are compared by the chunks that they
//! do not share. A persistent map would do the same, at several times the memory for each list.

use std::ops::Index;
use std::sync::Arc;

use super::merge_join::{Paired, pair_up};
use crate::pool::Id;

/// The number of rows in a new chunk. A chunk is split once it has twice as many.
const CHUNK: usize = if cfg!(test) { 4 } else { 256 };

#[derive(Clone, Debug)]
pub struct Rows<T> {
    /// The number of values in each row.
    width: usize,
    /// Every chunk has at least one row.
    chunks: Vec<Chunk<T>>,
    id_bytes: usize,
}

#[derive(Clone, Debug)]
struct Chunk<T> {
    /// The number of rows in this chunk and in all before it.
    end: usize,
    ids: Arc<[Id]>,
    values: Arc<[T]>,
    content: ContentId,
}

/// Two chunks with the same id hold the same consumers, even after renumbering, so a comparison
/// can skip them. A clone is equal to its original, and every new id differs from all others.
#[derive(Clone, Debug, Default)]
struct ContentId(Arc<()>);

impl PartialEq for ContentId {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Finds a row without a search. It holds until a row is added or removed.
#[derive(Clone, Copy)]
pub struct RowLocation(u32);

impl RowLocation {
    fn new(chunk: usize, row: usize) -> Self {
        Self((chunk * 2 * CHUNK + row) as u32)
    }

    fn chunk_and_row(self) -> (usize, usize) {
        (self.0 as usize / (2 * CHUNK), self.0 as usize % (2 * CHUNK))
    }
}

pub struct Row<'a, T> {
    pub location: RowLocation,
    pub values: &'a [T],
}

impl<T> Chunk<T> {
    fn new(end: usize, ids: Arc<[Id]>, values: Arc<[T]>) -> Self {
        Self { end, ids, values, content: ContentId::default() }
    }

    fn rows(&self, width: usize) -> impl Iterator<Item = (&Id, &[T])> + Clone {
        self.ids.iter().zip(self.values.chunks_exact(width))
    }
}

impl<T: Clone> Rows<T> {
    /// Makes a row for each of these sorted ids. The rows have no values yet.
    pub fn of_ids(ids: &[Id]) -> Self {
        let (mut end, mut id_bytes) = (0, 0);
        let chunks = ids.chunks(CHUNK).map(|ids| {
            end += ids.len();
            id_bytes += ids.iter().map(|id| id.as_str().len()).sum::<usize>();
            Chunk::new(end, ids.to_vec().into(), Arc::default())
        });
        Self { width: 1, chunks: chunks.collect(), id_bytes }
    }

    /// Makes a row of one value for each of these entries, which must be sorted.
    pub fn of_entries(mut entries: impl Iterator<Item = (Id, T)>) -> Self {
        let mut rows = Self::of_ids(&[]);
        loop {
            let (ids, values): (Vec<_>, Vec<_>) = entries.by_ref().take(CHUNK).unzip();
            if ids.is_empty() {
                return rows;
            }
            rows.id_bytes += ids.iter().map(|id| id.as_str().len()).sum::<usize>();
            rows.chunks.push(Chunk::new(rows.len() + ids.len(), ids.into(), values.into()));
        }
    }

    /// Gives each id `width` of these values. If they run out, [`Self::is_complete`] says so.
    pub fn with_values(&self, width: usize, mut values: &[T]) -> Self {
        let chunks = self.chunks.iter().map(|Chunk { end, ids, .. }| {
            let own = values.split_off(..ids.len().saturating_mul(width)).unwrap_or_default();
            Chunk::new(*end, ids.clone(), own.into())
        });
        Self { width: width.max(1), chunks: chunks.collect(), id_bytes: self.id_bytes }
    }

    pub fn without_values(&self) -> Self {
        self.with_values(0, &[])
    }

    /// Gives every value a new number that means the same, so the chunks keep their content ids.
    pub fn renumbered(mut self, renumber: impl Fn(&T) -> T) -> Self {
        for chunk in &mut self.chunks {
            chunk.values = chunk.values.iter().map(&renumber).collect();
        }
        self
    }

    /// Gives a new content id to each chunk that holds a value whose meaning has changed.
    pub fn unshared_where(mut self, has_changed: impl Fn(&T) -> bool) -> Self {
        for chunk in &mut self.chunks {
            if chunk.values.iter().any(&has_changed) {
                chunk.content = ContentId::default();
            }
        }
        self
    }

    /// Adds a row, or replaces its values.
    pub fn put(&mut self, id: &Id, values: &[T]) {
        let width = self.width;
        let (chunk, row) = match self.search(id.as_str()) {
            Ok((chunk, row)) => {
                self.chunks[chunk].content = ContentId::default();
                let all = Arc::make_mut(&mut self.chunks[chunk].values);
                return all[row * width..][..width].clone_from_slice(values);
            }
            Err(place) => place,
        };
        if self.chunks.is_empty() {
            self.chunks.push(Chunk::new(0, Arc::default(), Arc::default()));
        }
        self.id_bytes += id.as_str().len();
        self.splice(chunk, row..row, std::slice::from_ref(id), values);
    }

    pub fn remove(&mut self, id: &Id) {
        if let Ok((chunk, row)) = self.search(id.as_str()) {
            self.id_bytes -= id.as_str().len();
            self.splice(chunk, row..row + 1, &[], &[]);
        }
    }

    fn splice(&mut self, at: usize, rows: std::ops::Range<usize>, ids: &[Id], values: &[T]) {
        let (old, width) = (&self.chunks[at], self.width);
        let (start, added) = (old.end - old.ids.len(), ids.len());
        let ids = [&old.ids[..rows.start], ids, &old.ids[rows.end..]].concat();
        let values =
            [&old.values[..rows.start * width], values, &old.values[rows.end * width..]].concat();
        self.chunks[at + 1..]
            .iter_mut()
            .for_each(|later| later.end = later.end + added - rows.len());

        let size = if ids.len() < 2 * CHUNK { 2 * CHUNK } else { CHUNK };
        let parts =
            ids.chunks(size).zip(values.chunks(size * width)).scan(start, |end, (ids, values)| {
                *end += ids.len();
                Some(Chunk::new(*end, ids.into(), values.into()))
            });
        self.chunks.splice(at..=at, parts);
    }
}

impl<T> Rows<T> {
    pub fn len(&self) -> usize {
        self.chunks.last().map_or(0, |last| last.end)
    }

    pub fn chunk_count(&self) -> usize {
        self.chunks.len()
    }

    /// Returns the total length of the ids.
    pub fn id_bytes(&self) -> usize {
        self.id_bytes
    }

    /// Tells whether every row has all its values.
    pub fn is_complete(&self) -> bool {
        self.chunks.iter().all(|chunk| chunk.values.len() == chunk.ids.len() * self.width)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Id> + Clone {
        self.chunks.iter().flat_map(|chunk| &*chunk.ids)
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Id, &[T])> + Clone {
        self.chunks.iter().flat_map(|chunk| chunk.rows(self.width))
    }

    pub fn get(&self, id: &str) -> Option<&[T]> {
        self.search(id).ok().map(|place| self.values_in(place))
    }

    pub fn row(&self, id: &str) -> Option<Row<'_, T>> {
        let (chunk, row) = self.search(id).ok()?;
        Some(Row { location: RowLocation::new(chunk, row), values: self.values_in((chunk, row)) })
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        let (chunk, row) = self.search(id).ok()?;
        Some(self.chunks[chunk].end - self.chunks[chunk].ids.len() + row)
    }

    pub fn values_at(&self, index: usize) -> &[T] {
        self.values_in(self.place_of(index))
    }

    /// Returns the first id that is this one or sorts after it.
    pub fn first_from(&self, id: &str) -> Option<&Id> {
        let (Ok((chunk, row)) | Err((chunk, row))) = self.search(id);
        self.chunks[chunk..].iter().flat_map(|chunk| &*chunk.ids).nth(row)
    }

    /// Pairs the rows of both by id, and skips the chunks that they share. Rows that are the same
    /// in both still appear if a neighbour differs.
    pub fn pair_unshared<'a>(
        before: &'a Self,
        after: &'a Self,
    ) -> impl Iterator<Item = Paired<'a, Row<'a, T>, Row<'a, T>>> {
        let [old, new] = Self::unshared_chunks(before, after);
        pair_up(before.rows_in(old), after.rows_in(new))
    }

    fn unshared_chunks(before: &Self, after: &Self) -> [Vec<usize>; 2] {
        let (mut only_before, mut only_after) = (Vec::new(), Vec::new());
        let (mut old, mut new) = (0, 0);
        while let (Some(a), Some(b)) = (before.chunks.get(old), after.chunks.get(new)) {
            if a.content == b.content {
                (old, new) = (old + 1, new + 1);
            } else if a.ids[0] <= b.ids[0] {
                only_before.push(old);
                old += 1;
            } else {
                only_after.push(new);
                new += 1;
            }
        }
        only_before.extend(old..before.chunks.len());
        only_after.extend(new..after.chunks.len());
        [only_before, only_after]
    }

    fn rows_in(&self, chunks: Vec<usize>) -> impl Iterator<Item = (&Id, Row<'_, T>)> {
        chunks.into_iter().flat_map(move |chunk| {
            self.chunks[chunk].rows(self.width).enumerate().map(move |(row, (id, values))| {
                (id, Row { location: RowLocation::new(chunk, row), values })
            })
        })
    }

    /// Counts the chunks in which the locations of `earlier` no longer hold. Returns `None` if a
    /// chunk has come or gone, which shifts all after it.
    pub fn chunks_relocated_since(&self, earlier: &Self) -> Option<usize> {
        if self.chunks.len() != earlier.chunks.len() {
            return None;
        }
        let pairs = self.chunks.iter().zip(&earlier.chunks);
        Some(pairs.filter(|(now, then)| !Arc::ptr_eq(&now.ids, &then.ids)).count())
    }

    pub fn locations(&self) -> impl Iterator<Item = (RowLocation, &Id)> {
        let chunks = self.chunks.iter().zip((0..).step_by(2 * CHUNK));
        chunks.flat_map(|(chunk, first)| (first..).map(RowLocation).zip(&*chunk.ids))
    }

    pub fn id_by(&self, location: RowLocation) -> &Id {
        let (chunk, row) = location.chunk_and_row();
        &self.chunks[chunk].ids[row]
    }

    pub fn values_by(&self, location: RowLocation) -> &[T] {
        self.values_in(location.chunk_and_row())
    }

    /// Returns the values of the row that had this location in `earlier`. It searches only if the
    /// location no longer holds.
    pub fn values_by_earlier(&self, location: RowLocation, earlier: &Self) -> Option<&[T]> {
        let (chunk, row) = location.chunk_and_row();
        match self.chunks.get(chunk) {
            Some(Chunk { ids, .. }) if Arc::ptr_eq(ids, &earlier.chunks[chunk].ids) => {
                Some(self.values_in((chunk, row)))
            }
            _ => self.get(earlier.id_by(location).as_str()),
        }
    }

    fn values_in(&self, (chunk, row): (usize, usize)) -> &[T] {
        &self.chunks[chunk].values[row * self.width..][..self.width]
    }

    fn place_of(&self, index: usize) -> (usize, usize) {
        let chunk = self.chunks.partition_point(|chunk| chunk.end <= index);
        (chunk, self.chunks[chunk].ids.len() - (self.chunks[chunk].end - index))
    }

    /// Finds the chunk and the row where an id is, or else where it belongs.
    fn search(&self, id: &str) -> Result<(usize, usize), (usize, usize)> {
        let chunk =
            self.chunks.partition_point(|chunk| chunk.ids[0].as_str() <= id).saturating_sub(1);
        let ids = self.chunks.get(chunk).map_or(&[][..], |chunk| &chunk.ids);
        let row = ids.binary_search_by(|other| other.as_str().cmp(id));
        row.map(|row| (chunk, row)).map_err(|row| (chunk, row))
    }
}

impl<T> Index<usize> for Rows<T> {
    type Output = Id;

    fn index(&self, index: usize) -> &Id {
        let (chunk, row) = self.place_of(index);
        &self.chunks[chunk].ids[row]
    }
}

impl<T: PartialEq> Paired<'_, Row<'_, T>, Row<'_, T>> {
    /// Tells whether both sides have the row, with the same values.
    pub fn is_same(&self) -> bool {
        matches!((&self.before, &self.after), (Some(old), Some(new)) if old.values == new.values)
    }
}

impl<T: PartialEq> PartialEq for Rows<T> {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && Self::pair_unshared(self, other).all(|pair| pair.is_same())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_is_a_sorted_map_whose_differences_are_in_the_chunks_that_it_does_not_share() {
        let mut rng = fastrand::Rng::with_seed(17);
        let (mut rows, mut model) = (Rows::of_ids(&[]).with_values(2, &[]), BTreeMap::new());
        for step in 0..3000 {
            let (before, id): (_, Id) = (rows.clone(), rng.u8(..80).to_string().parse().unwrap());
            let old = if rng.u32(..3000) < step {
                rows.remove(&id);
                model.remove(&id)
            } else {
                rows.put(&id, &[step, 0]);
                model.insert(id.clone(), [step, 0])
            };
            assert!(rows.rows().eq(model.iter().map(|(id, values)| (id, &values[..]))));
            assert!(
                model
                    .keys()
                    .zip(0..)
                    .all(|(id, index)| rows[index] == *id
                        && rows.index_of(id.as_str()) == Some(index))
            );
            assert_eq!(
                rows.first_from(id.as_str()),
                model.range(id.clone()..).next().map(|(id, _)| id)
            );
            assert_eq!(rows.id_bytes(), model.keys().map(|id| id.as_str().len()).sum::<usize>());
            assert!(
                before.locations().all(|(location, id)| rows.values_by_earlier(location, &before)
                    == rows.get(id.as_str()))
            );

            let pairs = Vec::from_iter(Rows::pair_unshared(&before, &rows));
            let changed = pairs.iter().filter(|pair| !pair.is_same()).map(|pair| pair.id);
            assert!(
                pairs.len() <= 2 * CHUNK
                    && changed.eq((old.as_ref() != model.get(&id)).then_some(&id))
            );
        }
    }
}
