//! Lists as users see them.

use std::borrow::Cow;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::Plan;
use crate::pool::Id;

/// One producer's answer.
pub struct Assignment<'a> {
    pub plan: &'a Plan,
    pub producer: &'a str,
    pub list: Cow<'a, [u32]>,
}

impl Assignment<'_> {
    pub fn consumers(&self) -> impl Iterator<Item = &Id> + Clone {
        self.list.iter().map(|&consumer| self.plan.consumer_id(consumer))
    }

    pub fn addresses(&self) -> impl Iterator<Item = &Id> + Clone {
        self.list.iter().map(|&consumer| self.plan.address(consumer))
    }
}

impl Serialize for Assignment<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Assignment", 3)?;
        object.serialize_field("producer", self.producer)?;
        object.serialize_field("consumers", &Sequence(self.consumers()))?;
        object.serialize_field("addresses", &Sequence(self.addresses()))?;
        object.end()
    }
}

struct Sequence<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Sequence<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// The answers for some producers, keyed by id. It leaves out any that the plan has no answer for.
pub struct Table<'a> {
    plan: &'a Plan,
    /// `None` is the whole roster.
    producers: Option<&'a [Id]>,
}

impl Serialize for Table<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let plan = self.plan;
        match self.producers {
            Some(ids) => {
                serializer.collect_map(ids.iter().filter_map(|id| Some((id, plan.assignment(id)?))))
            }
            None => serializer.collect_map(plan.lists().map(|(id, list)| {
                (id, Assignment { plan, producer: id.as_str(), list: list.into() })
            })),
        }
    }
}

impl Plan {
    pub(crate) fn assignment<'a>(&'a self, producer: &'a Id) -> Option<Assignment<'a>> {
        let producer = producer.as_str();
        Some(Assignment {
            plan: self,
            producer,
            list: self.list_for(producer, self.position_of(producer))?,
        })
    }

    pub(crate) fn table(&self) -> Table<'_> {
        Table { plan: self, producers: None }
    }

    pub(crate) fn table_of<'a>(&'a self, producers: &'a [Id]) -> Table<'a> {
        Table { plan: self, producers: Some(producers) }
    }

    /// The producers whose list holds the consumer at `position`, each with that list.
    pub(crate) fn holders(&self, position: usize) -> impl Iterator<Item = (&Id, &[u32])> {
        self.lists().filter(move |(_, list)| list.contains(&(position as u32)))
    }
}
