//! Which consumers are out, who took them out, and who still uses them.

use serde_json::{Value, json};

use super::Team;
use crate::TSDB;
use crate::support::{Database, assert_in_order, eventually, names, pool};

on_both_databases!(whoever_is_out_is_shown_with_who_when_and_why);

fn whoever_is_out_is_shown_with_who_when_and_why(database: Database) {
    let team = Team::on(database, pool(70, 10));
    team.alice.put(&format!("{TSDB}/drain?consumers=db-1,db-2&reason=new%0Adisks"), "").ok();
    team.patch(TSDB, json!({"consumers": {"db-3": {"leaving": true}, "db-2": null}})).ok();
    team.patch(TSDB, json!({"consumers": {"db-4": {"weight": 0}, "db-2": {}}})).ok();

    let out = team.read("/out")["out"].take();
    assert_eq!(out, team.status()["out"]);
    let by = json!({"version": 2, "actor": "alice", "action": "drain", "reason": "new\ndisks"});
    let since = team.read("/generations/2")["created_at"].take();
    assert_eq!(
        out[2],
        json!({"consumers": ["db-1", "db-2"], "state": "drained", "since": since, "by": by})
    );
    let lines = [
        "db-4",
        "set to weight 0 by carol at 20",
        "in version 4",
        "db-3",
        "marked as leaving by carol at 20",
        "in version 3",
        "db-1, db-2",
        "drained by alice at 20",
        "in version 2: new disks",
    ];
    assert_in_order(&team.page(""), &[&lines[..], &["Busiest"]].concat());
    for command in ["status tsdb", "pools", "show tsdb"] {
        assert_in_order(&team.allot(command).ok(), &lines);
    }
    for said in
        [team.page("/consumers/db-2"), team.allot("show tsdb db-2").ok(), team.page("?version=2")]
    {
        assert_in_order(&said, &lines[7..]);
    }
    assert_eq!(team.put(TSDB, team.allot("show tsdb").ok()).json()["changed"], false);

    team.delete(&format!("{TSDB}/drain?consumers=db-1,db-2")).ok();
    assert!(!team.allot("show tsdb").ok().contains("alice"));
    assert!(team.allot("show tsdb --version 2").ok().starts_with("# db-1, db-2: drained by alice"));
}

#[test]
fn a_consumers_page_lists_every_holder_and_goes_by_what_they_run() {
    let team = Team::new(pool(50, 5));
    team.confirm_all();
    let heirs = team.read("/consumers/db-1/failover")["heirs"].take();
    team.patch(TSDB, json!({"consumers": {"db-1": {"weight": 0.4}}})).ok();
    let holders = names(&team.read("/consumers/db-1/holders")["holders"]);
    assert!(holders.len() == 30 && team.read("/consumers/db-1")["load"].as_u64() < Some(20));
    let page = team.get("/pools/tsdb/consumers/db-1").ok();
    assert_in_order(
        &page.words(),
        &["30 producers may be using it", "db-1 --wait", "Holders 30", "still runs an older list"],
    );
    assert_eq!(page.links().iter().filter(|link| link.contains("/producers/")).count(), 30);

    team.put(&format!("{TSDB}/drain?consumers=db-1,db-2"), "").ok();
    assert_eq!(team.read("/consumers/db-1/failover"), json!({"heirs": {}}));
    assert_eq!(
        team.read("/consumers/db-1/failover?running=true"),
        json!({"heirs": heirs, "out": {"db-2": "drained"}})
    );
    let taken = heirs["db-2"].as_u64().unwrap();
    assert_in_order(
        &team.page("/consumers/db-1"),
        &["If it dies", &format!("db-2 drained {taken} 10 {}", 10 + taken), "with it as primary"],
    );
    team.allot("show tsdb db-1").exits(0).prints(&format!("{taken} to db-2 (itself drained)"));
    team.get(&format!("{TSDB}/consumers/db-1/failover?running=true&version=1"))
        .problem(400, "invalid_parameter");

    team.patch(TSDB, json!({"consumers": {"db-1": null}})).ok();
    assert_in_order(&team.page("/consumers/db-1"), &["not safe", "If it dies", "db-2 drained"]);
    team.allot("status tsdb").exits(0).prints("db-1: still in use, though removed by carol");
    team.confirm_all();
    assert_in_order(&team.page("/consumers/db-1"), &["It is safe", "No list is known to start"]);
    assert!(!team.page("").contains("still in use"));
}

