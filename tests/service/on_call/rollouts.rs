//! Every move of a rollout leads back to its write, and a rollout that stands still says why.

use serde_json::{Value, json};

use super::{Team, paced};
use crate::TSDB;
use crate::support::{Answer, Database, Server, assert_in_order, eventually, names, run};

on_both_databases!(a_step_names_each_write_that_it_carries_on);

/// Carol adds a consumer in version 2. Its first batch is returned, and has yet to confirm.
fn begin_growth(team: &Team) -> Vec<String> {
    team.confirm_all();
    let written =
        team.patch(&format!("{TSDB}?reason=capacity"), json!({"consumers": {"db-11": {}}}));
    names(&written.json()["changes"]["producers_changed"])
}

fn generations(team: &Team, query: &str) -> Vec<Value> {
    team.read(&format!("/generations?{query}"))["generations"].as_array().unwrap().clone()
}

fn writes_behind(generation: &Value) -> Vec<u64> {
    let others = generation["also_of"].as_array().into_iter().flatten();
    [&generation["rollout_of"]]
        .into_iter()
        .chain(others)
        .filter_map(|cause| cause["version"].as_u64())
        .collect()
}

/// Returns each change of a list after version 2: its producer, its generation, and whether it
/// `gained` one consumer and `lost` another.
fn later_changes(team: &Team, gained: &str, lost: &str) -> Vec<(String, Value, bool, bool)> {
    let mut changes = Vec::new();
    for producer in (1..=70).map(|n| format!("web-{n}")) {
        for generation in generations(team, &format!("producer={producer}"))
            .into_iter()
            .filter(|it| it["version"].as_u64() > Some(2))
        {
            let has = |side: &str, id: &str| {
                names(&generation["list"][side]["consumers"]).contains(&id.into())
            };
            let (gains, loses) = (
                has("after", gained) && !has("before", gained),
                has("before", lost) && !has("after", lost),
            );
            changes.push((producer.clone(), generation, gains, loses));
        }
    }
    changes
}

fn a_step_names_each_write_that_it_carries_on(database: Database) {
    let team = Team::on(database, paced("0s"));
    begin_growth(&team);
    team.alice
        .patch(
            &format!("{TSDB}?reason=slow+disk"),
            json!({"consumers": {"db-3": {"weight": 0.75}}}),
        )
        .ok();
    let both = ["version 2, a patch by carol: capacity", "version 3, a patch by alice: slow disk"];
    assert_in_order(&team.page(""), &[&["5 of "], &both[..]].concat());
    assert_in_order(&team.allot("status tsdb").ok(), &both);
    team.roll_out();

    let changes = later_changes(&team, "db-11", "db-3");
    for (producer, generation, gains, loses) in &changes {
        let wanted = Vec::from_iter([gains.then_some(2), loses.then_some(3)].into_iter().flatten());
        assert!(
            wanted.is_empty() || writes_behind(generation) == wanted,
            "{producer}: {generation}"
        );
        let step = team.read(&format!("/generations/{}", generation["version"]));
        assert!(
            writes_behind(generation).iter().all(|write| writes_behind(&step).contains(write)),
            "{step}"
        );
    }
    let (carols_alone, ..) = changes.iter().find(|(.., gains, loses)| *gains && !loses).unwrap();
    for said in [
        team.page(&format!("/producers/{carols_alone}")),
        team.allot(&format!("show tsdb {carols_alone}")).ok(),
    ] {
        assert!(said.contains(both[0]) && !said.contains("alice"), "{said}");
    }
    assert_in_order(&team.page("/history"), &[&[" steps: "], &both[..]].concat());
    assert_in_order(&team.allot("history tsdb").ok(), &[&[" steps "], &both[..]].concat());
}

