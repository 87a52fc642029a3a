//! Rows that are sorted by id, in chunks that one plan shares with the next.
//!
//! So a change costs the chunks that it touches, and two plans are compared by the chunks that they
//! do not share. A persistent map would do the same, at several times the memory for each list.

use std::ops::Index;
use std::sync::Arc;

use crate::pool::Id;

/// Rows in a new chunk. It is split once it has twice as many.
const CHUNK: usize = if cfg!(test) { 4 } else { 256 };

#[derive(Clone, Debug)]
pub struct Rows<T> {
    /// Values in a row.
    width: usize,
    /// None is empty.
    chunks: Vec<Chunk<T>>,
    id_bytes: usize,
}

#[derive(Clone, Debug)]
struct Chunk<T> {
    /// The number of rows up to its end.
    end: usize,
    ids: Arc<[Id]>,
    values: Arc<[T]>,
    /// Two chunks with one mark say the same, if perhaps in [other terms](Rows::renamed).
    mark: Arc<()>,
}

/// Where a row is, for as long as its chunk has the same ids.
#[derive(Clone, Copy)]
pub struct Seat(u32);

impl Seat {
    fn place(self) -> (usize, usize) {
        (self.0 as usize / (2 * CHUNK), self.0 as usize % (2 * CHUNK))
    }
}

impl<T> Chunk<T> {
    fn new(end: usize, ids: Arc<[Id]>, values: Arc<[T]>) -> Self {
        Self { end, ids, values, mark: Arc::default() }
    }

    fn rows(&self, width: usize) -> impl Iterator<Item = (&Id, &[T])> + Clone {
        self.ids.iter().zip(self.values.chunks_exact(width))
    }
}

impl<T: Clone> Rows<T> {
    /// As yet without values.
    pub fn of_ids(ids: &[Id]) -> Self {
        let (mut end, mut id_bytes) = (0, 0);
        let chunks = ids.chunks(CHUNK).map(|ids| {
            end += ids.len();
            id_bytes += ids.iter().map(|id| id.as_str().len()).sum::<usize>();
            Chunk::new(end, ids.to_vec().into(), Arc::default())
        });
        Self { width: 1, chunks: chunks.collect(), id_bytes }
    }

    /// The same ids, with `width` of these values each. See [`Self::is_complete`].
    pub fn with_values(&self, width: usize, mut values: &[T]) -> Self {
        let chunks = self.chunks.iter().map(|Chunk { end, ids, .. }| {
            let own = values.split_off(..ids.len().saturating_mul(width)).unwrap_or_default();
            Chunk::new(*end, ids.clone(), own.into())
        });
        Self { width: width.max(1), chunks: chunks.collect(), id_bytes: self.id_bytes }
    }

    /// The same rows in other terms. They still count as shared with these.
    pub fn renamed(mut self, rename: impl Fn(&T) -> T) -> Self {
        for chunk in &mut self.chunks {
            chunk.values = chunk.values.iter().map(&rename).collect();
        }
        self
    }

    /// The same rows, of which those with such a value no longer count as shared with these.
    pub fn set_apart(&self, is_such: impl Fn(&T) -> bool) -> Self {
        let mut rows = self.clone();
        let such = rows.chunks.iter_mut().filter(|chunk| chunk.values.iter().any(&is_such));
        such.for_each(|chunk| chunk.mark = Arc::default());
        rows
    }

