//! Chains of random changes, each judged against the oracle. `ALLOT_TEST_CASES` sets how many.

use fastrand::Rng;

use crate::oracle;
use crate::pool::{Consumer, Lists, Pool, tally};

pub const CHAIN: u64 = 5;

pub fn chains(default_cases: u64) -> std::ops::Range<u64> {
    0..std::env::var("ALLOT_TEST_CASES").map_or(default_cases, |cases| cases.parse().unwrap())
        / CHAIN
}

/// A pool that keeps changing.
pub struct Fleet {
    rng: Rng,
    zones: u8,
    weights: &'static [u64],
    pub pool: Pool,
}

impl Fleet {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let weights: [&[u64]; 4] = [
            &[1000],
            &[1000, 2000, 3000],
            &[500, 1000, 1001, 4000, 9000],
            &[1, 1000, 1000, 1_000_000_000],
        ];
        let zones = rng.choice([0, 0, 1, 2, 3, 4, 6]).unwrap();
        let pool = Pool::even(0, 0, rng.usize(1..=5));
        let mut fleet = Self { zones, weights: rng.choice(weights).unwrap(), pool, rng };
        (0..fleet.rng.usize(1..=10)).for_each(|_| fleet.add_consumer());
        (0..fleet.rng.usize(0..=24)).for_each(|_| fleet.add_producer());
        fleet.make_feasible();
        fleet
    }

    fn draw_consumer(&mut self) -> Consumer {
        // The least of two draws makes the zones uneven.
        let zone = (self.zones > 0)
            .then(|| self.rng.u8(..self.zones).min(self.rng.u8(..self.zones)).to_string());
        Consumer {
            id: format!("c{}", self.rng.u64(..)),
            thousandths: *self.rng.choice(self.weights).unwrap(),
            zone,
        }
    }

    fn add_consumer(&mut self) {
        let consumer = self.draw_consumer();
        self.pool.consumers.push(consumer);
    }

    fn add_producer(&mut self) {
        self.pool.producers.push(format!("p{}", self.rng.u64(..)));
    }

    fn make_feasible(&mut self) {
        while self.pool.active().len() < self.pool.fanout {
            self.add_consumer();
        }
    }

    /// Gives most new producers a zone, and some old ones another. One of the zones has no consumer.
    pub fn relocate(&mut self) {
        for id in &self.pool.producers {
            if self.rng.u8(..10) < if self.pool.homes.contains_key(id) { 1 } else { 8 } {
                let zone = self.rng.u8(..=self.zones).min(self.rng.u8(..=self.zones));
                self.pool.homes.insert(id.clone(), zone.to_string());
            }
        }
    }

    /// The same for weights.
    pub fn reweigh(&mut self) {
        let weights = [1000, 1000, 1000, 1000, 2000, 10_000, 500, 1, 3333, 250_000];
        let weights = &weights[..self.rng.usize(5..=weights.len())];
        for id in &self.pool.producers {
            if !self.pool.sends.contains_key(id) || self.rng.u8(..10) == 0 {
                self.pool.sends.insert(id.clone(), *self.rng.choice(weights).unwrap());
            }
        }
    }

    pub fn change(&mut self) {
        for _ in 0..self.rng.choice([1, 1, 2, 4]).unwrap() {
            let (target, fresh) =
                (self.rng.usize(..self.pool.consumers.len()), self.draw_consumer());
            let consumers = &mut self.pool.consumers;
            match self.rng.u8(..10) {
                0 => consumers.push(fresh),
                1 => drop(consumers.remove(target)),
                2 => consumers[target].id = fresh.id,
                3 => consumers[target].thousandths = 0,
                4 => consumers[target].thousandths = fresh.thousandths,
                5 => consumers[target].zone = fresh.zone,
                6 => self.pool.fanout = self.rng.usize(1..=consumers.len().min(6)),
                7 => (0..self.rng.usize(1..6)).for_each(|_| self.add_producer()),
                8 => self.pool.producers.retain(|_| self.rng.u8(..5) > 0),
                _ => {
                    let zone = consumers[target].zone.clone();
                    consumers.retain(|consumer| consumer.zone != zone || zone.is_none());
                }
            }
            self.make_feasible();
        }
    }
}

/// The members of `list` that a valid list could keep.
fn keepable(pool: &Pool, list: &[String]) -> usize {
    let members = pool.active().into_iter().filter(|consumer| list.contains(&consumer.id));
    let per_zone = tally(members.map(|consumer| &consumer.zone)).into_values();
    per_zone.map(|count| count.min(oracle::zone_limit(pool))).sum::<usize>().min(pool.fanout)
}

pub fn assert_valid(pool: &Pool, lists: &Lists, seed: u64) {
    assert_eq!(lists.0.len(), pool.producers.len(), "seed {seed}");
    for list in lists.0.values() {
        assert_eq!(
            (list.len(), keepable(pool, list)),
            (pool.fanout, pool.fanout),
            "seed {seed}: {list:?}"
        );
    }
}

fn assert_optimal(pool: &Pool, before: &Lists, after: &Lists, seed: u64) {
    assert_valid(pool, after, seed);
    for (load, (floor, ceiling)) in after.loads(pool).into_iter().zip(oracle::load_bounds(pool)) {
        assert!(
            (floor..=ceiling).contains(&load),
            "seed {seed}: load {load} outside {floor}..={ceiling}"
        );
    }
    assert_eq!(after.moves(before), oracle::fewest_moves(pool, before), "seed {seed}: moves");
    let (actual, least) = oracle::primary_costs(pool, before, after);
    assert_eq!(actual, least, "seed {seed}: primaries");
    assert_ordered(pool, before, after, 1, seed);
}

