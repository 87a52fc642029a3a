//! A list of consumers that outlives the document in which they had their positions.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use itertools::Either;

use crate::plan::model::Position;
use crate::pool::{Consumer, Document, Id};

/// A plan may remember a list for every producer, so many lists can share one table of names.
#[derive(Clone)]
pub struct IdList {
    names: Arc<[Id]>,
    /// Each member's index in `names`. Without these, the names are the list.
    numbers: Option<Arc<[u32]>>,
}

impl IdList {
    /// A number without a name is no member.
    pub fn numbered(names: &Arc<[Id]>, numbers: Arc<[u32]>) -> Self {
        Self { names: names.clone(), numbers: Some(numbers) }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Id> + Clone {
        match &self.numbers {
            Some(numbers) => {
                Either::Left(numbers.iter().filter_map(|&it| self.names.get(it as usize)))
            }
            None => Either::Right(self.names.iter()),
        }
    }

    pub fn contains(&self, consumer: &Id) -> bool {
        self.iter().any(|member| member == consumer)
    }
}

impl<'a> FromIterator<&'a Id> for IdList {
    fn from_iter<I: IntoIterator<Item = &'a Id>>(members: I) -> Self {
        Self::from(Vec::from_iter(members.into_iter().cloned()))
    }
}

impl From<Vec<Id>> for IdList {
    fn from(members: Vec<Id>) -> Self {
        Self { names: members.into(), numbers: None }
    }
}

impl PartialEq for IdList {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Hash for IdList {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.iter().for_each(|member| member.hash(hasher));
    }
}

impl fmt::Debug for IdList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Makes many lists of one document's consumers.
pub struct IdLists<'a> {
    consumers: &'a [(Id, Consumer)],
    /// This many members have been spelled out so far.
    spelled: usize,
    names: Option<Arc<[Id]>>,
}

impl<'a> IdLists<'a> {
    pub fn of(document: &'a Document) -> Self {
        Self { consumers: &document.consumers, spelled: 0, names: None }
    }

    pub fn at(&mut self, positions: &[Position]) -> IdList {
        let consumers = self.consumers;
        let shared = self.names_for(positions.len()).map(|names| {
            IdList::numbered(names, positions.iter().map(|it| it.index() as u32).collect())
        });
        shared.unwrap_or_else(|| positions.iter().map(|it| &consumers[it.index()].0).collect())
    }

    /// The members need not be consumers of the document.
    pub fn named(&mut self, members: &[&Id]) -> IdList {
        let shared = self.names_for(members.len()).and_then(|names| {
            let number = |id: &&Id| names.binary_search(id).ok().map(|index| index as u32);
            Some(IdList::numbered(names, members.iter().map(number).collect::<Option<_>>()?))
        });
        shared.unwrap_or_else(|| members.iter().copied().collect())
    }

    /// The table is made only once the lists have taken as much room as it does.
    fn names_for(&mut self, members: usize) -> Option<&Arc<[Id]>> {
        self.spelled += members;
        let all = || self.consumers.iter().map(|(id, _)| id.clone()).collect();
        (self.spelled > self.consumers.len()).then(|| &*self.names.get_or_insert_with(all))
    }
}