#[test]
fn advice_says_why_it_is_not_safe_and_names_no_command_that_would_fail() {
    let team = Team::new(pool(9, 4));
    let told = |id: &str| {
        [team.page(&format!("/consumers/{id}")), team.allot(&format!("show tsdb {id}")).ok()]
    };
    assert!(
        told("db-1")
            .iter()
            .all(|said| said.contains("allot drain tsdb db-1") && !said.contains("--wait"))
    );
    team.allot("drain tsdb db-1").ok();
    for said in told("db-1") {
        assert_in_order(&said, &["o check-in confirms a list for", "--check-in"]);
    }
    for said in told("db-2") {
        assert!(
            said.contains("cannot be drained: fanout is 3") && !said.contains("allot drain"),
            "{said}"
        );
    }
    team.allot("drain tsdb db-2").exits(1).says("fanout is 3");
}

#[test]
fn a_search_finds_removed_members_and_what_a_name_with_or_without_its_domain_means() {
    let team = Team::new(
        "{consumers: [a, b, c, {id: old, address: '192.0.2.9:1'}], producers: 'web1.example.org web10.example.org web11 web-19 web-190 gone'}",
    );
    team.patch(TSDB, json!({"consumers": {"old": null}, "producers": {"gone": null}})).ok();
    let found = |typed: &str| {
        let links = team.get(&format!("/pools/tsdb?producer={typed}")).ok().links();
        Vec::from_iter(
            links.iter().filter_map(|link| Some(link.split_once("/producers/")?.1.to_owned())),
        )
    };
    for (typed, meant) in [
        ("web1.", &["web1.example.org"][..]),
        ("web1", &["web1.example.org", "web10.example.org", "web11"]),
        ("web11.", &["web11"]),
        ("WEB-19.example.com", &["web-19"]),
        ("web-19.example.com.", &["web-19"]),
        ("gone", &["gone"]),
    ] {
        assert_eq!(found(typed), meant, "{typed}");
    }
    for typed in ["old", "192.0.2.9"] {
        assert_in_order(&team.page(&format!("?producer={typed}")), &["Removed consumers 1", "old"]);
    }
    assert_in_order(
        &team.page("/producers/gone"),
        &["not in the roster", "1 producer removed (gone)"],
    );
}

#[test]
fn the_cure_for_overdue_hosts_works_as_it_is_shown() {
    let mut document = pool(1, 3);
    document["lease"] = "5s".into();
    let team = Team::new(document);
    (0..8).for_each(|n| drop(team.put(&format!("{TSDB}/producers/guest-{n}"), "").ok()));
    eventually("all are overdue", || team.status()["overdue"] == 8);
    let cure = "expire tsdb --allow mass_removal";
    assert_in_order(&team.page(""), &["8 enrolled producers", cure, "Busiest"]);
    team.allot("status tsdb").exits(0).prints(cure);
    team.allot("pools").exits(0).prints("healthy (8 overdue)");
    team.allot("expire tsdb --dry-run").exits(0).prints("guest-7");
    team.allot("expire tsdb").exits(1).says("mass_removal");
    team.allot(&format!("{cure} --reason scale-down")).exits(0).prints("8 producers removed");
    team.alice.put(&format!("{TSDB}/producers/guest-8"), "").ok();
    team.put(&format!("{TSDB}/producers/guest-9"), "").ok();
    assert_in_order(
        &team.allot("history tsdb").ok(),
        &["carol, alice  2 enrolments", "expire", "scale-down", "8 enrolments"],
    );
    assert_eq!(team.status().get("overdue_cure"), None::<&Value>);
}
