//! `allot weigh`, from files. Prometheus is among the clients' tests.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::TSDB;
use crate::support::{Background, Ran, Server, eventually, run};

struct Desk {
    server: Server,
    folder: TempDir,
}

impl Desk {
    fn new() -> Self {
        let (server, producers) = (Server::new(&[]), "[a, b, {id: c, address: '192.0.2.3:80'}]");
        server.put(TSDB, format!("{{consumers: 'db[1:3]', producers: {producers}}}")).ok();
        Self { server, folder: TempDir::new().unwrap() }
    }

    fn save(&self, content: impl AsRef<[u8]>) -> String {
        let [draft, path] = ["draft", "figures"].map(|name| self.folder.path().join(name));
        fs::write(&draft, content).and_then(|()| fs::rename(&draft, &path)).unwrap();
        path.display().to_string()
    }

    fn weigh(&self, content: impl AsRef<[u8]>) -> Ran {
        run(&mut self.server.command(&["weigh", "tsdb", &self.save(content)]))
    }

    fn in_force(&self) -> Value {
        self.server.get(&format!("{TSDB}/traffic")).json()
    }
}

#[test]
fn every_spelling_of_a_file_gives_the_same_weights() {
    let desk = Desk::new();
    let utf_16 = "\u{feff}id\tbytes\r\na\t1200\r\nb\t300\r\nc\t37.5\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    let files = [
        "a,1200\nb,300\nc,37.5",
        "\u{feff}{\"a\": 1200, \"b\": \"300\", \"192.0.2.3:9100\": 37.5, \"d\": null}",
        "Traffic, in May\r\n\r\nHost;Sent;\r\nstranger;5;\r\na;1200;\r\nb;300;\r\n# idle\r\nc;37,5;\r\n",
        "rack,id,Traffic,disks\nr1,\"A\",1.2e3,2\nr1, b ,300,4\nr2,c,37.5,8\nr2,c,37.5,8\n",
        "a 1200\nb 300\nc 37.5\n",
        "ticket,id,traffic\n#4711,a,1200\n# 12,b,7\n,b,300\n,c,37.5",
        "host  sent\n a    1200\n b     300\n  \n c    37.5\n",
    ];
    for file in files.map(Vec::from).into_iter().chain([utf_16.collect()]) {
        assert!(desk.weigh(&file).ok().contains("2 producers reweighed"));
        assert_eq!(desk.in_force(), json!({"a": 4, "b": 1, "c": 0.125}));
        run(&mut desk.server.command(&["weigh", "tsdb", "--reset"])).ok();
    }
    desk.weigh(files[2]).says("`stranger` (unknown_producers)");
    assert!(run(&mut desk.server.command(&["show", "tsdb", "a"])).ok().contains("4 as measured"));
}

#[test]
fn a_file_that_may_mean_something_else_changes_nothing() {
    let desk = Desk::new();
    for (file, cause) in [
        ("", "no row has the id"),
        ("{}", "no figure"),
        ("a,1\nb,-2\nc,3", "line 2: expected a number from 0 up"),
        ("a,#N/A\nb,2\nc,3", "line 1: expected a number"),
        ("a,1\nb,2\nc,3\na,4", "`a` has two figures"),
        ("id,traffic\na,1,200\nb,2\nc,3", "several cells"),
        ("id,cores,sent\na,1,2\nb,2,3\nc,3,4", "call the column of the figures `traffic`"),
        ("a,\"1,200\"\nb,2\nc,3", "thousands or decimals"),
        ("a,1\nb,\"2\nc,3", "a quote is never closed"),
        ("a,1\nb,2\nc,", "too_few_measured"),
    ] {
        desk.weigh(file).exits(1).says(cause);
    }
    assert_eq!(desk.server.get(TSDB).version(), 1);
}

#[test]
fn watching_follows_a_file_and_outlasts_a_bad_one() {
    let desk = Desk::new();
    let (path, log) = (desk.save("a,2\nb,1\nc,1"), desk.folder.path().join("log"));
    let mut command = desk.server.command(&["weigh", "tsdb", &path, "--watch", "--interval=50ms"]);
    command.stdout(std::process::Stdio::null()).stderr(fs::File::create(&log).unwrap());
    let mut watcher = Background::start(&mut command);
    eventually("the first figures are in force", || desk.in_force()["a"] == 2);
    desk.save("");
    eventually("it warns", || fs::read_to_string(&log).unwrap().contains("keeping the weights"));
    assert_eq!(desk.in_force()["a"], 2);
    desk.save("a,5\nb,1\nc,1");
    eventually("the next figures are in force", || desk.in_force()["a"] == 5);
    assert_eq!(watcher.terminate(), Some(0));
}
