//! `hash`: its published vectors and its promises.

use allot::{Plan, Submission};
use serde_json::Value;

use crate::oracle::zone_limit;
use crate::pool::Pool;
use crate::properties::{Fleet, assert_valid};

/// The vectors come from `hash_reference.py`, which follows the docs and shares no code with allot.
#[test]
fn matches_the_vectors() {
    let vectors: Vec<Value> = serde_json::from_str(include_str!("hash_vectors.json")).unwrap();
    let mut lists = 0;
    for vector in vectors {
        let (plan, _) =
            Plan::new(Submission::read(vector["pool"].to_string().as_bytes()).unwrap()).unwrap();
        for (producer, expected) in vector["lists"].as_object().unwrap() {
            assert_eq!(plan.consumers_of(producer).unwrap().join(","), *expected, "{producer}");
            lists += 1;
        }
    }
    assert_eq!(lists, 200);
}

#[test]
fn has_no_memory_and_one_consumer_changes_at_most_one_member() {
    for seed in 0..300 {
        let mut fleet = Fleet::new(seed);
        fleet.pool = fleet.pool.with("strategy", "hash");
        let first = fleet.pool.plan();
        fleet.change();
        let pool = fleet.pool;
        let second = pool.after(&first);
        assert_valid(&pool, &second.lists, seed);
        assert_eq!(second.lists, pool.plan().lists, "seed {seed}");

        let mut smaller = pool.clone();
        smaller.consumers.pop();
        if smaller.active().len() >= pool.fanout && zone_limit(&smaller) == zone_limit(&pool) {
            for (old, new) in smaller.plan().lists.staying(&second.lists) {
                assert!(
                    new.iter().filter(|member| !old.contains(member)).count() <= 1,
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn primaries_follow_the_weights() {
    let pool = Pool::even(20_000, 4, 2).weights(&[1, 2, 3, 4]).with("strategy", "hash");
    for (primaries, expected) in
        pool.plan().lists.primaries(&pool).into_iter().zip([2000, 4000, 6000, 8000])
    {
        assert!(primaries.abs_diff(expected) < 250, "{primaries} for {expected}");
    }
}

#[test]
fn a_balanced_pool_hashes_strangers_only_if_told_to() {
    let pool = Pool::even(5, 6, 3);
    assert_eq!(pool.plan().plan.consumers_of("stranger"), None);
    let (open, hashed) =
        (pool.clone().with("unlisted", "hash").plan(), pool.with("strategy", "hash").plan());
    assert_eq!(
        open.plan.consumers_of("stranger").unwrap(),
        hashed.plan.consumers_of("stranger").unwrap()
    );
}
