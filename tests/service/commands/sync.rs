//! `allot sync`, from files. The sources that need another program are among the clients' tests.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Background, Ran, Server, eventually, impostor, names, run};
use crate::{TABLE, TSDB};

struct Desk {
    server: Server,
    folder: TempDir,
}

impl Desk {
    fn new() -> Self {
        Self { server: Server::new(&[]), folder: TempDir::new().unwrap() }
    }

    fn save(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let draft = self.folder.path().join("draft");
        fs::write(&draft, content).unwrap();
        fs::rename(draft, self.folder.path().join(name)).unwrap();
        self
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.server.command(&["sync", "tsdb"]);
        command.args(arguments.split(' ')).current_dir(&self.folder);
        command
    }

    fn sync(&self, arguments: &str) -> Ran {
        run(&mut self.command(arguments))
    }

    fn members(&self, side: &str) -> Value {
        self.server.get(TSDB).json()[side].take()
    }
}

#[test]
fn it_creates_a_pool_and_then_changes_only_what_the_source_has() {
    let desk = Desk::new();
    let (server, both) = (&desk.server, "--consumers hosts:c --producers hosts:p");
    desk.save("c", "\u{feff}# relays\r\ndb-[1:4] slots=8\r\n\r\n")
        .save("p", "web[01:10]#web\nn[1-2],m1");
    desk.sync(&format!("{both} --dry-run --detailed-exitcode")).exits(3);
    server.get(TSDB).problem(404, "pool_not_found");
    desk.sync(&format!("{both} --fanout 2 --reason first")).ok();
    assert_eq!(
        [desk.members("consumers"), desk.members("producers")].map(|it| names(&it).len()),
        [4, 13]
    );

    server
        .patch(TSDB, json!({"lease": "1h", "consumers": {"db-1": {"weight": 2, "address": "x:1"}}}))
        .ok();
    server.put(&format!("{TSDB}/consumers/db-2/drain"), "").ok();
    server.put(&format!("{TSDB}/producers/guest"), "").ok();
    let list = server.put(&format!("{TSDB}/producers/heavy"), "weight: 3").ok().body;
    assert!(desk.sync(both).ok().starts_with("No changes"));
    desk.save("p", "web[01:10]\nheavy").sync("--producers hosts:p").ok();
    assert_eq!(
        (desk.members("producers")["heavy"].take(), server.get(&format!("{TABLE}/heavy")).body),
        (json!({"weight": 3}), list)
    );

    desk.save("c", "id,address\ndb-1,\ndb-2,y:2\ndb-3,\ndb-4,\ndb-5,");
    desk.sync("--consumers csv:c --max-changed 0").exits(1).says("max_changed");
    desk.sync("--consumers csv:c").ok();
    let consumers = json!({"db-1": {"weight": 2}, "db-2": {"address": "y:2"}, "db-3": {}, "db-4": {}, "db-5": {}});
    assert_eq!(
        [desk.members("consumers"), desk.members("lease"), desk.members("fanout")],
        [consumers, "1h".into(), 2.into()]
    );
    assert_eq!(server.get(&format!("{TSDB}/consumers/db-2")).json()["drained"], true);
    server.get(&format!("{TABLE}/guest")).ok();

    server.delete(&format!("{TSDB}?allow=mass_removal")).ok();
    desk.sync("--consumers csv:c").ok();
}

