//! Many short lists of numbers in one allocation.

use std::ops::{Index, IndexMut};

#[derive(Clone)]
pub struct Groups {
    /// Group `i` is `items[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<u32>,
    items: Vec<u32>,
}

impl Groups {
    pub fn new() -> Self {
        Self { bounds: vec![0], items: Vec::new() }
    }

    /// Sorts `(group, item)` pairs into `count` groups, keeping their order within each.
    pub fn collect(count: usize, pairs: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut bounds = vec![0; count + 1];
        pairs.clone().for_each(|(group, _)| bounds[group as usize + 1] += 1);
        // Each group's end starts at its beginning, and moves up as the group fills.
        let mut total = 0;
        for bound in &mut bounds {
            total += std::mem::replace(bound, total);
        }
        let mut items = vec![0; total as usize];
        pairs.for_each(|(group, item)| {
            let end = &mut bounds[group as usize + 1];
            items[*end as usize] = item;
            *end += 1;
        });
        Self { bounds, items }
    }

    pub fn push(&mut self, group: impl IntoIterator<Item = u32>) {
        self.items.extend(group);
        self.bounds.push(self.items.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn items(&self) -> &[u32] {
        &self.items
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.len()).map(|group| &self[group])
    }
}

impl Index<usize> for Groups {
    type Output = [u32];

    fn index(&self, group: usize) -> &[u32] {
        &self.items[self.bounds[group] as usize..self.bounds[group + 1] as usize]
    }
}

impl IndexMut<usize> for Groups {
    fn index_mut(&mut self, group: usize) -> &mut [u32] {
        &mut self.items[self.bounds[group] as usize..self.bounds[group + 1] as usize]
    }
}