/// A new or changed list has its second choice outside its primary's zone, if it holds one.
/// Apart from that, and from the first `free` places, old members keep their order.
fn assert_ordered(pool: &Pool, before: &Lists, after: &Lists, free: usize, seed: u64) {
    let zone =
        |id: &String| &pool.consumers.iter().find(|consumer| consumer.id == *id).unwrap().zone;
    for (id, new) in after.0.iter().filter(|(id, new)| before.0.get(*id) != Some(new)) {
        let elsewhere = new.iter().position(|member| zone(member) != zone(&new[0]));
        let is_replacement = |old: &Vec<String>| {
            let is_heir = |member| before.0.values().all(|list| !list.contains(member));
            old.len() == new.len()
                && old.iter().zip(new).all(|(old, new)| old == new || is_heir(new))
        };
        let keeps_exact_places = before.0.get(id).is_some_and(is_replacement);
        assert!(
            elsewhere <= Some(1) || keeps_exact_places,
            "seed {seed}: second choice of {new:?}"
        );
        let Some(old) = before.0.get(id) else { continue };
        let is_free = |member: &String| {
            new[..free].contains(member) || elsewhere.is_some() && new[1] == *member
        };
        let followers = |list: &[String], other: &[String]| -> Vec<String> {
            list.iter()
                .filter(|&member| other.contains(member) && !is_free(member))
                .cloned()
                .collect()
        };
        assert_eq!(followers(old, new), followers(new, old), "seed {seed}: order");
    }
}

#[test]
fn a_rebalance_is_valid_even_and_makes_the_fewest_moves() {
    let mut cases = 0;
    for seed in chains(1000) {
        let mut fleet = Fleet::new(seed);
        fleet.pool = fleet.pool.with("rebalance", "always");
        let mut planned = fleet.pool.plan();
        assert_optimal(&fleet.pool, &Lists::default(), &planned.lists, seed);
        for _ in 0..CHAIN {
            fleet.change();
            let next = fleet.pool.after(&planned);
            assert_optimal(&fleet.pool, &planned.lists, &next.lists, seed);
            assert_eq!(fleet.pool.after(&next).lists, next.lists, "seed {seed}: planning again");
            planned = next;
            cases += 1;
        }
    }
    println!("{cases} changes matched the oracle");
}

/// Past 128 consumers, ties are broken by neighbourhood first.
#[test]
fn so_is_one_among_several_neighbourhoods_of_consumers() {
    for seed in chains(15) {
        let mut fleet = Fleet::new(seed);
        fleet.pool = fleet.pool.with("rebalance", "always");
        fleet.pool.fanout = 2;
        (0..fleet.rng.usize(150..280)).for_each(|_| fleet.add_consumer());
        (0..70).for_each(|_| fleet.add_producer());
        let planned = fleet.pool.plan();
        fleet.pool.consumers.retain(|_| fleet.rng.u8(..10) > 0);
        fleet.pool.consumers.iter_mut().step_by(9).for_each(|c| c.thousandths = 20_000);
        (0..20).for_each(|_| fleet.add_consumer());
        assert!(fleet.pool.active().len() > 128);
        assert_optimal(&fleet.pool, &planned.lists, &fleet.pool.after(&planned).lists, seed);
    }
}

#[test]
fn without_a_rebalance_only_invalid_lists_change_and_by_the_least() {
    for seed in chains(2000) {
        let mut fleet = Fleet::new(seed);
        fleet.pool = fleet.pool.with("rebalance", "never");
        let mut planned = fleet.pool.plan();
        for _ in 0..CHAIN {
            fleet.change();
            let (pool, next) = (&fleet.pool, fleet.pool.after(&planned));
            assert_valid(pool, &next.lists, seed);
            for (old, new) in next.lists.staying(&planned.lists) {
                let kept: Vec<_> = new.iter().filter(|member| old.contains(member)).collect();
                assert_eq!(kept.len(), keepable(pool, old), "seed {seed}");
            }
            assert_ordered(pool, &planned.lists, &next.lists, 0, seed);
            planned = next;
        }
    }
}

#[test]
fn by_default_producers_come_and_go_without_touching_another() {
    for seed in chains(1000) {
        let mut fleet = Fleet::new(seed);
        let mut planned = fleet.pool.plan();
        for _ in 0..CHAIN {
            fleet.pool.producers.retain(|_| fleet.rng.u8(..4) > 0);
            fleet.add_producer();
            let next = fleet.pool.after(&planned);
            assert_valid(&fleet.pool, &next.lists, seed);
            assert_eq!(next.lists.changed(&planned.lists), 0, "seed {seed}");
            planned = next;
        }
    }
}

#[test]
fn a_like_for_like_replacement_takes_the_exact_places() {
    for seed in chains(2000) {
        let mut fleet = Fleet::new(seed);
        let mut planned = fleet.pool.plan();
        if seed % 2 == 0 {
            fleet.pool = fleet.pool.with("rebalance", "never");
            fleet.pool.producers.retain(|_| fleet.rng.bool());
            planned = fleet.pool.after(&planned);
        }
        let old = std::mem::replace(&mut fleet.pool.consumers[0].id, "b".into());
        let mut expected = planned.lists.clone();
        expected
            .0
            .values_mut()
            .flatten()
            .filter(|member| **member == old)
            .for_each(|member| *member = "b".into());
        assert_eq!(fleet.pool.after(&planned).lists, expected, "seed {seed}");
    }
}

#[test]
fn the_order_of_the_input_plays_no_part() {
    for seed in chains(500) {
        let mut fleet = Fleet::new(seed);
        let planned = fleet.pool.plan();
        fleet.rng.shuffle(&mut fleet.pool.consumers);
        fleet.rng.shuffle(&mut fleet.pool.producers);
        assert_eq!(fleet.pool.plan().lists, planned.lists, "seed {seed}");
    }
}
