//! The commands that look at a live pool and act on it.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::{Background, EXAMPLE, Ran, Server, eventually, names, pool, run};
use crate::{TABLE, TSDB};

fn allot(server: &Server, arguments: &str) -> Ran {
    run(&mut server.command(&Vec::from_iter(arguments.split(' '))))
}

fn apply(server: &Server, document: impl ToString, more: &str) -> Ran {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, document.to_string()).unwrap();
    allot(server, &format!("apply tsdb {} {more}", file.path().display()))
}

#[test]
fn show_prints_a_document_that_apply_takes_back() {
    let server = Server::new(&[]);
    let odd = [
        "010",
        "1e3",
        "true",
        "null",
        "no",
        "0x1f",
        "1:30",
        "[::1]:80",
        "web[01:03]",
        "é",
        "a:",
        "1_0",
    ];
    let zones = ["a: b", "# x", "~", "007", "'", "\"", "\\n", "* &", "- x", "1.0", "{a}", "<<"];
    let members =
        odd.iter().zip(zones).map(|(&id, zone)| (id, json!({"zone": zone, "weight": 0.5})));
    let mut document =
        json!({"consumers": Value::from_iter(members), "rollout": {"batch": "5%"}, "lease": "90s"});
    document["producers"] = document["consumers"].clone();
    document["consumers"]["é"]["address"] = "http://x/?a=1&b".into();
    document["producers"]["plain"] = json!({});
    server.put(TSDB, &document).ok();
    let yaml = allot(&server, "show tsdb").ok();
    assert!(yaml.starts_with("fanout: 3\n"), "{yaml}");
    assert!(apply(&server, &yaml, "--detailed-exitcode").ok().starts_with("No changes"), "{yaml}");
    server.patch(TSDB, json!({"fanout": 2})).ok();
    assert_eq!(allot(&server, "show tsdb --version 1").ok(), yaml);
    assert_eq!(allot(&server, "show tsdb --json").ok(), server.get(TSDB).text());
    allot(&server, "show tsdb --at 2001-01-01").exits(1).says("had no version yet");
    allot(&server, "show tsdb --at noon").exits(2).says("as in 14:00, 2h ago");
}

#[test]
fn show_tells_of_a_producer_and_of_a_consumer() {
    let server = Server::example();
    server.check_in("web-19", json!({"version": 1}));
    server.patch(&format!("{TSDB}?reason=old+disks"), json!({"consumers": {"tsdb-09": null}})).ok();
    let producer = allot(&server, "show tsdb web-19").ok();
    for line in [
        "behind; it checked in for version 1",
        "patch by anonymous",
        "tsdb-09,tsdb-01,tsdb-06 -> ",
        "old disks",
    ] {
        assert!(producer.contains(line), "{producer}");
    }
    assert!(allot(&server, "status tsdb").ok().contains("behind: web-19\n"));
    let removed = allot(&server, "show tsdb tsdb-09").ok();
    assert!(removed.contains("21 producers: ") && removed.ends_with("not safe\n"), "{removed}");
    let json: Value =
        serde_json::from_str(&allot(&server, "show tsdb tsdb-09 --version 1 --json").ok()).unwrap();
    let heirs = json["consumer"]["heirs"].as_object().unwrap();
    assert_eq!(heirs.values().map(|count| count.as_u64().unwrap()).sum::<u64>(), 7);
    assert_eq!([&json["consumer"]["load"], &json["producer"]], [&json!(21), &Value::Null]);
    allot(&server, "show tsdb WEB-19").exits(1).says("did you mean `web-19`?");

    server.patch(TSDB, json!({"unlisted": "hash"})).ok();
    assert!(
        allot(&server, "show tsdb stranger")
            .ok()
            .contains("not in the roster, so its list is hashed")
    );
    assert!(allot(&server, "show tsdb tsdb-01").ok().starts_with("consumer tsdb-01\n"));
}

