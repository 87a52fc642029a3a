//! The two ways to number a consumer. A [`Topology`](super::Topology) converts between them.

use std::ops::{Index, IndexMut};

/// Where a consumer stands among all of a document's consumers. A finished plan is made of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(u32);

impl Position {
    /// This stands for a consumer that the document lacks. The checker refuses a list that holds
    /// it.
    pub const UNKNOWN: Self = Self(u32::MAX);

    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Returns every position in order, to be zipped with a document's consumers.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..).map(Self)
    }
}

/// A consumer's number among the active ones, in order of id. The strategies work with these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Active(u32);

impl Active {
    /// This stands in a place of a list that nobody holds yet.
    pub const VACANT: Self = Self(u32::MAX);

    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_vacant(self) -> bool {
        self == Self::VACANT
    }

    /// Returns every number in order, to be zipped with a document's active consumers.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..).map(Self)
    }

    /// Returns the first `count` numbers.
    pub fn up_to(count: usize) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..count as u32).map(Self)
    }
}

/// One value for each active consumer.
///
/// Only an [`Active`] can index it. `index_vec` would also accept a plain `usize`, which is what
/// numbers the producers and the zones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PerActive<T>(Vec<T>);

impl<T> PerActive<T> {
    pub fn filled(value: T, consumers: usize) -> Self
    where
        T: Clone,
    {
        Self(vec![value; consumers])
    }

    pub fn push(&mut self, value: T) {
        self.0.push(value);
    }

    /// Keeps the values of some consumers, which are numbered anew.
    pub fn among(&self, chosen: &[Active]) -> Self
    where
        T: Copy,
    {
        chosen.iter().map(|&consumer| self[consumer]).collect()
    }

    /// Returns `None` for a vacancy.
    pub fn get(&self, consumer: Active) -> Option<&T> {
        self.0.get(consumer.index())
    }

    /// Returns `None` for a vacancy.
    pub fn get_mut(&mut self, consumer: Active) -> Option<&mut T> {
        self.0.get_mut(consumer.index())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.0.iter()
    }
}

impl<T> FromIterator<T> for PerActive<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(Vec::from_iter(values))
    }
}

impl<T> Extend<T> for PerActive<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        self.0.extend(values);
    }
}

impl<T> Index<Active> for PerActive<T> {
    type Output = T;

    fn index(&self, consumer: Active) -> &T {
        &self.0[consumer.index()]
    }
}

impl<T> IndexMut<Active> for PerActive<T> {
    fn index_mut(&mut self, consumer: Active) -> &mut T {
        &mut self.0[consumer.index()]
    }
}
