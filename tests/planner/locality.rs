//! Producers with zones.

use fastrand::Rng;

use crate::fleet_oracle::{Fairness, fairness, fewest_moves, floor_to_ceiling};
use crate::pool::{Lists, Pool, span};
use crate::properties::{CHAIN, Fleet, assert_valid, chains};

fn assert_fair(pool: &Pool, lists: &Lists, fair: &Fairness, seed: u64) {
    assert_valid(pool, lists, seed);
    assert_eq!(lists.local(pool) as f64, fair.local, "seed {seed}: local primaries");
    for (counts, shares) in
        [(lists.loads(pool), &fair.load), (lists.primaries(pool), &fair.primaries)]
    {
        for (count, &share) in counts.into_iter().zip(shares) {
            assert!(floor_to_ceiling(share).contains(&count), "seed {seed}: {count} for {share}");
        }
    }
    let mut primaries = lists.primaries(pool).into_iter().zip(&fair.bound);
    assert!(primaries.all(|(count, &bound)| count as f64 <= bound), "seed {seed}: bound");
}

#[test]
fn as_many_primaries_are_local_as_the_bound_allows_and_all_stays_even() {
    let mut cases = 0;
    for seed in chains(1500) {
        let (mut fleet, overload) = (Fleet::new(seed), [0, 20, 20, 100][seed as usize % 4]);
        fleet.pool =
            fleet.pool.with("rebalance", "always").with("overload", format!("{overload}%"));
        let mut planned = fleet.pool.plan();
        for _ in 0..CHAIN {
            fleet.change();
            fleet.relocate();
            let pool = &fleet.pool;
            planned = pool.after(&planned);
            let fair = fairness(pool, overload);
            if fair.local > 0.0 {
                assert_fair(pool, &planned.lists, &fair, seed);
                assert_eq!(
                    pool.after(&planned).lists,
                    planned.lists,
                    "seed {seed}: planning again"
                );
                cases += 1;
            }
        }
    }
    assert!(cases > 500, "only {cases} pools had locality");
}

#[test]
fn the_moves_are_within_a_tenth_of_the_fewest() {
    let (mut made, mut fewest) = (0, 0);
    for seed in chains(150) {
        let mut rng = Rng::with_seed(seed);
        let (zones, homes) =
            (rng.choice(["ab", "abc", "aab"]).unwrap(), ["ab", "abc", "aab", "aaabc"]);
        let mut pool = Pool::even(rng.usize(6..=10), 5, rng.usize(1..=3)).zones(zones);
        pool = pool.homes(rng.choice(homes).unwrap()).with("rebalance", "always");
        let mut planned = pool.plan();
        for step in 0..CHAIN as usize {
            let (count, zone) =
                (pool.consumers.len(), rng.choice(['a', 'b', 'c']).unwrap().to_string());
            match rng.u8(..4) {
                0 => pool.consumers[rng.usize(..count)].thousandths = 1000 * rng.u64(1..=2),
                1 => drop(pool.homes.insert(rng.choice(&pool.producers).unwrap().clone(), zone)),
                _ if count > 4 + usize::from(rng.bool()) => {
                    drop(pool.consumers.remove(rng.usize(..count)))
                }
                _ => {
                    pool.add_consumer(10 + step);
                    pool.consumers[count].zone = Some(zone);
                }
            }
            let (next, fair) = (pool.after(&planned), fairness(&pool, 20));
            if fair.local > 0.0 {
                let least = fewest_moves(&pool, &planned.lists, &fair);
                assert!(
                    next.lists.moves(&planned.lists) >= least,
                    "seed {seed}: the solver is wrong"
                );
                made += next.lists.moves(&planned.lists);
                fewest += least;
            }
            planned = next;
        }
    }
    println!("{made} moves where {fewest} are the fewest");
    assert!(fewest > 100 && made * 10 <= fewest * 11);
}

#[test]
fn a_joiner_is_local_wherever_the_bound_allows_and_moves_nobody() {
    for seed in chains(1000) {
        let mut fleet = Fleet::new(seed);
        fleet.relocate();
        let mut planned = fleet.pool.plan();
        for number in 0..CHAIN {
            let (pool, id) = (&mut fleet.pool, format!("joiner-{number}"));
            pool.producers.push(id.clone());
            pool.homes.insert(id.clone(), (seed * number % 3).to_string());
            let (next, bound) = (pool.after(&planned), fairness(pool, 20).bound);
            assert_eq!(next.lists.changed(&planned.lists), 0, "seed {seed}");
            let mut standing =
                pool.active().into_iter().zip(planned.lists.primaries(pool)).zip(bound);
            let has_room = standing.any(|((consumer, led), bound)| {
                pool.is_local(&id, consumer) && (led as f64) < bound
            });
            assert_eq!(next.lists.local(pool) > planned.lists.local(pool), has_room, "seed {seed}");
            planned = next;
        }
    }
}

#[test]
fn only_the_excess_of_a_crowded_zone_spills() {
    let pool = Pool::even(90, 9, 3).zones("abc").homes("aaaaaabbc");
    let lists = pool.plan().lists;
    // Each may lead 12. Zone `a` keeps 36 of its 60, and the other 24 go where there is most room.
    assert_eq!(lists.primaries(&pool), [12, 9, 9].repeat(3));
    assert_eq!((lists.local(&pool), span(&lists.loads(&pool))), (66, (30, 30)));
    let generous = pool.with("overload", "100%");
    assert_eq!(generous.plan().lists.local(&generous), 90);
}

#[test]
fn a_zone_that_no_consumer_has_gets_a_warning() {
    let planned = Pool::even(6, 4, 2).zones("ab").homes("abx").plan();
    assert_eq!(planned.warning_codes(), ["zone_without_consumers"]);
    assert!(planned.warnings[0].detail.ends_with("`x`"));
}
