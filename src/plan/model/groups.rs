//! Many short lists in one allocation.

use std::ops::{Index, IndexMut};

#[derive(Clone, Debug)]
pub struct Groups<T> {
    /// Group `i` is `items[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Groups<T> {
    pub fn new() -> Self {
        Self { bounds: vec![0], items: Vec::new() }
    }

    /// Sorts `(group, item)` pairs into `count` groups, keeping their order within each.
    pub fn collect(count: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut bounds = vec![0; count + 1];
        pairs.clone().for_each(|(group, _)| bounds[group + 1] += 1);
        // Each group's end starts at its beginning, and moves up as the group fills.
        let mut total = 0;
        for bound in &mut bounds {
            total += std::mem::replace(bound, total);
        }
        let mut items = vec![T::default(); total as usize];
        pairs.for_each(|(group, item)| {
            let end = &mut bounds[group + 1];
            items[*end as usize] = item;
            *end += 1;
        });
        Self { bounds, items }
    }

    pub fn of_equal_size(items: &[T], size: usize) -> Self {
        Self { bounds: (0..=items.len() as u32).step_by(size).collect(), items: items.to_vec() }
    }

    pub fn push(&mut self, group: impl IntoIterator<Item = T>) {
        self.items.extend(group);
        self.bounds.push(self.items.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        (0..self.len()).map(|group| &self[group])
    }
}

impl<T> Index<usize> for Groups<T> {
    type Output = [T];

    fn index(&self, group: usize) -> &[T] {
        &self.items[self.bounds[group] as usize..self.bounds[group + 1] as usize]
    }
}

impl<T> IndexMut<usize> for Groups<T> {
    fn index_mut(&mut self, group: usize) -> &mut [T] {
        &mut self.items[self.bounds[group] as usize..self.bounds[group + 1] as usize]
    }
}
