//! `balanced` gives the same lists on every machine, and no change to them goes unnoticed.
//!
//! After a deliberate change, raise `PLANNER` and run with `ALLOT_TEST_BLESS=1`.

use std::fmt::Write;

use crate::pool::{Lists, Planned, Pool};

type Change = (&'static str, fn(&mut Pool));

fn assert_golden(name: &str, mut pool: Pool, changes: &[Change]) {
    let mut story = String::new();
    let mut tell = |title: &str, before: &Lists, after: &Planned| {
        writeln!(story, "# {title}: {} moves", after.lists.moves(before)).unwrap();
        for (producer, list) in
            after.lists.0.iter().filter(|(id, list)| before.0.get(*id) != Some(list))
        {
            let was = before
                .0
                .get(producer)
                .map(|old| format!("{} -> ", old.join(",")))
                .unwrap_or_default();
            writeln!(story, "{producer} {was}{}", list.join(",")).unwrap();
        }
    };
    let mut planned = pool.plan();
    tell("first plan", &Lists::default(), &planned);
    for (title, change) in changes {
        change(&mut pool);
        let next = pool.after(&planned);
        tell(title, &planned.lists, &next);
        planned = next;
    }
    let path = format!("{}/tests/planner/golden/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    if std::env::var_os("ALLOT_TEST_BLESS").is_some() {
        std::fs::write(&path, &story).unwrap();
    }
    assert_eq!(story, std::fs::read_to_string(path).unwrap());
}

#[test]
fn equal_consumers() {
    let changes: [Change; 3] = [
        ("a consumer joins", |pool| pool.add_consumer(5)),
        ("a consumer leaves", |pool| drop(pool.consumers.remove(1))),
        ("three producers join", |pool| pool.add_producers(3)),
    ];
    assert_golden("equal", Pool::even(23, 5, 3), &changes);
}

#[test]
fn uneven_zones_and_weights() {
    let changes: [Change; 3] = [
        ("a consumer is drained", |pool| pool.consumers[2].thousandths = 0),
        ("a zone is lost", |pool| pool.consumers.retain(|c| c.zone.as_deref() != Some("d"))),
        ("the fanout drops", |pool| pool.fanout = 2),
    ];
    assert_golden(
        "uneven",
        Pool::even(24, 9, 3).weights(&[1, 2, 1, 3]).zones("aaabbccdd"),
        &changes,
    );
}

#[test]
fn producers_with_zones_and_then_weights() {
    let changes: [Change; 3] = [
        ("a consumer leaves", |pool| drop(pool.consumers.remove(0))),
        ("producers get weights", |pool| *pool = pool.clone().sends(&[1, 1, 4, 1, 2])),
        ("a consumer grows", |pool| pool.consumers[3].thousandths = 3000),
    ];
    assert_golden("fleet", Pool::even(24, 9, 3).zones("abc").homes("aabac"), &changes);
}
