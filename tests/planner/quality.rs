//! What is promised of evenly weighted pools beyond the fewest moves.

use fastrand::Rng;

use crate::pool::{Lists, Pool, span, tally};

fn assert_even(pool: &Pool, lists: &Lists, pileup: usize) {
    let shape =
        format!("{} × {}, fanout {}", pool.producers.len(), pool.consumers.len(), pool.fanout);
    for (fewest, most) in [span(&lists.loads(pool)), span(&lists.primaries(pool))] {
        assert!(most - fewest <= 1, "{shape}: from {fewest} to {most}");
    }
    assert!(lists.pileup() <= pileup, "{shape}: pile-up {}", lists.pileup());
}

#[test]
fn a_fresh_plan_reaches_the_least_pileup() {
    for consumers in 2..=12 {
        for fanout in 2..=consumers {
            for producers in
                (1..40).chain([consumers * (consumers - 1), consumers * consumers + 1, 301])
            {
                let pool = Pool::even(producers, consumers, fanout);
                assert_even(
                    &pool,
                    &pool.plan().lists,
                    producers.div_ceil(consumers).div_ceil(consumers - 1),
                );
            }
        }
    }
}

#[test]
fn a_fresh_plan_varies_who_shares_a_list() {
    let lists = Pool::even(512, 73, 3).plan().lists;
    let pairs = lists
        .0
        .values()
        .flat_map(|list| [(0, 1), (0, 2), (1, 2)].map(|(a, b)| [&list[a], &list[b]]));
    let meetings = tally(pairs.map(|[a, b]| (a.min(b), a.max(b))));
    assert!(meetings.into_values().max() <= Some(2));
}

#[test]
fn one_consumer_more_or_less_changes_one_list_per_move() {
    for producers in [64, 256, 512] {
        let consumers = producers / 7;
        let pool = Pool::even(producers, consumers, 3);
        let first = pool.plan();
        let loads = first.lists.loads(&pool);
        let mut changes =
            vec![(Pool::even(producers, consumers + 1, 3), producers * 3 / (consumers + 1))];
        for (target, load) in loads.into_iter().enumerate() {
            let mut changed = pool.clone();
            changed.consumers.remove(target);
            changes.push((changed.clone(), load));
            changed.add_consumer(consumers);
            changes.push((changed, load));
        }
        for (changed, least) in changes {
            let lists = changed.after(&first).lists;
            assert_eq!((lists.moves(&first.lists), lists.changed(&first.lists)), (least, least));
            assert_even(&changed, &lists, 2);
        }
    }
}

#[test]
fn twenty_changes_in_a_row_stay_even_and_seldom_reorder() {
    let mut worst = 0.0_f64;
    for seed in 0..20 {
        let mut rng = Rng::with_seed(seed);
        let mut pool = Pool::even(350, 50, 3);
        let mut planned = pool.plan();
        let (mut moves, mut changed) = (0, 0);
        for step in 0..20 {
            let kind = rng.u8(..3);
            if kind != 0 {
                pool.consumers.remove(rng.usize(..pool.consumers.len()));
            }
            if kind != 1 {
                pool.add_consumer(100 + step);
            }
            let next = pool.after(&planned);
            assert_even(&pool, &next.lists, 2);
            moves += next.lists.moves(&planned.lists);
            changed += next.lists.changed(&planned.lists);
            planned = next;
        }
        assert!(changed * 100 <= moves * 102, "seed {seed}: {changed} lists for {moves} moves");
        worst = worst.max(changed as f64 / moves as f64);
    }
    println!("at worst {worst:.4} lists changed per move");
}

#[test]
fn growth_piles_up_little_more_than_a_fresh_plan() {
    for (producers, from, to, fanout) in
        [(900, 3, 12, 3), (900, 4, 12, 2), (300, 5, 10, 3), (2000, 6, 20, 3)]
    {
        let (first, last) =
            (Pool::even(producers, from, fanout), Pool::even(producers, to, fanout));
        let at_once = last.after(&first.plan());
        let one_by_one = (from + 1..=to).fold(first.plan(), |planned, count| {
            Pool::even(producers, count, fanout).after(&planned)
        });
        let fresh = last.plan().lists.pileup();
        println!(
            "{from} to {to}: {} and {}, fresh {fresh}",
            at_once.lists.pileup(),
            one_by_one.lists.pileup()
        );
        for planned in [at_once, one_by_one] {
            assert_even(&last, &planned.lists, (fresh * 3 / 2).max(fresh + 1));
        }
    }
}