#[test]
fn drain_waits_until_it_is_safe_and_names_the_holders_when_the_time_is_up() {
    let server = Server::example();
    let table = server.get(TABLE).body;
    let holder =
        names(&server.get(&format!("{TSDB}/consumers/tsdb-02")).json()["producers"]).remove(0);
    let others =
        names(&server.get(TABLE).json()["assignments"]).into_iter().filter(|id| *id != holder);
    allot(&server, "drain tsdb tsdb-01 tsdb-99").exits(1).says("no consumer `tsdb-99`");
    allot(&server, "drain tsdb tsdb-01 tsdb-02 --wait --timeout 0.1").exits(1).says("web-01");
    assert_eq!(server.get(TSDB).version(), 2);
    others.for_each(|id| server.check_in(&id, json!({"version": 2})));
    allot(&server, "drain tsdb tsdb-01 tsdb-02 --wait --timeout 0.1")
        .exits(1)
        .says(&format!("still held by 1 producer: {holder}."));

    let log = NamedTempFile::new().unwrap();
    let mut command = server.command(&["drain", "tsdb", "tsdb-01,tsdb-02", "--wait"]);
    let mut waiting = Background::start(
        command.stdout(log.reopen().unwrap()).stderr(log.as_file().try_clone().unwrap()),
    );
    eventually("it waits", || {
        std::fs::read_to_string(&log).unwrap().contains("held by 1 producer")
    });
    assert!(!waiting.has_ended());
    server.check_in(&holder, json!({"version": 2}));
    assert!(waiting.0.wait().unwrap().success());
    allot(&server, "undrain tsdb tsdb-01 tsdb-02").ok();
    assert_eq!(server.get(TABLE).body, table);
}

#[test]
fn a_zone_is_drained_and_a_pool_that_answers_strangers_is_never_safe() {
    let server = Server::new(&[]);
    server.put(TSDB, "{fanout: 1, consumers: {a: {zone: x/1}, b: {zone: y}, c: {zone: y}}}").ok();
    allot(&server, "drain tsdb --zone x/1 --wait").exits(0).says("safe to switch off `a`");
    assert!(
        allot(&server, "undrain tsdb --zone x/1")
            .ok()
            .contains("~ consumer a  drained  true    false")
    );
    server.patch(TSDB, json!({"unlisted": "hash"})).ok();
    allot(&server, "drain tsdb a --wait").exits(1).says("outside its roster");
    allot(&server, "drain tsdb").exits(2);
}

#[test]
fn apply_follows_its_rollout_and_rollout_steers_it() {
    let server = Server::new(&[]);
    let paced = |consumers, interval| {
        let mut document = pool(70, consumers);
        document["rollout"] = json!({"batch": 5, "interval": interval});
        document
    };
    apply(&server, paced(10, "200ms"), "--wait").ok();
    apply(&server, paced(11, "200ms"), "--wait").exits(0).says("14 lists to go, running");
    assert_eq!(server.status()["rollout"], Value::Null);
    apply(&server, paced(12, "1h"), "--wait --timeout 0.1").exits(1).says("the time is up");
    for (control, state) in [("pause", "paused"), ("resume", "running")] {
        allot(&server, &format!("rollout tsdb {control}")).ok();
        assert!(allot(&server, "status tsdb").ok().contains(&format!("The rollout is {state}")));
    }
    let changed = names(
        &server.get(&format!("{TSDB}/generations?action=put")).json()["generations"][0]["changes"]
            ["producers_changed"],
    );
    server.check_in(&changed[0], json!({"version": server.get(TSDB).version(), "error": "no"}));
    apply(&server, paced(12, "1h"), "--wait").exits(1).says("halted");
    let finished: Value =
        serde_json::from_str(&allot(&server, "rollout tsdb finish --json").ok()).unwrap();
    assert_eq!(finished["remaining"], 0);
}

#[test]
fn a_detailed_exit_code_tells_no_change_a_change_and_a_refusal_apart() {
    let server = Server::example();
    let same = std::fs::read_to_string(EXAMPLE).unwrap();
    let grown = same.replace("consumers:", "consumers:\n  tsdb-11: {}");
    for flags in ["--dry-run --detailed-exitcode", "--dry-run --detailed-exitcode --json"] {
        apply(&server, &same, flags).exits(0);
        apply(&server, &grown, flags).exits(3);
        apply(&server, &grown, &format!("{flags} --max-changed 3")).exits(1);
        apply(&server, &grown, &format!("{flags} --if-version 7")).exits(1);
        apply(&server, pool(70, 10), flags).exits(1);
        apply(&server, pool(70, 10), &format!("{flags} --allow mass_removal")).exits(3);
    }
    let shown = apply(&server, same + "\nspread: none", "--dry-run").ok();
    assert!(shown.contains("~ setting  spread  zone    none"), "{shown}");
    assert_eq!(server.get(TSDB).version(), 1);
}
