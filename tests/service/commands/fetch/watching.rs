//! `--watch` ends only by a signal.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::{FIRST, Site, readdress};
use crate::support::{EXAMPLE, Server, allot, eventually, run};
use crate::{TABLE, TSDB};

fn await_watcher(server: &Server) {
    eventually("it waits for a change", || server.metric("allot_watchers") == Some(1.0));
}

#[test]
fn it_runs_the_command_once_for_each_change_and_outlives_the_server() {
    let site = Site::new();
    let server = site.serve();
    let mut watcher = site.watch(&[]);
    site.awaits("runs", FIRST);
    readdress(&server, "tsdb-02", "unrelated");
    let second = readdress(&server, "tsdb-09", "second");
    site.awaits("runs", &second);
    drop(server);
    let third = readdress(&site.serve(), "tsdb-09", "third");
    let _server = site.serve();
    site.awaits("runs", &third);
    assert_eq!(
        (watcher.terminate(), site.read("runs")),
        (Some(0), format!("{FIRST}{second}{third}"))
    );
}

#[test]
fn it_mends_a_file_that_was_deleted_or_edited_even_in_an_outage() {
    let site = Site::new();
    let server = site.serve();
    let _watcher = site.watch(&[]);
    site.awaits("runs", FIRST);
    fs::remove_file(site.database.path("list")).unwrap();
    site.awaits("list", FIRST);
    drop(server);
    site.write("list", "edited\n");
    site.awaits("list", FIRST);
}

#[test]
fn it_keeps_its_list_while_it_is_dropped_and_says_so_once() {
    let site = Site::new();
    let server = site.serve();
    let _watcher = site.watch(&[]);
    site.awaits("runs", FIRST);
    server.patch(TSDB, json!({"producers": {"web-19": null}})).ok();
    let misses = r#"allot_http_requests_total{route="/v1/pools/{pool}/assignments/{producer}",status="404"}"#;
    eventually("it tries again", || server.metric(misses) >= Some(3.0));
    server.delete(&format!("{TSDB}?allow=mass_removal")).ok();
    site.awaits("log", "was retired");
    server.post(&format!("{TSDB}/rollback?to=1"), "").ok();
    site.awaits("log", "answers again");
    let second = readdress(&server, "tsdb-09", "second");
    site.awaits("runs", &second);
    assert_eq!(site.read("runs"), format!("{FIRST}{second}"));
    assert_eq!(site.read("log").matches("has no producer").count(), 1);
}

#[test]
fn it_enrols_again() {
    for unlisted in ["reject", "hash"] {
        let site = Site::new();
        let server = site.serve();
        server.patch(TSDB, json!({"unlisted": unlisted, "producers": {"web-19": null}})).ok();
        let _watcher = site.watch(&["--enroll"]);
        await_watcher(&server);
        let undone = server.delete(&format!("{TSDB}/producers/web-19")).ok().version();
        eventually("it is back", || server.get(TSDB).version() == undone + 1);
        site.awaits("list", &server.get(&format!("{TABLE}/web-19?format=csv")).ok().text());
    }
}

#[test]
fn it_follows_a_restore_to_an_earlier_version() {
    let site = Site::new();
    let server = site.serve();
    let (backup, _watcher) = (site.database.export(), site.watch(&[]));
    site.awaits("list", &readdress(&server, "tsdb-09", "lost"));
    site.database.sql("DROP TABLE pool_heads; DROP TABLE pool_generations").unwrap();
    site.database.import(&backup).ok();
    site.awaits("list", FIRST);
}

#[test]
fn it_takes_up_a_rotated_token() {
    let site = Site::new();
    let tokens = site.database.path("tokens");
    let issue =
        |name| run(allot(&["token", name, "--role", "write", "--tokens"]).arg(&tokens)).ok();
    let [old, new] = ["old", "new"].map(issue);
    let mut serve = site.database.command("serve");
    let server = Server::launch(
        serve.args(["--pool", EXAMPLE, "--listen", &site.address, "--tokens"]).arg(&tokens),
    )
    .unwrap();
    site.write("token", &old);
    let watcher = site.watch(&["--token-file", "token"]);
    site.awaits("runs", FIRST);
    site.write("tokens", &site.read("tokens").replace("old ", "# old "));
    eventually("the old one is revoked", || server.bearing(old.trim()).get(TSDB).status == 401);
    // Without the signal, it would not find out before its wait had ended.
    watcher.signal("HUP");
    site.awaits("log", "401 unauthorized");
    site.write("token", &format!("\u{feff}{}\r\n", new.trim()));
    server
        .bearing(new.trim())
        .patch(TSDB, json!({"consumers": {"tsdb-09": {"address": "moved"}}}))
        .ok();
    site.awaits("runs", "moved");
}

#[test]
fn a_splay_makes_a_change_that_is_undone_cost_nothing_and_a_hangup_ends_it() {
    let site = Site::new();
    let server = site.serve();
    let watcher = site.watch(&["--splay", "24h"]);
    site.awaits("runs", FIRST);
    await_watcher(&server);
    for address in ["moved", "tsdb-09"].repeat(5) {
        readdress(&server, "tsdb-09", address);
        sleep(Duration::from_millis(20));
    }
    watcher.signal("HUP");
    await_watcher(&server);
    let last = readdress(&server, "tsdb-09", "last");
    eventually("it hears of it", || server.metric("allot_watchers") == Some(0.0));
    assert_eq!(site.read("list"), FIRST);
    watcher.signal("HUP");
    site.awaits("runs", &last);
    assert_eq!(site.read("runs"), format!("{FIRST}{last}"));
}
