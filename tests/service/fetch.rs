//! `allot fetch`, as a unit file or an init container runs it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{Background, Database, EXAMPLE, Server, allot, eventually, free_port, run};
use crate::{TABLE, TSDB};

/// A server that can go away and come back at one address, and a producer that fetches from it.
struct Site {
    database: Database,
    address: String,
}

impl Site {
    fn new() -> Self {
        Self { database: Database::sqlite(), address: format!("127.0.0.1:{}", free_port()) }
    }

    fn serve(&self) -> Server {
        Server::launch(self.database.command("serve").args([
            "--pool",
            EXAMPLE,
            "--listen",
            &self.address,
        ]))
        .unwrap()
    }

    fn fetch(&self, arguments: &[&str]) -> Command {
        let mut command = allot(&[
            "fetch",
            "tsdb",
            "--format",
            "csv",
            "--output",
            "list",
            "--exec",
            "cat list >> runs",
        ]);
        command
            .args(arguments)
            .env("ALLOT_URL", format!("http://{}", self.address))
            .current_dir(&self.database.folder);
        command
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.database.path(file)).unwrap_or_default()
    }
}

const FIRST: &str = "tsdb-09,tsdb-01,tsdb-06\n";

fn readdress(server: &Server, consumer: &str, address: &str) -> String {
    server.patch(TSDB, json!({"consumers": {consumer: {"address": address}}})).ok();
    server.get(&format!("{TABLE}/web-19?format=csv")).text()
}

#[test]
fn the_file_is_replaced_only_when_the_list_differs() {
    let site = Site::new();
    let (server, real) = (site.serve(), site.database.path("real"));
    fs::write(&real, "").unwrap();
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, site.database.path("list")).unwrap();
    let fetch = || {
        assert_eq!(run(&mut site.fetch(&["web-19"])).ok(), "");
        real.metadata().unwrap()
    };
    let first = fetch();
    assert_eq!((site.read("real"), first.mode() & 0o777), (FIRST.into(), 0o640));
    assert_eq!(readdress(&server, "tsdb-02", "unrelated"), FIRST);
    assert_eq!(fetch().ino(), first.ino());
    let second = readdress(&server, "tsdb-09", "moved");
    assert_ne!(fetch().ino(), first.ino());
    assert_eq!(site.read("runs"), format!("{FIRST}{second}"));
    assert_eq!(
        run(&mut server.command(&["fetch", "tsdb", "web-19", "--format", "csv", "--version", "1"]))
            .ok(),
        FIRST
    );
}

#[test]
fn an_outage_is_survived_with_a_copy_and_fails_without() {
    let site = Site::new();
    let impatient = ["web-19", "--timeout", "0.3"];
    run(&mut site.fetch(&impatient)).exits(1).says("there is no earlier copy");
    assert!(!site.database.path("list").exists());

    let mut patient = Background::start(&mut site.fetch(&["web-19", "--timeout", "1m"]));
    let server = site.serve();
    assert!(patient.0.wait().unwrap().success());
    run(&mut site.fetch(&["WEB-19", "--timeout", "10m"])).exits(1).says("did you mean `web-19`?");
    drop(server);
    run(&mut site.fetch(&impatient)).exits(0).says("keeping the earlier copy");
    assert_eq!([site.read("list"), site.read("runs")], [FIRST; 2]);
}

#[test]
fn a_host_enrols_under_its_own_name() {
    let site = Site::new();
    let server = site.serve();
    run(&mut site.fetch(&["--enroll"])).ok();
    run(&mut site.fetch(&["--enroll"])).ok();
    let answer =
        server.get(&format!("{TABLE}/{}?format=csv", gethostname::gethostname().display())).ok();
    assert_eq!((answer.version(), site.read("runs")), (2, answer.text()));
    let odd = run(&mut server.command(&["fetch", "tsdb", "dc/1%[x]", "--enroll"])).ok();
    assert!(odd.starts_with(r#"{"producer":"dc/1%[x]""#));
}

#[test]
fn a_watch_runs_the_command_once_for_each_change_and_outlives_the_server() {
    let site = Site::new();
    let server = site.serve();
    let _watching = Background::start(site.fetch(&["web-19", "--watch"]).stderr(Stdio::null()));
    eventually("it watches", || server.metric("allot_watchers") == Some(1.0));
    readdress(&server, "tsdb-02", "unrelated");
    let second = readdress(&server, "tsdb-09", "second");
    eventually("the change arrives", || site.read("runs") == format!("{FIRST}{second}"));
    drop(server);
    let server = site.serve();
    let third = readdress(&server, "tsdb-09", "third");
    eventually("so does one after a restart", || {
        site.read("runs") == format!("{FIRST}{second}{third}")
    });
}

#[test]
fn a_proxys_page_or_its_rate_limit_is_an_outage() {
    for status in ["200 OK", "302 Found", "429 Too Many Requests", "502 Bad Gateway"] {
        let site = Site::new();
        let proxy = std::net::TcpListener::bind(&site.address).unwrap();
        std::thread::spawn(move || {
            for mut stream in proxy.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let _ = write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\n\r\n<html>");
            }
        });
        fs::write(site.database.path("list"), FIRST).unwrap();
        run(&mut site.fetch(&["web-19", "--timeout", "0"])).exits(0).says("not as allot would");
        assert_eq!(site.read("list"), FIRST);
    }
}

#[test]
fn a_link_to_a_file_that_does_not_exist_yet_stays_a_link() {
    let site = Site::new();
    let _server = site.serve();
    symlink("new/real", site.database.path("list")).unwrap();
    run(&mut site.fetch(&["web-19"])).ok();
    assert_eq!(site.read("new/real"), FIRST);
}
