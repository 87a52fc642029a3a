//! Lists as users see them.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::plan::{Groups, Plan, Position};
use crate::pool::Id;

/// One producer's answer.
pub struct Assignment<'a> {
    pub plan: &'a Plan,
    pub producer: &'a str,
    pub list: Cow<'a, [Position]>,
}

impl Assignment<'_> {
    pub fn consumers(&self) -> impl Iterator<Item = &Id> + Clone {
        self.list.iter().map(|&consumer| self.plan.consumer_id(consumer))
    }

    pub fn addresses(&self) -> impl Iterator<Item = &str> + Clone {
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
            list: self.list_for(producer, self.roster.get(producer))?,
        })
    }

    pub(crate) fn table(&self) -> Table<'_> {
        Table { plan: self, producers: None }
    }

    pub(crate) fn table_of<'a>(&'a self, producers: &'a [Id]) -> Table<'a> {
        Table { plan: self, producers: Some(producers) }
    }

    /// For each consumer, the indices in the roster of the producers whose list holds it.
    pub(crate) fn holders(&self) -> Groups<u32> {
        let lists = self.lists().zip(0..);
        let places =
            lists.flat_map(|((_, list), index)| list.iter().map(move |it| (it.index(), index)));
        Groups::collect(self.document.consumers.len(), places)
    }

    /// Who comes second in those of these lists that a consumer leads, and in how many; the most first.
    pub(crate) fn heirs<'a>(
        &self,
        consumer: Position,
        lists: impl Iterator<Item = (&'a Id, &'a [Position])>,
    ) -> Vec<(&Id, usize)> {
        let led = lists.filter(|(_, list)| list[0] == consumer);
        let mut seconds: Vec<_> = led.filter_map(|(_, list)| list.get(1)).collect();
        seconds.sort_unstable();
        let runs = seconds.chunk_by(PartialEq::eq);
        let mut heirs: Vec<_> = runs.map(|run| (self.consumer_id(*run[0]), run.len())).collect();
        heirs.sort_by_key(|&(_, count)| Reverse(count));
        heirs
    }
}
