//! `rotation` against the filter that it replaces.

use crate::pool::{Pool, tally};
use crate::properties::assert_valid;

/// The formula as fleets run it: `None` where it divides by zero or runs past the last consumer.
fn filter(n: usize, producers: usize, consumers: usize, fanout: usize) -> Option<Vec<usize>> {
    let stride = if producers.is_multiple_of(consumers) { producers + 1 } else { producers };
    let base = |i: usize| (n + i * stride) % consumers;
    let turn = (n / consumers).checked_rem(fanout - 1)?;
    let place = |i: usize| match i {
        0 => base(0),
        _ if i + turn < fanout => base(i + turn),
        _ => base(i + turn - fanout) + 1,
    };
    (0..fanout).map(|i| Some(place(i)).filter(|&consumer| consumer < consumers)).collect()
}

/// Ids without padding, whose natural order is not their sorted order.
fn pool(producers: impl Iterator<Item = String>, consumers: usize, fanout: usize) -> Pool {
    let mut pool = Pool::even(0, consumers, fanout).with("strategy", "rotation");
    pool.producers = producers.collect();
    pool.consumers
        .iter_mut()
        .zip(0..)
        .for_each(|(consumer, number)| consumer.id = format!("db-{number}"));
    pool
}

fn named(list: Vec<usize>) -> Vec<String> {
    list.into_iter().map(|number| format!("db-{number}")).collect()
}

#[test]
fn gives_the_filters_list_wherever_that_is_valid() {
    let (mut same, mut mended) = (0, 0);
    for consumers in 1..=13 {
        for fanout in 1..=consumers.min(5) {
            for producers in (1..=30).chain([64, 70, 91]) {
                let pool = pool((0..producers).map(|n| format!("web-{n}")), consumers, fanout);
                let lists = pool.plan().lists;
                assert_valid(&pool, &lists, 0);
                for n in 0..producers {
                    match filter(n, producers, consumers, fanout)
                        .filter(|list| tally(list.iter()).len() == fanout)
                    {
                        Some(list) => {
                            assert_eq!(lists.0[&format!("web-{n}")], named(list));
                            same += 1;
                        }
                        None => mended += 1,
                    }
                }
            }
        }
    }
    assert!(same > 10_000 && mended > 1_000, "{same} the same, {mended} mended");
}

#[test]
fn wraps_where_the_filter_runs_past_the_end() {
    let lists = pool((0..70).map(|n| n.to_string()), 10, 3).plan().lists;
    for n in [19, 39, 59] {
        assert_eq!(filter(n, 70, 10, 3), None);
        assert_eq!(lists.0[&n.to_string()], named(vec![9, 1, 0]));
    }
}

#[test]
fn an_integer_id_is_its_own_number_at_any_length() {
    let huge = format!("1{}07", "0".repeat(60));
    let lists = pool(["1003".into(), "007".into(), huge.clone()].into_iter(), 10, 3).plan().lists;
    assert_eq!(lists.0["1003"], named(filter(1003, 3, 10, 3).unwrap()));
    assert_eq!(lists.0["007"], named(filter(7, 3, 10, 3).unwrap()));
    assert_eq!(lists.0[&huge], lists.0["007"]);
}

#[test]
fn balanced_starts_from_the_lists_that_rotation_gave() {
    let pool = pool((0..70).map(|n| format!("web-{n}")), 10, 3);
    let rotated = pool.plan();
    let pool = pool.with("strategy", "balanced");
    let balanced = pool.after(&rotated).lists;
    assert_eq!(balanced.moves(&rotated.lists), crate::oracle::fewest_moves(&pool, &rotated.lists));
}
