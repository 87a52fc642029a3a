//! `allot sync`, from files and from stand-ins for services. The clients' tests have the real ones.

mod consul;
mod kubernetes;
mod leaving;
mod tables;
mod targets;
mod watching;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Background, Ran, Server, eventually, names, run};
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
        // A `~` stands for a space within an argument.
        command.args(arguments.split(' ').map(|it| it.replace('~', " "))).current_dir(&self.folder);
        command
    }

    fn sync(&self, arguments: &str) -> Ran {
        run(&mut self.command(arguments))
    }

    /// Starts a watcher that looks often, and writes its messages to the log.
    fn watch(&self, arguments: &str) -> Background {
        let mut command = self.command(&format!("{arguments} --watch --interval 0.02"));
        let log = fs::File::create(self.folder.path().join("log")).unwrap();
        Background::start(command.stdout(Stdio::null()).stderr(log))
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    #[track_caller]
    fn logs(&self, text: &str) {
        eventually(text, || self.log().contains(text));
    }

    #[track_caller]
    fn comes_to_have(&self, side: &str, members: Value) {
        eventually(&members.to_string(), || self.members(side) == members);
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
        ("hosts:c", "127.0.0.1 localhost\n192.0.2.1 db-1", "line 1: this is an address and then"),
        ("hosts:c", "a\nfe80::1%lo0\tlocalhost", "as in /etc/hosts"),
        ("csv:c", "", "it is empty"),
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
        ("ansible:c#db", "[db]\na", "ANY_UNPARSED_IS_FAILED=1 ansible-inventory --list"),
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
    desk.save("p", "192.0.2.1 slots=8\n192.0.2.2 # db-2").sync("--producers hosts:p").ok();
    assert_eq!(names(&desk.members("producers")), ["192.0.2.1", "192.0.2.2"]);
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