#[test]
fn an_error_an_empty_answer_or_too_few_change_nothing() {
    let desk = Desk::new();
    desk.save("c", "db-[1:12]").sync("--consumers hosts:c").ok();
    desk.save("c", "db-[1:6]")
        .sync("--consumers hosts:c --min 8")
        .exits(1)
        .says("6 members, and --min asks for 8");
    desk.sync("--consumers hosts:c --producers hosts:missing").exits(1).says("cannot read missing");
    for (kind, content, cause) in [
        ("hosts:c", "# nothing\n", "has no members"),
        ("hosts:c", "a\n[web]\nb", "line 2: `[web]` is a heading"),
        ("hosts:c", "a, b, c", "give each host a line"),
        ("csv:c", "id,zone\n", "has no members"),
        ("csv:c", "name\na", "no row names a column `id`"),
        ("csv:c", "id,wieght\na,2", "call it `weight`"),
        ("csv:c", "id,weight\na,1,5", "line 2: it has more cells"),
        ("csv:c", "id;weight\na;1.500", "thousands or decimals"),
        ("csv:c", "id,zone\n,a", "an id cannot be empty"),
        ("csv:c", "id,zone\na,x\na,y", "described twice"),
        ("csv:c", "id,note\na,x\nb,\"19 inch\nc,x\n", "line 3: a quote is never closed"),
        ("csv:c", "id,note\na,x\n#N/A,x", "line 3"),
        ("ansible:c#db", r#"{"_meta": {}, "db": {"vars": {"allot_zone": "z"}}}"#, "--export"),
        ("file-sd:c", "[]", "has no members"),
        ("file-sd:c", "[{target: [a]}]", "unknown field `target`"),
        ("ansible:c#db", "[db]\na", "ansible-inventory --list"),
    ] {
        desk.save("c", content)
            .sync(&format!("--consumers {kind} --min 0 --allow mass_removal"))
            .exits(1)
            .says(cause);
    }
    desk.sync("--consumers c")
        .exits(2)
        .says("hosts, csv, ansible, file-sd, srv, consul, kubernetes");
    assert_eq!(desk.server.get(TSDB).version(), 1);
}

#[test]
fn a_table_reads_the_same_however_a_spreadsheet_saves_it() {
    let desk = Desk::new();
    desk.save("c", "id,weight,zone\na,1.5,\"x, y\"\n010,,z\nc,2,w\n")
        .sync("--consumers csv:c")
        .ok();
    assert_eq!(desk.members("consumers")["a"], json!({"weight": 1.5, "zone": "x, y"}));
    let tabs = "\u{feff}Zone\tID\tWeight\r\nx, y\ta\t1.5\r\nz\t010\r\nw\tc\t2\r\n";
    for saved in [
        b"sep=;\r\nRelays;;\r\n;;\r\nId; Weight ;Zone;Owner\r\na;1,5;x, y;me\r\n;;\r\n010;;z;\r\nc;2,0;w;;\r\n".to_vec(),
        tabs.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        desk.save("c", saved);
        let input = fs::File::open(desk.folder.path().join("c")).unwrap();
        run(desk.command("--consumers csv:- --detailed-exitcode").stdin(input)).ok();
    }
}

#[test]
fn prometheus_targets_keep_what_the_strategy_can_use() {
    let desk = Desk::new();
    desk.save("t", "- targets: [a:1, b:1]\n  labels: {zone: 1, job: x}\n- targets: ['[::1]:2']\n  labels: {zone: 2, weight: '3'}");
    desk.sync("--consumers file-sd:t --producers file-sd:t").ok();
    let described =
        json!({"a:1": {"zone": "1"}, "b:1": {"zone": "1"}, "[::1]:2": {"zone": "2", "weight": 3}});
    assert_eq!(desk.members("producers"), described);
    desk.server
        .put(
            &format!("{TSDB}?allow=mass_removal"),
            json!({"strategy": "hash", "consumers": described}),
        )
        .ok();
    desk.sync("--producers file-sd:t").ok();
    assert_eq!(desk.members("producers"), json!({"a:1": {}, "b:1": {}, "[::1]:2": {}}));
}

#[test]
fn several_at_once_lose_nothing() {
    let desk = Desk::new();
    desk.save("c", "db-[1:4]").sync("--consumers hosts:c").ok();
    desk.save("c", "db-[1:6]").save("p", "web-[1:30]");
    std::thread::scope(|scope| {
        for side in ["--consumers hosts:c", "--producers hosts:p"].repeat(4) {
            scope.spawn(|| desk.sync(side).ok());
        }
    });
    assert_eq!(
        [desk.members("consumers"), desk.members("producers")].map(|it| names(&it).len()),
        [6, 30]
    );
    assert_eq!(desk.server.get(TSDB).version(), 3);
}

#[test]
fn a_watcher_adds_at_once_and_removes_only_after_the_grace() {
    let desk = Desk::new();
    let log = desk.folder.path().join("log");
    let watch = |grace| {
        let mut command =
            desk.command(&format!("--consumers hosts:c --watch --interval 0.02 --grace {grace}"));
        Background::start(
            command.stdout(std::process::Stdio::null()).stderr(fs::File::create(&log).unwrap()),
        )
    };
    let has = |id: &str| desk.server.get(&format!("{TSDB}/consumers/{id}")).status == 200;
    let says = |text| eventually(text, || fs::read_to_string(&log).unwrap().contains(text));
    desk.save("c", "a\nb\nc\nd");
    let mut patient = watch("1h");
    eventually("the pool is made", || has("d"));
    desk.save("c", "");
    says("has no members");
    desk.save("c", "a\nb\nc\ne");
    says("follows its sources again");
    assert!(has("d") && has("e"));
    assert_eq!(patient.terminate(), Some(0));

    let _hasty = watch("0.2");
    eventually("the absent one is removed", || !has("d"));
    desk.save("c", "f\ng\ni");
    says("mass_removal");
    desk.save("c", "f\ng\ni\nh");
    eventually("a newcomer passes the refused removal", || has("h"));
    desk.server.delete(&format!("{TSDB}?allow=mass_removal")).ok();
    says("was retired");
    assert!(!has("h"));
}

#[test]
fn a_consumer_under_repair_keeps_its_drain_and_a_filtered_answer_is_refused() {
    let desk = Desk::new();
    let sync = |nodes: usize, header: &str| {
        let instance = |n| json!({"Node": {"Node": format!("n{n}"), "Address": format!("h{n}")}, "Service": {"ID": "db", "Address": ""}});
        let instances = Value::from_iter((1..=nodes).map(instance)).to_string();
        let consul = impostor(&format!("200 OK{header}"), &instances);
        run(desk.command("--consumers consul:db").env("CONSUL_HTTP_ADDR", consul))
    };
    sync(5, "").ok();
    desk.server.put(&format!("{TSDB}/consumers/n5/drain"), "").ok();
    sync(3, "\r\nX-Consul-Results-Filtered-By-ACLs: true").exits(1).says("hides some instances");
    sync(3, "").ok();
    assert_eq!(names(&desk.members("consumers")), ["n1", "n2", "n3", "n5"]);
    sync(5, "").ok();
    assert_eq!(desk.server.get(&format!("{TSDB}/consumers/n5")).json()["drained"], true);

    desk.save("c", "n[1:4]").sync("--consumers hosts:c").ok();
    desk.server.get(&format!("{TSDB}/consumers/n5")).problem(404, "consumer_not_found");
}
