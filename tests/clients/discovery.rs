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
    let many_records =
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
    drop(many_records);

    // CoreDNS gives each of n pods the weight 100/n. A drained pod stays while it is absent.
    let pods = |count: usize| {
        serve(&Vec::from_iter((0..count).map(|n| format!("pod-{n}.test,1,0,{}", 100 / count))))
    };
    site.api().delete(&format!("{TSDB}?allow=mass_removal")).ok();
    let four = pods(4);
    sync("_db._tcp.test").ok();
    site.api().put(&format!("{TSDB}/consumers/pod-3.test/drain"), "").ok();
    drop(four);
    let _three = pods(3);
    assert!(sync("_db._tcp.test").ok().starts_with("No changes"));
}

/// Starts an agent with these settings, and returns it with the port of its API.
fn start_consul(site: &Site, mut config: Value) -> (Background, u16) {
    let [http, server, serf] = [(); 3].map(|()| free_port());
    (config["bind_addr"], config["disable_update_check"]) = ("127.0.0.1".into(), true.into());
    config["connect"]["enabled"] = false.into();
    let ports = json!({"http": http, "server": server, "serf_lan": serf, "serf_wan": -1, "dns": -1, "grpc": -1});
    for (name, port) in ports.as_object().unwrap() {
        if config["ports"][name].is_null() {
            config["ports"][name] = port.clone();
        }
    }
    fs::write(site.path("consul.json"), config.to_string()).unwrap();
    (site.start("consul agent -dev -config-file=consul.json"), http)
}

fn register(consul: &Api, entry: Value) {
    eventually("it is registered", || {
        let answer = consul.try_send("PUT", "/v1/catalog/register", entry.to_string().as_bytes());
        answer.is_ok_and(|it| it.status == 200)
    });
}

#[test]
#[ignore = "needs consul"]
fn all_of_a_consul_service_or_none_of_it() {
    let (site, [dns, https]) = (Site::new(&[]), [(); 2].map(|()| free_port()));
    // One certificate serves as the agent's, the client's and their authority.
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    fs::write(site.path("cert.pem"), identity.cert.pem()).unwrap();
    fs::write(site.path("key.pem"), identity.signing_key.serialize_pem()).unwrap();
    let config = json!({
        "ports": {"dns": dns, "https": https}, "log_level": "warn", "verify_incoming_https": true,
        "ca_file": "cert.pem", "cert_file": "cert.pem", "key_file": "key.pem",
    });
    let (_consul, http) = start_consul(&site, config);
    let api = Api::new(&format!("http://127.0.0.1:{http}"));
    let add = |n: usize| {
        let service =
            json!({"Service": "db", "Port": 1, "Tags": [if n < 10 { "dev" } else { "prod" }]});
        let address = format!("2001:db8::{n}");
        register(&api, json!({"Node": format!("n{n}"), "Address": address, "Service": service}));
    };
    (0..30).for_each(add);
    let by_dns =
        || run(site.sync("srv:db.service.consul.").arg(format!("--dns-server=127.0.0.1:{dns}")));
    by_dns().ok();
    assert_eq!(names(&site.consumers()).len(), 30);
    assert!(by_dns().ok().starts_with("No changes"));

    let over_tls = |source: &str| {
        let mut command = site.sync(source);
        command.env("CONSUL_HTTP_ADDR", format!("http://127.0.0.1:{https}"));
        command.envs([("CONSUL_HTTP_SSL", "true"), ("CONSUL_CACERT", "cert.pem")]);
        command.envs([("CONSUL_CLIENT_CERT", "cert.pem"), ("CONSUL_CLIENT_KEY", "key.pem")]);
        command
    };
    run(&mut over_tls("consul:db?tag=prod&dc=dc1")).ok();
    run(&mut over_tls("consul:db?dc=elsewhere")).exits(1).says("No path to datacenter");
    run(over_tls("consul:db").env("CONSUL_NAMESPACE", "team")).exits(1).says("Enterprise");

    // This many do not fit in one message of DNS.
    (30..1100).for_each(add);
    by_dns().exits(1).says("no answer has them all");
    assert_eq!(names(&site.consumers()), Vec::from_iter((10..30).map(|n| format!("n{n}"))));
}

#[test]
#[ignore = "needs consul"]
fn a_consul_service() {
    let site = Site::new(&[]);
    let acl = json!({"enabled": true, "default_policy": "deny", "tokens": {"master": "secret"}});
    let (consul, http) = start_consul(&site, json!({"acl": acl}));
    let api = Api::new(&format!("http://127.0.0.1:{http}")).bearing("secret");
    let register = |node: &str, host: u8, mut service: Value, status: &str| {
        service["Service"] = "db".into();
        let check = json!({"CheckID": service["ID"], "Name": "up", "Status": status, "ServiceID": service["ID"]});
        let entry = json!({
            "Node": node, "Address": format!("192.0.2.{host}"), "NodeMeta": {"zone": "a"}, "Service": service, "Check": check,
        });
        register(&api, entry);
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
    let own = json!({"ID": "db", "Port": 1, "Address": "2001:db8::2", "Meta": {"zone": "b"}, "Weights": {"Passing": 5, "Warning": 3}});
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