    /// Adds a row, or replaces its values.
    pub fn put(&mut self, id: &Id, values: &[T]) {
        let width = self.width;
        let (chunk, row) = match self.search(id.as_str()) {
            Ok((chunk, row)) => {
                self.chunks[chunk].mark = Arc::default();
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

    /// The length of all its ids.
    pub fn id_bytes(&self) -> usize {
        self.id_bytes
    }

    /// Whether every row has all its values.
    pub fn is_complete(&self) -> bool {
        self.chunks.iter().all(|chunk| chunk.values.len() == chunk.ids.len() * self.width)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Id> + Clone {
        self.chunks.iter().flat_map(|chunk| &*chunk.ids)
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Id, &[T])> + Clone {
        self.chunks.iter().flat_map(|chunk| chunk.rows(self.width))
    }

    /// Those of all rows, end to end.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.chunks.iter().flat_map(|chunk| &*chunk.values)
    }

    pub fn get(&self, id: &str) -> Option<&[T]> {
        self.search(id).ok().map(|place| self.values_in(place))
    }

    pub fn index_of(&self, id: &str) -> Option<usize> {
        let (chunk, row) = self.search(id).ok()?;
        Some(self.chunks[chunk].end - self.chunks[chunk].ids.len() + row)
    }

    pub fn values_at(&self, index: usize) -> &[T] {
        self.values_in(self.place_of(index))
    }

    /// The first id that is this one, or sorts after it.
    pub fn first_from(&self, id: &str) -> Option<&Id> {
        let (Ok((chunk, row)) | Err((chunk, row))) = self.search(id);
        self.chunks[chunk..].iter().flat_map(|chunk| &*chunk.ids).nth(row)
    }

    /// The rows of each, without some that are the same in both.
    pub fn apart(both: [Option<&Self>; 2]) -> [impl Iterator<Item = (&Id, &[T])>; 2] {
        let [mut old, mut new] = both.map(|rows| rows.map_or(&[][..], |rows| &rows.chunks));
        let mut own = [Vec::new(), Vec::new()];
        while let (Some(a), Some(b)) = (old.first(), new.first()) {
            if Arc::ptr_eq(&a.mark, &b.mark) {
                (old, new) = (&old[1..], &new[1..]);
            } else if a.ids[0] <= b.ids[0] {
                own[0].extend(old.split_off_first());
            } else {
                own[1].extend(new.split_off_first());
            }
        }
        own[0].extend(old);
        own[1].extend(new);
        [0, 1].map(|side| {
            let width = both[side].map_or(1, |rows| rows.width);
            std::mem::take(&mut own[side]).into_iter().flat_map(move |chunk| chunk.rows(width))
        })
    }

    /// The ids of both, chunk beside chunk, where those are not shared. `None` if the chunks differ in number.
    pub fn ids_apart<'a>(&'a self, other: &'a Self) -> Option<impl Iterator<Item = [&'a [Id]; 2]>> {
        let pairs =
            self.chunks.iter().zip(&other.chunks).filter(|(a, b)| !Arc::ptr_eq(&a.ids, &b.ids));
        (self.chunks.len() == other.chunks.len()).then(|| pairs.map(|(a, b)| [&*a.ids, &*b.ids]))
    }

    pub fn seats(&self) -> impl Iterator<Item = (Seat, &Id)> {
        let chunks = self.chunks.iter().zip((0..).step_by(2 * CHUNK));
        chunks.flat_map(|(chunk, first)| (first..).map(Seat).zip(&*chunk.ids))
    }

    pub fn id_in(&self, seat: Seat) -> &Id {
        let (chunk, row) = seat.place();
        &self.chunks[chunk].ids[row]
    }

    /// The values of the row that has this seat in `other`.
    pub fn get_by(&self, seat: Seat, other: &Self) -> Option<&[T]> {
        let (chunk, row) = seat.place();
        match self.chunks.get(chunk) {
            Some(Chunk { ids, .. }) if Arc::ptr_eq(ids, &other.chunks[chunk].ids) => {
                Some(self.values_in((chunk, row)))
            }
            _ => self.get(other.id_in(seat).as_str()),
        }
    }

    fn values_in(&self, (chunk, row): (usize, usize)) -> &[T] {
        &self.chunks[chunk].values[row * self.width..][..self.width]
    }

    fn place_of(&self, index: usize) -> (usize, usize) {
        let chunk = self.chunks.partition_point(|chunk| chunk.end <= index);
        (chunk, self.chunks[chunk].ids.len() - (self.chunks[chunk].end - index))
    }

    /// The chunk and the row where an id is, or belongs.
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

impl<T: PartialEq> PartialEq for Rows<T> {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = Self::apart([Some(self), Some(other)]);
        self.len() == other.len() && ours.eq(theirs)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::plan::pair_up;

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
                before
                    .seats()
                    .all(|(seat, id)| rows.get_by(seat, &before) == rows.get(id.as_str()))
            );

            let [earlier, later] = Rows::apart([Some(&before), Some(&rows)]);
            let pairs: Vec<_> = pair_up(earlier, later).collect();
            let changed = pairs.iter().filter(|pair| pair.before != pair.after).map(|pair| pair.id);
            assert!(
                pairs.len() <= 2 * CHUNK
                    && changed.eq((old.as_ref() != model.get(&id)).then_some(&id))
            );
        }
    }
}
