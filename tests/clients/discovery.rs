//! `allot sync` against real DNS, Consul and Ansible.

use std::fs;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Api, Background, eventually, free_port, names, run};
use crate::{Site, TSDB};

#[test]
#[ignore = "needs dnsmasq"]
fn srv_records() {
    let (site, port) = (Site::new(&[]), free_port());
    let serve = |records: &[String]| {
        let records: String =
            records.iter().map(|it| format!(" --srv-host=_db._tcp.test,{it}")).collect();
        let dnsmasq = site.start(&format!(
            "dnsmasq --keep-in-foreground --conf-file=/dev/null --pid-file= --no-resolv --no-hosts \
             --bind-interfaces --listen-address=127.0.0.1 --port={port} --local=/test/{records}"
        ));
        eventually("it listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        dnsmasq
    };
    let sync = |name: &str| {
        run(site.sync(&format!("srv:{name}")).arg(format!("--dns-server=127.0.0.1:{port}")))
    };

    let dns = serve(&["A.test,1,0,10", "b.test,1,0,0", "standby.test,1,9,10"].map(String::from));
    sync("_db._tcp.test").ok();
    let b = json!({"address": "b.test:1", "weight": 0.001});
    assert_eq!(
        site.consumers(),
        json!({"a.test": {"address": "a.test:1", "weight": 10}, "b.test": b})
    );
    sync("_bd._tcp.test").exits(1).says("has no members");
    drop(dns);
    sync("_db._tcp.test").exits(1).says("nothing was changed: srv:_db._tcp.test");

    // This many need TCP, and come in another order each time.
    let many = (0..200).map(|n| format!("host-{n}.test,1"));
    let _dns =
        serve(&Vec::from_iter(many.chain(["a.test,1", "a.test,2", "b.test,7"].map(String::from))));
    sync("_db._tcp.test").ok();
    let consumers = site.consumers();
    assert_eq!(names(&consumers).len(), 203);
    let [first, second, moved] = ["a.test", "a.test:2", "b.test"].map(|id| &consumers[id]);
    assert_eq!(
        [first, second, moved],
        [&json!({"address": "a.test:1"}), &json!({}), &json!({"address": "b.test:7"})]
    );
    assert!(sync("_db._tcp.test").ok().starts_with("No changes"));
}

#[test]
#[ignore = "needs consul"]
fn a_consul_service() {
    let (site, [http, server, serf]) = (Site::new(&[]), [(); 3].map(|()| free_port()));
    let config = json!({
        "bind_addr": "127.0.0.1", "disable_update_check": true, "connect": {"enabled": false},
        "ports": {"http": http, "server": server, "serf_lan": serf, "serf_wan": -1, "dns": -1, "grpc": -1},
        "acl": {"enabled": true, "default_policy": "deny", "tokens": {"master": "secret"}},
    });
    fs::write(site.path("consul.json"), config.to_string()).unwrap();
    let consul = site.start("consul agent -dev -config-file=consul.json");
    let api = Api::new(&format!("http://127.0.0.1:{http}")).bearing("secret");
    let register = |node: &str, host: u8, mut service: Value, status: &str| {
        service["Service"] = "db".into();
        let check = json!({"CheckID": service["ID"], "Name": "up", "Status": status, "ServiceID": service["ID"]});
        let entry = json!({
            "Node": node, "Address": format!("192.0.2.{host}"), "NodeMeta": {"zone": "a"}, "Service": service, "Check": check,
        });
        eventually("it is registered", || {
            api.try_send("PUT", "/v1/catalog/register", entry.to_string().as_bytes())
                .is_ok_and(|it| it.status == 200)
        });
    };
    let command = |service: &str, token: &str| {
        let mut command = site.sync(&format!("consul:{service}"));
        command
            .env("CONSUL_HTTP_ADDR", format!("127.0.0.1:{http}"))
            .env("CONSUL_HTTP_TOKEN", token);
        command
    };
    let usual = || json!({"ID": "db", "Port": 1});
    register("n1", 1, usual(), "passing");
    let own = json!({"ID": "db", "Port": 1, "Address": "2001:db8::2", "Meta": {"zone": "b"}, "Weights": {"Passing": 3, "Warning": 1}});
    register("n2", 2, own, "warning");
    register("n3", 3, usual(), "critical");
    run(&mut command("db", "secret")).ok();
    let n2 = json!({"address": "[2001:db8::2]:1", "weight": 3, "zone": "b"});
    assert_eq!(site.consumers(), json!({"n1": {"address": "192.0.2.1:1", "zone": "a"}, "n2": n2}));
    run(&mut command("bd", "secret")).exits(1).says("has no members");
    run(&mut command("db", "")).exits(1).says("has no members");
    run(&mut command("db", "wrong")).exits(1).says("403");

    site.api().patch(TSDB, json!({"producers": {"p": {}, "q": {}, "r": {}, "s": {}}})).ok();
    register("n1", 11, usual(), "passing");
    assert!(run(&mut command("db", "secret")).ok().contains("1 list changed, 0 moves"));

    let _watcher = Background::start(command("db", "secret").args(["--watch", "--interval=0.05"]));
    register("n2", 2, usual(), "critical");
    register("n1", 11, json!({"ID": "second", "Port": 2}), "passing");
    eventually("it follows", || names(&site.consumers()) == ["n1", "n1/second", "n2"]);
    drop(consul);
    run(&mut command("db", "secret")).exits(1).says("cannot reach 127.0.0.1");
    assert_eq!(names(&site.consumers()).len(), 3);
}

#[test]
#[ignore = "needs ansible-inventory"]
fn an_inventory_gives_the_pool_that_the_role_would() {
    let site = Site::new(&[]);
    let inventory = "all:
  children:
    db:
      vars: {allot_zone: 1}
      children:
        old: {hosts: {'db[1:2]': }}
        new: {hosts: {both: {allot_weight: 2, allot_address: !unsafe 'x:1', allot_producer_address: 'y:2'}}}
    web: {hosts: {both: , w1: {allot_weight: 3}}}
    late: {hosts: {l1: {allot_address: '{{ ansible_host }}:1'}}}
    empty:
";
    fs::write(site.path("hosts.yml"), inventory).unwrap();
    let listed = run(site.command("ansible-inventory").args(["-i", "hosts.yml", "--list"])).ok();
    fs::write(site.path("hosts.json"), listed).unwrap();
    let input = fs::File::open(site.path("hosts.json")).unwrap();
    run(site.sync("ansible:-#db").args(["--producers", "ansible:-#web"]).stdin(input)).ok();
    let document = site.api().get(TSDB).json();
    let both = json!({"address": "x:1", "weight": 2, "zone": "1"});
    assert_eq!(
        document["consumers"],
        json!({"both": both, "db1": {"zone": "1"}, "db2": {"zone": "1"}})
    );
    assert_eq!(
        document["producers"],
        json!({"both": {"address": "y:2", "zone": "1"}, "w1": {"weight": 3}})
    );
    run(&mut site.sync("ansible:hosts.json#late"))
        .exits(1)
        .says("allot_address of `l1` is a template");
    run(&mut site.sync("ansible:hosts.json#empty")).exits(1).says("has no members");
    // A program before the pipe that fails prints nothing.
    run(&mut site.sync("ansible:-#db")).exits(1).says("not the output of");
    assert_eq!(site.api().get(TSDB).version(), 1);
}
