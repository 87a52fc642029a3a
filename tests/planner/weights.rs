//! Producers with weights.

use crate::fleet_oracle::fairness;
use crate::pool::{Lists, Pool};
use crate::properties::{CHAIN, Fleet, assert_valid, chains};

/// Each load and each count of primaries, with its share.
fn standing(pool: &Pool, lists: &Lists) -> [Vec<(f64, f64)>; 2] {
    let fair = fairness(pool, 20);
    [(pool.fanout, fair.load), (1, fair.primaries)]
        .map(|(depth, shares)| lists.weighed(pool, depth).into_iter().zip(shares).collect())
}

#[track_caller]
fn assert_close(pool: &Pool, lists: &Lists) {
    let [load, primaries] = standing(pool, lists).map(|amounts| {
        amounts.into_iter().map(|(amount, share)| amount / share).fold(0.0, f64::max)
    });
    assert!(load <= 1.05 && primaries <= 1.2, "loads up to {load}, primaries up to {primaries}");
}

#[test]
fn everyone_is_within_the_heaviest_weight_of_its_share() {
    for seed in chains(1500) {
        let mut fleet = Fleet::new(seed);
        fleet.pool = fleet.pool.with("rebalance", "always");
        let mut planned = fleet.pool.plan();
        for _ in 0..CHAIN {
            fleet.change();
            fleet.reweigh();
            if seed % 2 == 0 {
                fleet.relocate();
            }
            let pool = &fleet.pool;
            planned = pool.after(&planned);
            assert_valid(pool, &planned.lists, seed);
            assert_eq!(pool.after(&planned).lists, planned.lists, "seed {seed}: planning again");
            let weights = pool.producers.iter().map(|id| pool.weight_of(id));
            if weights.clone().any(|weight| weight != 1.0) {
                let heaviest = weights.fold(0.0, f64::max);
                for (amount, share) in standing(pool, &planned.lists).concat() {
                    assert!(
                        (amount - share).abs() <= heaviest + 1e-3,
                        "seed {seed}: {amount} for {share}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_relay_that_comes_or_goes_moves_little_more_than_its_load() {
    let pool = Pool::relays();
    let first = pool.plan();
    assert_close(&pool, &first.lists);
    let mut worst = 0.0_f64;
    for (target, load) in first.lists.weighed(&pool, 3).into_iter().enumerate() {
        let (mut fewer, mut more) = (pool.clone(), pool.clone());
        let mut twin = fewer.consumers.remove(target);
        twin.id.push('x');
        more.consumers.push(twin);
        let [shrunk, grown] = [&fewer, &more].map(|pool| pool.after(&first).lists);
        for (pool, lists, load) in
            [(&fewer, &shrunk, load), (&more, &grown, grown.weighed(&more, 3)[40])]
        {
            assert_close(pool, lists);
            worst = worst.max(lists.weight_moved(&first.lists, pool) / load);
        }
    }
    println!("at worst {worst:.2} times its load");
    assert!(worst <= 1.5);
}

#[test]
fn a_small_change_of_one_weight_changes_at_most_three_lists() {
    for pool in [Pool::relays(), Pool::relays().homes("abc")] {
        let first = pool.plan();
        for (id, thousandths) in
            pool.producers.iter().skip(1).step_by(4).zip([1100, 2000, 500, 1500].iter().cycle())
        {
            let mut changed = pool.clone();
            changed.sends.insert(id.clone(), *thousandths);
            assert!(changed.after(&first).lists.changed(&first.lists) <= 3, "{id}");
        }
    }
}

#[test]
fn weights_and_zones_work_together() {
    let pool = Pool::relays().homes("abc");
    let lists = pool.plan().lists;
    assert_eq!(lists.local(&pool), 280);
    assert_close(&pool, &lists);
}

#[test]
fn hash_and_rotation_say_why_they_take_neither() {
    for strategy in ["hash", "rotation"] {
        let pool = Pool::even(2, 3, 2).with("strategy", strategy);
        for pool in [pool.clone().homes("a"), pool.sends(&[2])] {
            let refusal = allot::Submission::read(pool.json().as_bytes()).unwrap_err().to_string();
            assert!(refusal.contains("never changes"), "{refusal}");
        }
    }
}
