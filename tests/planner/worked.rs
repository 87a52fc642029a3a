//! Small pools whose right result can be worked out by hand.

use serde_json::json;

use crate::pool::{Pool, span};

#[test]
fn seventy_by_ten() {
    let pool = Pool::even(70, 10, 3);
    let first = pool.plan();
    assert_eq!(first.lists.loads(&pool), [21; 10]);
    assert_eq!(first.lists.primaries(&pool), [7; 10]);
    assert_eq!(first.lists.pileup(), 1);

    let grown = Pool::even(70, 11, 3).after(&first).lists;
    assert_eq!((grown.moves(&first.lists), grown.changed(&first.lists)), (19, 19));
    for removed in 0..10 {
        let mut smaller = pool.clone();
        smaller.consumers.remove(removed);
        let shrunk = smaller.after(&first).lists;
        assert_eq!((shrunk.moves(&first.lists), shrunk.changed(&first.lists)), (21, 21));
    }
}

#[test]
fn producers_that_join_one_at_a_time_end_up_even() {
    let mut pool = Pool::even(0, 9, 3);
    let mut planned = pool.plan();
    for _ in 0..63 {
        pool.add_producers(1);
        planned = pool.after(&planned);
    }
    assert_eq!(planned.lists.loads(&pool), [21; 9]);
    let (fewest, most) = span(&planned.lists.primaries(&pool));
    assert!(fewest >= 6 && most <= 8, "primaries from {fewest} to {most}");
    assert!(planned.lists.pileup() <= 2, "pile-up {}", planned.lists.pileup());
}

#[test]
fn weights_and_caps() {
    for (pool, loads, warnings) in [
        (Pool::even(130, 4, 3).weights(&[4, 4, 4, 1]), &[120, 120, 120, 30][..], &[][..]),
        (Pool::even(10, 3, 2).weights(&[1_000_000, 1, 1]), &[10, 5, 5], &["consumer_capped"]),
        (Pool::even(18, 7, 3).zones("aaabbbc"), &[6, 6, 6, 6, 6, 6, 18], &["zone_capped"; 2]),
        (
            Pool::even(12, 4, 2).weights(&[6, 3, 1, 1]).zones("aabc"),
            &[8, 4, 6, 6],
            &["zone_capped"],
        ),
        (Pool::even(14, 7, 3).zones("aaabbbc").with("spread", "none"), &[6; 7], &[]),
    ] {
        let planned = pool.plan();
        assert_eq!(planned.lists.loads(&pool), loads);
        assert_eq!(planned.warning_codes(), warnings);
    }
}

#[test]
fn a_higher_fanout_appends_to_each_list() {
    let first = Pool::even(12, 6, 2).zones("aabbcc").plan();
    let second = Pool::even(12, 6, 3).zones("aabbcc").after(&first);
    assert!(second.lists.staying(&first.lists).all(|(old, new)| new.starts_with(old)));
}

#[test]
fn the_rebalance_setting_decides_when_lists_move() {
    for (mode, moved_by_producers, moved_by_consumer) in
        [("on-consumer-change", false, true), ("always", true, true), ("never", false, false)]
    {
        let pool = Pool::even(70, 10, 3).with("rebalance", mode);
        let first = pool.plan();
        let mut thinned = pool.clone();
        thinned.producers.retain(|id| !first.lists.0[id].contains(&pool.consumers[0].id));
        assert_eq!(
            thinned.after(&first).lists.moves(&first.lists) > 0,
            moved_by_producers,
            "{mode}"
        );
        let mut grown = pool;
        grown.add_consumer(10);
        assert_eq!(grown.after(&first).lists.moves(&first.lists) > 0, moved_by_consumer, "{mode}");
    }
}

#[test]
fn valid_adopted_lists_stay_however_uneven() {
    let list = ["c000002", "c000000"];
    let adopt = json!({"p0000000": list, "p0000001": list.join(","), "p0000002": list.join(" ")});
    let planned = Pool::even(3, 4, 2).with("adopt", adopt).plan();
    assert!(planned.lists.0.values().all(|adopted| *adopted == list));
    assert_eq!(planned.warning_codes(), ["uneven"]);
}

#[test]
fn faulty_adopted_lists_are_mended_with_a_warning_each() {
    let adopt = json!({
        "p0000000": "c000001,gone",
        "p0000001": "c000002,c000002",
        "p0000002": "c000003,c000001,c000000",
        "stranger": "c000000,c000001",
    });
    let pool = Pool::even(3, 4, 2).with("adopt", adopt);
    let planned = pool.plan();
    let lists: Vec<_> = planned.lists.0.values().collect();
    assert_eq!(*lists[0], ["c000001", "c000000"]);
    assert_eq!(lists[1][0], "c000002");
    assert_eq!(*lists[2], ["c000003", "c000001"]);
    assert_eq!(
        planned.warning_codes(),
        ["outside_roster", "unknown_consumer", "repeated_consumer", "surplus_consumer", "changed"]
            .map(|code| format!("adopt_{code}"))
    );

    let again = pool.with("adopt", json!({"p0000000": "c000003,c000002"})).after(&planned);
    assert_eq!(again.lists, planned.lists, "a producer that the pool has keeps its list");
}

#[test]
fn drift_gets_a_warning_and_with_a_tolerance_the_cure() {
    let pool = Pool::even(70, 10, 3);
    let first = pool.plan();
    let mut thinned = pool.clone();
    thinned.producers.retain(|id| !first.lists.0[id].contains(&pool.consumers[0].id));
    let left = thinned.after(&first);
    assert_eq!(left.warning_codes(), ["uneven"]);
    assert!(left.warnings[0].detail.contains("/rebalance"));

    let tolerant = thinned.with("tolerance", "25%");
    let evened = tolerant.after(&first);
    assert_eq!((span(&evened.lists.loads(&tolerant)), evened.warnings), ((14, 15), vec![]));
    let mut barely = pool.with("tolerance", "25%");
    barely.producers.truncate(68);
    assert_eq!(barely.after(&first).lists.changed(&first.lists), 0);
}
