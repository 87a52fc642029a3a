//! Pools to plan, and what can be measured on their lists.

use std::collections::BTreeMap;

use allot::{Plan, Submission, Warning};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub struct Consumer {
    pub id: String,
    pub thousandths: u64,
    pub zone: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Pool {
    pub fanout: usize,
    pub consumers: Vec<Consumer>,
    pub producers: Vec<String>,
    /// Further top-level fields.
    pub extra: Value,
}

impl Pool {
    pub fn even(producers: usize, consumers: usize, fanout: usize) -> Self {
        let mut pool =
            Self { fanout, consumers: Vec::new(), producers: Vec::new(), extra: json!({}) };
        (0..consumers).for_each(|number| pool.add_consumer(number));
        pool.add_producers(producers);
        pool
    }

    pub fn add_consumer(&mut self, number: usize) {
        self.consumers.push(Consumer {
            id: format!("c{number:06}"),
            thousandths: 1000,
            zone: None,
        });
    }

    pub fn add_producers(&mut self, count: usize) {
        let first = self.producers.len();
        self.producers.extend((first..first + count).map(|number| format!("p{number:07}")));
    }

    /// Gives the consumers these weights, over and over.
    pub fn weights(mut self, weights: &[u64]) -> Self {
        for (consumer, weight) in self.consumers.iter_mut().zip(weights.iter().cycle()) {
            consumer.thousandths = weight * 1000;
        }
        self
    }

    /// Gives the consumers these zones, a letter each, over and over.
    pub fn zones(mut self, zones: &str) -> Self {
        for (consumer, zone) in self.consumers.iter_mut().zip(zones.chars().cycle()) {
            consumer.zone = Some(zone.into());
        }
        self
    }

    pub fn with(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.extra[field] = value.into();
        self
    }

    pub fn active(&self) -> Vec<&Consumer> {
        self.consumers.iter().filter(|consumer| consumer.thousandths > 0).collect()
    }

    pub fn json(&self) -> String {
        let describe = |c: &Consumer| json!({"id": c.id, "weight": c.thousandths as f64 / 1000.0, "zone": c.zone});
        let mut document = self.extra.clone();
        document["fanout"] = self.fanout.into();
        document["consumers"] = self.consumers.iter().map(describe).collect();
        document["producers"] = self.producers.clone().into();
        document.to_string()
    }

    pub fn submission(&self) -> Submission {
        Submission::read(self.json().as_bytes()).unwrap_or_else(|error| panic!("{error}"))
    }

    pub fn plan(&self) -> Planned {
        self.checked(Plan::new(self.submission()))
    }

    pub fn after(&self, previous: &Planned) -> Planned {
        self.checked(previous.plan.revise(self.submission()))
    }

    fn checked(&self, result: Result<(Plan, Vec<Warning>), allot::PlanError>) -> Planned {
        let (plan, warnings) = result.unwrap_or_else(|error| panic!("{error} in {}", self.json()));
        Planned { lists: Lists::of(&plan), plan, warnings }
    }
}

pub struct Planned {
    pub plan: Plan,
    pub lists: Lists,
    pub warnings: Vec<Warning>,
}

impl Planned {
    pub fn warning_codes(&self) -> Vec<&str> {
        self.warnings.iter().map(|warning| warning.code.as_str()).collect()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lists(pub BTreeMap<String, Vec<String>>);

impl Lists {
    pub fn of(plan: &Plan) -> Self {
        let list = |id| plan.consumers_of(id).unwrap().into_iter().map(String::from).collect();
        Self(plan.producers().map(|id| (id.to_owned(), list(id))).collect())
    }

    /// For each active consumer, the number of lists that hold it.
    pub fn loads(&self, pool: &Pool) -> Vec<usize> {
        per_consumer(pool, self.0.values().flatten())
    }

    pub fn primaries(&self, pool: &Pool) -> Vec<usize> {
        per_consumer(pool, self.0.values().map(|list| &list[0]))
    }

    pub fn pileup(&self) -> usize {
        tally(self.0.values().filter_map(|list| list.get(..2))).into_values().max().unwrap_or(0)
    }

    /// The lists that a producer has in both, as they were and as they are.
    pub fn staying<'a>(
        &'a self,
        before: &'a Self,
    ) -> impl Iterator<Item = (&'a Vec<String>, &'a Vec<String>)> {
        self.0.iter().filter_map(|(id, after)| Some((before.0.get(id)?, after)))
    }

    pub fn moves(&self, before: &Self) -> usize {
        self.staying(before)
            .map(|(old, new)| new.iter().filter(|member| !old.contains(member)).count())
            .sum()
    }

    pub fn changed(&self, before: &Self) -> usize {
        self.staying(before).filter(|(old, new)| old != new).count()
    }
}

pub fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

fn per_consumer<'a>(pool: &Pool, ids: impl Iterator<Item = &'a String>) -> Vec<usize> {
    let counts = tally(ids);
    pool.active().iter().map(|consumer| counts.get(&consumer.id).copied().unwrap_or(0)).collect()
}

/// The least and the greatest.
pub fn span(counts: &[usize]) -> (usize, usize) {
    (*counts.iter().min().unwrap(), *counts.iter().max().unwrap())
}