#[test]
fn a_new_address_takes_no_credit_and_a_write_shows_its_whole_change() {
    let team = Team::new(paced("0s"));
    begin_growth(&team);
    let mut pages = (1..=70).map(|n| team.page(&format!("/producers/web-{n}")));
    let waiting = pages.find(|page| page.contains("The rollout will change it")).unwrap();
    assert_in_order(&waiting, &["db-11", "For version 2, a patch by carol: capacity"]);
    let so_far = "19 lists and 19 moves in all: 5 lists done, 14 to go";
    assert_in_order(&team.page("/history/2"), &["Moves 19 in all, 5 in this version", so_far]);
    team.allot("history tsdb").exits(0).prints(so_far);
    team.alice
        .patch(
            &format!("{TSDB}?reason=renumbering"),
            json!({"consumers": {"db-3": {"address": "new:1"}}}),
        )
        .ok();
    team.roll_out();

    let later = generations(&team, "rollout_of=2");
    let (write, steps) = later.split_last().unwrap();
    assert!(steps.iter().all(|step| writes_behind(step) == [2]), "{steps:?}");
    assert!(generations(&team, "action=step").iter().all(|step| steps.contains(step)));
    assert_eq!(later.iter().map(|it| it["changes"]["moves"].as_u64().unwrap()).sum::<u64>(), 19);
    assert_eq!(
        write["progress"],
        json!({"lists": 19, "moves": 19, "steps": steps.len(), "lists_to_go": 0, "moves_to_go": 0})
    );
    assert_eq!(
        team.read("/generations/2").get("progress"),
        None,
        "a version's answer never changes"
    );
    assert_in_order(
        &team.page("/history/2"),
        &[
            "19 moves in all, ended after",
            "step: ",
            "for version 2",
            "patch: 1 consumer added (db-11)",
        ],
    );
    assert!(!team.page("/history/3").contains("Its rollout"));
    assert_eq!(team.allot("history tsdb --rollout-of 2").ok().lines().count(), 1 + later.len());

    let middle = team.get("/pools/tsdb?version=2").ok();
    assert_in_order(&middle.words(), &["middle of a rollout", "it has 14 lists to go"]);
    assert!(!middle.text().contains(r#"class="verdict healthy"#));
    assert!(team.get("/pools/tsdb?version=1").text().contains(r#"class="verdict healthy"#));
}

#[test]
fn a_halt_quotes_its_blocker_and_gives_a_command_that_ends_it() {
    let team = Team::new(paced("0s"));
    let batch = begin_growth(&team);
    assert!(!batch.contains(&"web-1".into()));
    team.check_in("web-1", json!({"version": 1, "error": "an older trouble"}));
    let [slow, .., blocker] = &batch[..] else { panic!("{batch:?}") };
    team.check_in(blocker, json!({"version": 2, "error": "no route to db-11"}));

    let status = team.status();
    assert_eq!(status["rollout"]["failed"], json!({blocker: "no route to db-11"}));
    assert!(!status["problems"].to_string().contains("older trouble"), "{status}");
    let cure = [
        "allot rollout tsdb resume",
        "skips them",
        "roll back version 2, a patch by carol",
        "allot rollback tsdb 1",
    ];
    let page = team.get("/pools/tsdb").ok();
    let why = format!("{blocker} Failed: no route to db-11");
    assert_in_order(
        &page.words(),
        &[&cure[..], &["For version 2", &why, "have not failed", slow]].concat(),
    );
    for link in [format!("../pools/tsdb/producers/{blocker}"), "../pools/tsdb/history/2".into()] {
        assert!(page.links().contains(&link), "{link}");
    }
    let said = team
        .allot("status tsdb")
        .exits(3)
        .prints(&format!("  failed: {blocker}\n  waiting for: {slow}, "));
    cure.iter().fold(said, |said, piece| said.prints(piece));

    team.allot("rollback tsdb 1").ok();
    assert_eq!(team.status()["rollout"], Value::Null);
    assert_in_order(&team.page("/history/2"), &["5 moves in all, aborted by version 3"]);
}

#[test]
fn a_halted_drain_is_undone_by_an_undrain_since_a_rollback_would_leave_it() {
    let team = Team::new(paced("0s"));
    team.confirm_all();
    let before = team.read("/assignments");
    let written = team.put(&format!("{TSDB}/consumers/db-4/drain"), "").json();
    team.check_in(
        &names(&written["changes"]["producers_changed"])[0],
        json!({"version": 2, "error": "no"}),
    );
    team.allot("status tsdb").exits(3).prints("with `allot undrain tsdb db-4`, and then resume");
    team.alice.delete(&format!("{TSDB}/consumers/db-4/drain")).ok();
    assert!(!cure(&team).contains("undrain"), "it has been done");
    team.allot("rollout tsdb resume").ok();
    team.roll_out();
    assert_eq!(team.read("/assignments"), before);
    team.allot("history tsdb").exits(0).prints("for version 3, an undrain by alice");
    assert!(generations(&team, "action=step").iter().all(|step| writes_behind(step) == [3]));
}

fn cure(team: &Team) -> String {
    team.status()["problems"][0]["cure"].as_str().unwrap().to_owned()
}

/// Halts the rollout that a write has begun, and returns the last command of its cure.
fn halt(team: &Team, written: Answer) -> String {
    let version = written.version();
    let blocker = names(&written.json()["changes"]["producers_changed"]).remove(0);
    team.check_in(&blocker, json!({"version": version, "error": "no"}));
    cure(team).rsplit("`allot ").next().unwrap().split('`').next().unwrap().to_owned()
}

#[test]
fn the_command_in_a_cure_takes_back_the_write_that_is_to_blame() {
    let ready = || {
        let team = Team::new(paced("1h"));
        team.confirm_all();
        team
    };
    let team = ready();
    let most = Value::from_iter((11..=21).map(|n| (format!("db-{n}"), json!({}))));
    let command = halt(&team, team.patch(TSDB, json!({"consumers": most})));
    assert_eq!(command, "rollback tsdb 1 --allow mass_removal");
    team.allot(&command).ok();

    let team = ready();
    let figures = (1..=70).map(|n| (format!("web-{n}"), json!(if n <= 10 { 40 } else { 1 })));
    let command = halt(&team, team.put(&format!("{TSDB}/traffic"), Value::from_iter(figures)));
    team.allot(&command).ok();
    assert_eq!(team.read("/producers/web-1").get("measured_weight"), None);

    let team = ready();
    let confirmed = begin_growth(&team).remove(0);
    team.check_in(&confirmed, json!({"version": 2}));
    team.alice.patch(TSDB, json!({"consumers": {"db-11": {"address": "typo:1"}}})).ok();
    team.check_in(&confirmed, json!({"version": 3, "error": "cannot resolve typo"}));
    assert!(
        cure(&team).ends_with("version 3, a patch by alice, with `allot rollback tsdb 2`"),
        "{}",
        cure(&team)
    );
}

#[test]
fn a_rollback_says_what_else_it_does_and_a_drain_that_it_carries_out_keeps_the_credit() {
    let team = Team::new(paced("1h"));
    let blocker = begin_growth(&team).remove(0);
    team.check_in(&blocker, json!({"version": 2, "error": "no"}));
    team.alice.put(&format!("{TSDB}/consumers/db-5/drain?reason=disks"), "").ok();
    team.alice.patch(TSDB, json!({"lease": "1h"})).ok();
    assert_in_order(
        &cure(&team),
        &["rollback tsdb 1", "also undoes version 4", "drained `db-5` out of the lists at once"],
    );
    let holder = names(&team.read("/consumers/db-5")["producers"]).remove(0);
    team.allot("rollback tsdb 1").ok();
    assert_eq!(generations(&team, "action=drain")[0]["progress"].get("aborted_by"), None);
    assert_eq!(generations(&team, "rollout_of=2").pop().unwrap()["progress"]["aborted_by"], 5);
    team.allot(&format!("show tsdb {holder}"))
        .exits(0)
        .prints("also carries on version 3, a drain by alice: disks");
}

#[test]
fn a_write_is_charged_with_no_other_writes_moves() {
    let progress =
        |team: &Team| generations(team, "rollout_of=2").pop().unwrap()["progress"].take();
    let team = Team::new(paced("1h"));
    team.put(&format!("{TSDB}/consumers/db-1/drain"), "").ok();
    team.post(&format!("{TSDB}/rollout/pause"), "").ok();
    let before = progress(&team);
    assert!(!team.allot("drain tsdb db-1 --urgent").ok().contains("will follow"));
    assert_eq!(progress(&team), before);
    team.allot("history tsdb").exits(0).prints("urgent drain");

    let team = Team::new(paced("1h"));
    team.patch(TSDB, json!({"consumers": {"db-11": {}, "db-1": {"address": "new:1"}}})).ok();
    let rollout = team.status()["rollout"].take();
    assert_eq!(
        [&progress(&team)["lists"], &progress(&team)["lists_to_go"]],
        [&rollout["changed"], &rollout["remaining"]]
    );
    team.alice.patch(&format!("{TSDB}?rollout=now"), json!({"consumers": {"db-12": {}}})).ok();
    assert!(progress(&team)["moves"].as_u64() <= Some(19), "{}", progress(&team));
}

#[test]
fn a_paused_rollout_shows_in_the_index_and_its_writes_outlast_a_restore() {
    let database = Database::sqlite();
    let server = Server::on(&database);
    let mut document = paced("1h");
    document["consumers"] = Value::from_iter(
        (1..=12).map(|n| (format!("db-{n}"), json!({"zone": n % 4, "weight": 1 + n % 2}))),
    );
    server.put(TSDB, document).ok();
    server.put(&format!("{TSDB}/zones/1/drain?reason=power+work"), "").ok();
    server.put(&format!("{TSDB}/producers/guest"), "weight: 3").ok();
    server.post(&format!("{TSDB}/rollout/pause"), "").ok();
    drop(server);
    run(&mut database.command("restored")).ok();

    let server = Server::on(&database);
    eventually("it is restored", || server.status()["restored"].is_object());
    assert_in_order(&server.get("/").words(), &["tsdb healthy rollout paused 3 drained"]);
    run(&mut server.command(&["pools"])).exits(0).prints("healthy (rollout paused, 3 drained");
    assert_eq!(server.get("/v1/pools").json()["pools"]["tsdb"]["rollout"], "paused");
    let page = server.get("/pools/tsdb").words();
    assert_in_order(
        &page,
        &[
            "its rollout is paused",
            "For version 2, a drain by anonymous: power work",
            "db-1, db-5, db-9 – drained by",
        ],
    );

    let finish =
        server.post(&format!("{TSDB}/rollout/finish?reason=in+a+hurry"), "").ok().version();
    assert_eq!(writes_behind(&server.get(&format!("{TSDB}/generations/{finish}")).json()), [2]);
    run(&mut server.command(&["history", "tsdb"]))
        .exits(0)
        .prints("in a hurry; for version 2, a drain");
    assert!(!server.get("/pools/tsdb").words().contains("not known yet"));
}
