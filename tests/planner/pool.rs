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

#[derive(Clone, Debug, Default)]
pub struct Pool {
    pub fanout: usize,
    pub consumers: Vec<Consumer>,
    pub producers: Vec<String>,
    /// The zones and the weights, in thousandths, of the producers that have one.
    pub homes: BTreeMap<String, String>,
    pub sends: BTreeMap<String, u64>,
    /// Further top-level fields.
    pub extra: Value,
}

impl Pool {
    pub fn even(producers: usize, consumers: usize, fanout: usize) -> Self {
        let mut pool = Self { fanout, extra: json!({}), ..Self::default() };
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

    /// The same for the producers.
    pub fn homes(mut self, zones: &str) -> Self {
        self.homes =
            self.producers.iter().cloned().zip(zones.chars().map(String::from).cycle()).collect();
        self
    }

    /// Gives the producers these weights, over and over.
    pub fn sends(mut self, weights: &[u64]) -> Self {
        let weights = weights.iter().map(|weight| weight * 1000).cycle();
        self.sends = self.producers.iter().cloned().zip(weights).collect();
        self
    }

    /// 280 hosts, of which a tenth send ten times as much, and 40 relays of two sizes in three zones.
    pub fn relays() -> Self {
        Self::even(280, 40, 3).weights(&[1, 2]).zones("abc").sends(&[10, 1, 1, 1, 1, 1, 1, 1, 1, 1])
    }

    pub fn weight_of(&self, producer: &str) -> f64 {
        self.sends.get(producer).map_or(1.0, |&thousandths| thousandths as f64 / 1000.0)
    }

    pub fn is_local(&self, producer: &str, consumer: &Consumer) -> bool {
        consumer.zone.is_some() && self.homes.get(producer) == consumer.zone.as_ref()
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
        let describe = |id: &String| match (self.homes.get(id), self.sends.get(id)) {
            (None, None) => json!(id),
            (zone, _) => json!({"id": id, "zone": zone, "weight": self.weight_of(id)}),
        };
        document["producers"] = self.producers.iter().map(describe).collect();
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

    /// For each active consumer, the weight of the lists that hold it in their first `depth` places.
    pub fn weighed(&self, pool: &Pool, depth: usize) -> Vec<f64> {
        let amount = |consumer: &&Consumer| {
            let holders = self.0.iter().filter(|(_, list)| list[..depth].contains(&consumer.id));
            holders.map(|(id, _)| pool.weight_of(id)).sum()
        };
        pool.active().iter().map(amount).collect()
    }

    /// The producers whose primary is in their own zone.
    pub fn local(&self, pool: &Pool) -> usize {
        let is_local = |(id, list): &(&String, &Vec<String>)| {
            pool.consumers
                .iter()
                .any(|consumer| consumer.id == list[0] && pool.is_local(id, consumer))
        };
        self.0.iter().filter(is_local).count()
    }

    pub fn weight_moved(&self, before: &Self, pool: &Pool) -> f64 {
        let moved = |(id, new): (&String, &Vec<String>)| {
            let old = before.0.get(id).unwrap_or(new);
            pool.weight_of(id) * new.iter().filter(|member| !old.contains(member)).count() as f64
        };
        self.0.iter().map(moved).sum()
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
