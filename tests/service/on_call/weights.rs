//! Where producers have weights, every figure counts them and says so.

use serde_json::{Value, json};

use super::Team;
use crate::TSDB;
use crate::support::{assert_in_order, names, pool};

const WEIGHTED: &str = r#"{consumers: {a: {}, b: {}, c: {}, d: {}, e: {}, big: {weight: 2}},
    producers: [{id: "p[01:30]"}, {id: "heavy[1:6]", weight: 10}]}"#;

/// Adds up the weight of the producers whose list is `wanted`.
fn weight_of(team: &Team, wanted: impl Fn(&[String]) -> bool) -> u64 {
    let table = team.read("/assignments");
    let lists = table["assignments"].as_object().unwrap().iter();
    let lists = lists.filter(|(_, list)| wanted(&names(&list["consumers"])));
    lists.map(|(id, _)| if id.starts_with("heavy") { 10 } else { 1 }).sum()
}

#[test]
fn the_heirs_take_over_all_that_a_consumer_leads() {
    let team = Team::new(WEIGHTED);
    let (page, said) = (team.page("/consumers/a"), team.allot("show tsdb a").ok());
    let failover = team.read("/consumers/a/failover");
    let mut handed_over = Vec::new();
    for (heir, lists) in failover["heirs"].as_object().unwrap() {
        let weight = weight_of(&team, |list| list[0] == "a" && list[1] == *heir);
        let before = weight_of(&team, |list| list[0] == *heir);
        let lists = if *lists == 1 { "1 list".into() } else { format!("{lists} lists") };
        assert_eq!(failover["weights"][heir], weight as f64);
        assert_in_order(
            &page,
            &[
                "Takes over, by weight",
                &format!(" {heir} {weight} from {lists} {before} {} ", before + weight),
            ],
        );
        assert_in_order(
            &said,
            &["if it dies   by weight, ", &format!("{weight} to {heir} ({lists})")],
        );
        handed_over.push(weight);
    }
    assert_eq!((handed_over.iter().sum::<u64>(), handed_over.iter().max()), (13, Some(&10)));
    assert_in_order(&page, &["Primaries / share, by weight 13 / 12.9", "and first in 4."]);
    assert!(said.contains("13 for a share of 12.857, by weight, in 4 lists"), "{said}");
    let page = team.page("");
    assert!(
        page.contains("Load adds up the weights") && !page.contains("counts the lists"),
        "{page}"
    );
}

#[test]
fn the_busiest_is_named_and_comes_first_in_the_sort_by_load() {
    let mut document = pool(3000, 0);
    let weight = |n| if n == 250 { 4 } else { 1 + n % 2 };
    document["consumers"] =
        Value::from_iter((1..=300).map(|n| (format!("db-{n}"), json!({"weight": weight(n)}))));
    let team = Team::new(document);
    let row = team.read("/consumers/db-250");
    let (load, primaries) = (&row["load"], &row["primaries"]);
    assert_in_order(
        &team.page(""),
        &[
            &format!("Busiest, in lists: db-250 carries {load} for"),
            &format!("db-250 leads {primaries} for"),
        ],
    );
    for sort in ["load", "primaries"] {
        let page = team.page(&format!("?sort={sort}"));
        assert_in_order(
            &page,
            &["Sort by", &format!("Primaries / share, in lists db-250 ×4 {load} / ")],
        );
        assert_eq!(team.status()["busiest"][format!("by_{sort}")]["consumer"], "db-250");
    }
    team.allot("status tsdb").exits(0).prints(&format!("load: db-250 has {load} for a share of"));
    assert!(!Team::new(pool(0, 5)).page("").contains("Busiest,"));
    assert_eq!(Team::new(pool(70, 11)).status().get("busiest"), None);
}

#[test]
fn of_two_that_are_equally_busy_the_one_that_sorts_first_is_named() {
    let mut document = pool(40, 0);
    let weight = |n| if [2, 10].contains(&n) { 2 } else { 1 };
    document["consumers"] =
        Value::from_iter((1..=10).map(|n| (format!("db-{n}"), json!({"weight": weight(n)}))));
    let team = Team::new(document);
    assert_eq!(team.read("/consumers/db-2")["load"], team.read("/consumers/db-10")["load"]);
    assert_in_order(
        &team.page("?sort=load"),
        &["Busiest, in lists: db-2 carries", "Sort by", "Primaries / share, in lists db-2 ×2"],
    );
}

#[test]
fn a_consumer_that_is_being_drained_shows_the_weight_that_it_still_has() {
    let team = Team::new(WEIGHTED);
    team.patch(TSDB, json!({"rollout": {"batch": 1, "interval": "1h"}})).ok();
    team.put(&format!("{TSDB}/consumers/a/drain"), "").ok();
    let (load, primaries) = (
        weight_of(&team, |list| list.contains(&"a".into())),
        weight_of(&team, |list| list[0] == "a"),
    );
    let row = team.read("/consumers/a");
    assert!(load > primaries && primaries > 0);
    assert_eq!(
        [&row["weighted_load"], &row["weighted_primaries"]],
        [load as f64, primaries as f64]
    );
    assert_in_order(
        &team.page("/consumers/a"),
        &[
            &format!("yet to take it out of {} lists", row["load"]),
            &format!("by weight {load} / 0 "),
            &format!("by weight {primaries} / 0 "),
        ],
    );
    team.allot("show tsdb a").exits(0).prints(&format!("{load} for a share of 0, by weight"));
}
