//! The source `consul:`, against stand-ins.

use std::io::Read;
use std::net::TcpListener;

use serde_json::{Value, json};

use super::Desk;
use crate::TSDB;
use crate::support::{Background, impostor, names, run};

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

#[test]
fn a_warning_has_its_own_weight_and_metadata_become_labels() {
    let desk = Desk::new();
    let instance = |node: &str, status: &str, warning: u8, meta: Value| {
        let weights = json!({"Passing": 5, "Warning": warning});
        json!({
            "Node": {"Node": node, "Address": node, "Meta": {"rack": "r1", "consul-version": "1"}},
            "Service": {"ID": "db", "Address": "", "Weights": weights, "Meta": meta},
            "Checks": [{"Status": "passing"}, {"Status": status}],
        })
    };
    let meta = json!({"rack": "r2", "app-version": " 3 ", "none": "", "essay": "x".repeat(500)});
    let instances = json!([
        instance("a", "passing", 2, meta),
        instance("b", "warning", 2, Value::Null),
        instance("c", "warning", 0, Value::Null),
    ]);
    let consul = impostor("200 OK", &instances.to_string());
    let mut command = desk.command("--fanout 2 --consumers consul:db --producers consul:db");
    run(command.env("CONSUL_HTTP_ADDR", consul)).exits(0).says("pass the limits: `essay`");
    let a = json!({"weight": 5, "labels": {"rack": "r2", "app_version": "3"}});
    let other = |weight| json!({"weight": weight, "labels": {"rack": "r1"}});
    assert_eq!(desk.members("consumers"), json!({"a": a, "b": other(2), "c": other(0)}));
    assert_eq!(desk.members("producers")["c"]["weight"], 0.001);
    assert!(run(&mut command).ok().starts_with("No changes"));
}

#[test]
fn each_variable_is_honoured_or_refused() {
    let (desk, listener) = (Desk::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let command = |variables: &[(&str, &str)]| {
        let mut command = desk.command("--consumers consul:db?tag=c++&tag=a%26b&dc=ams");
        command.env("CONSUL_HTTP_ADDR", format!("http://{}", listener.local_addr().unwrap()));
        command.env("CONSUL_HTTP_TOKEN", "secret").envs(variables.iter().copied());
        command
    };
    let sent_with = |variables: &[(&str, &str)]| {
        let (_sync, mut bytes) = (Background::start(&mut command(variables)), [0; 4096]);
        let length = listener.accept().unwrap().0.read(&mut bytes).unwrap();
        String::from_utf8_lossy(&bytes[..length]).into_owned()
    };
    desk.save("empty", "\n");
    let request = sent_with(&[
        ("CONSUL_NAMESPACE", "team"),
        ("CONSUL_PARTITION", "eu"),
        ("CONSUL_HTTP_TOKEN_FILE", "empty"),
        ("CONSUL_TLS_SERVER_NAME", "of no account without TLS"),
    ]);
    let query = "/db?tag=c%2B%2B&tag=a%26b&dc=ams&ns=team&partition=eu ";
    assert!(request.contains(query) && request.contains("Bearer secret"), "{request}");
    for spelling in ["true", "T", "1"] {
        const TLS_HANDSHAKE: char = '\x16';
        assert!(sent_with(&[("CONSUL_HTTP_SSL", spelling)]).starts_with(TLS_HANDSHAKE));
    }
    for (name, value) in [
        ("CONSUL_HTTP_SSL", "yes"),
        ("CONSUL_HTTP_ADDR", "unix://consul.sock"),
        ("CONSUL_HTTP_AUTH", "me:password"),
        ("CONSUL_HTTP_SSL_VERIFY", "false"),
        ("CONSUL_TLS_SERVER_NAME", "server.dc1.consul"),
        ("CONSUL_CAPATH", "."),
        ("CONSUL_CLIENT_CERT", "empty"),
    ] {
        run(&mut command(&[("CONSUL_HTTP_SSL", "true"), (name, value)])).exits(1).says(name);
    }
    desk.sync("--consumers consul:db?tag=").exits(2).says("`tag` is empty");
}
