//! The history's lines and its filter.

use serde_json::json;

use super::Team;
use crate::TSDB;
use crate::support::{Database, Server, assert_in_order, pool, retimed, run};

#[test]
fn a_line_is_in_plain_words_and_names_its_members_if_they_are_few() {
    let team = Team::new(pool(6, 3));
    team.patch(TSDB, json!({"consumers": {"db-4": {}, "db-5": {}, "db-1": null}})).ok();
    team.put(&format!("{TSDB}/producers/guest-1"), "").ok();
    team.put(&format!("{TSDB}/producers/guest-2"), "").ok();
    team.delete(&format!("{TSDB}/producers/guest-1")).ok();
    team.patch(
        TSDB,
        json!({"rollout": {"batch": 5, "interval": "1m"}, "consumers": {"db-2": {"labels": {"rack": "r3"}}}}),
    )
    .ok();
    for said in [team.page("/history"), team.allot("history tsdb").ok()] {
        assert_in_order(
            &said,
            &[
                "batch=5 interval=1m",
                "rack=r3",
                "2 enrolments, 1 unenrolment",
                "2 producers added (guest-1, guest-2), 1 producer removed (guest-1)",
                "2 consumers added (db-4, db-5), 1 consumer removed (db-1)",
                "6 producers added, 0 moves",
            ],
        );
        assert!(!said.contains('{'), "{said}");
    }
    assert_in_order(&team.page("/history/6"), &["rollout (unset) batch=5 interval=1m"]);
}

#[test]
fn a_hashed_producer_is_said_to_be_untracked() {
    let team = Team::new("{strategy: hash, consumers: a b c d}");
    for said in [
        team.page("/producers/web-1"),
        team.page("/history?producer=web-1"),
        team.allot("show tsdb web-1").ok(),
    ] {
        assert!(
            said.contains("changes are not tracked") && !said.contains("No generation"),
            "{said}"
        );
    }
}

#[test]
fn the_filter_takes_what_people_type_and_includes_all_of_its_last_second() {
    let source = Database::sqlite();
    let server = Server::on(&source);
    (3..7).for_each(|consumers| drop(server.put(TSDB, pool(3, consumers)).ok()));
    let times = [
        "2020-05-28T09:00:00.000Z",
        "2020-05-29T16:55:32.750Z",
        "2020-05-29T16:55:33.000Z",
        "2020-05-30T00:00:00.000Z",
    ];
    let database = Database::sqlite();
    database.import(&retimed(&source.export(), &times.map(String::from))).ok();
    let server = Server::on(&database);

    for (name, typed, consumers_added) in [
        ("until", "2020-05-29 16:55:32 UTC", &["db-4"][..]),
        ("until", "2020-05-29T18:55:32+02:00", &["db-4"]),
        ("until", "2020-05-29T16:55:32.000Z", &[]),
        ("until", "2020-05-29", &["db-5", "db-4"]),
        ("since", "2020-05-29 16:55:33 UTC", &["db-6", "db-5"]),
        ("since", "2020-05-30", &["db-6"]),
        ("since", "2h ago", &[]),
    ] {
        let query =
            form_urlencoded::Serializer::new(String::new()).append_pair(name, typed).finish();
        let mut command = server.command(&["history", "tsdb", &format!("--{name}"), typed]);
        for said in [
            server.get(&format!("/pools/tsdb/history?{query}")).ok().words(),
            run(command.env("TZ", "UTC")).ok(),
        ] {
            let named = said.split("1 consumer added (").skip(1).map(|rest| &rest[..4]);
            assert_eq!(Vec::from_iter(named), consumers_added, "{name} {typed}");
        }
    }
    let newest = |until: &str| {
        server.get(&format!("{TSDB}/generations?until={until}")).json()["generations"][0]["version"]
            .take()
    };
    assert_eq!([newest("2020-05-29T16:55:32Z"), newest("2020-05-29T16:55:32.749Z")], [2, 1]);

    for (query, kept, errors) in [
        (
            "producer=web-1&since=noon&consumer=a+b",
            r#"value="noon""#,
            &["Consumer", "holds ' '", "Since", "Expected a time as in", "Until"][..],
        ),
        ("since=2h+ago&until=3h+ago", r#"value="2h ago""#, &["Until", "earlier than"]),
    ] {
        let refusal = server.get(&format!("/pools/tsdb/history?{query}"));
        assert!(refusal.status == 400 && refusal.text().contains(kept), "{}", refusal.text());
        assert_in_order(&refusal.words(), errors);
    }
}

#[test]
fn every_page_of_a_pool_links_to_its_producers() {
    let team = Team::new(pool(6, 3));
    for path in ["", "?version=1", "/consumers/db-1", "/producers/web-1", "/history", "/history/1"]
    {
        let links = team.get(&format!("/pools/tsdb{path}")).ok().links();
        assert!(
            links.iter().any(|link| link.split('?').next().unwrap().ends_with("tsdb/producers")),
            "{path}"
        );
    }
    team.put(&format!("{TSDB}/producers/guest"), "").ok();
    assert_in_order(&team.page("/producers"), &["7 producers", "guest", "unknown"]);
    assert_in_order(&team.page("/producers?version=1"), &["old version 1", "6 producers"]);
}
