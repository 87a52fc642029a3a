//! Lists as users see them.

use std::borrow::Cow;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::plan::model::Position;
use crate::plan::state::Plan;
use crate::pool::{Adoption, Id};

/// One producer's answer.
pub struct Assignment<'a> {
    pub plan: &'a Plan,
    pub producer: &'a str,
    pub list: Cow<'a, [Position]>,
}

impl<'a> Assignment<'a> {
    /// Returns `None` if the pool has no answer for this producer.
    pub fn of(plan: &'a Plan, producer: &'a Id) -> Option<Self> {
        let producer = producer.as_str();
        let list = plan.list_for(producer, plan.roster.get(producer))?;
        Some(Self { plan, producer, list })
    }

    pub fn consumers(&self) -> impl Iterator<Item = &Id> + Clone {
        self.list.iter().map(|&consumer| self.plan.consumer_id(consumer))
    }

    pub fn addresses(&self) -> impl Iterator<Item = &str> + Clone {
        self.list.iter().map(|&consumer| self.plan.address(consumer))
    }

    /// Tells whether this is exactly the list that `adopt` offered, by ids or by addresses.
    pub fn is_as_offered(&self, offer: &Adoption) -> bool {
        let mut names = offer.names();
        let mut members = self.consumers().zip(self.addresses());
        let is_named = |(id, address): (&Id, &str)| {
            names.next().is_some_and(|name| name == id.as_str() || name == address)
        };
        members.all(is_named) && names.next().is_none()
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
    /// `None` stands for the whole roster.
    producers: Option<&'a [Id]>,
}

impl<'a> Table<'a> {
    pub fn whole(plan: &'a Plan) -> Self {
        Self { plan, producers: None }
    }

    pub fn of(plan: &'a Plan, producers: &'a [Id]) -> Self {
        Self { plan, producers: Some(producers) }
    }
}

impl Serialize for Table<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let plan = self.plan;
        match self.producers {
            Some(ids) => serializer
                .collect_map(ids.iter().filter_map(|id| Some((id, Assignment::of(plan, id)?)))),
            None => serializer.collect_map(plan.lists().map(|(id, list)| {
                (id, Assignment { plan, producer: id.as_str(), list: list.into() })
            })),
        }
    }
}
