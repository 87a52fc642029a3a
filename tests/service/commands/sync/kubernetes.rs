//! The source `kubernetes:`, with the slices that its controller makes.

use serde_json::{Value, json};

use super::Desk;
use crate::TSDB;
use crate::support::{Ran, impostor, names};

fn pod(name: &str, address: &str, conditions: Value) -> Value {
    json!({"addresses": [address], "targetRef": {"name": name}, "conditions": conditions})
}

fn ready(name: &str, address: &str) -> Value {
    pod(name, address, json!({"ready": true, "serving": true, "terminating": false}))
}

fn slice(family: &str, ports: Value, endpoints: &[Value]) -> Value {
    json!({"addressType": family, "ports": ports, "endpoints": endpoints})
}

fn write_port() -> Value {
    json!([{"name": "write", "port": 4242}])
}

fn sync(desk: &Desk, port: &str, slices: &[Value]) -> Ran {
    let url = impostor("200 OK", &json!({"items": slices}).to_string());
    desk.sync(&format!("--fanout 1 --consumers kubernetes:fleet/db{port} --kubernetes-url {url}"))
}

#[test]
fn only_a_pod_that_serves_on_the_port_is_a_member() {
    let desk = Desk::new();
    let pods = [
        ready("a", "192.0.2.1"),
        pod("starting", "192.0.2.2", json!({"ready": true, "serving": false})),
        pod("ending", "192.0.2.3", json!({"ready": true, "serving": true, "terminating": true})),
    ];
    let backup = slice("IPv4", Value::Null, &[ready("backup", "192.0.2.9")]);
    let slices = [backup.clone(), slice("IPv4", write_port(), &pods)];
    for port in ["", ":write", ":4242"] {
        sync(&desk, port, &slices).exits(0).says("lack the port, and are left out: `backup`");
        assert_eq!(desk.members("consumers"), json!({"a": {"address": "192.0.2.1:4242"}}));
    }
    sync(&desk, ":80", &slices).exits(1).says("its ports are [write 4242]. A number is the pod's");
    sync(&desk, "", &slices[..1]).exits(1).says("lack it: `backup`");

    let exporter =
        slice("IPv4", json!([{"name": "metrics", "port": 9100}]), &[ready("x", "192.0.2.8")]);
    let slices = [exporter, slices[1].clone()];
    sync(&desk, "", &slices).exits(1).says("[metrics 9100, write 4242]");
    assert!(sync(&desk, ":write", &slices).ok().starts_with("No changes"));

    // A headless service need have no port at all.
    let headless = Desk::new();
    sync(&headless, "", &[backup]).ok();
    assert_eq!(headless.members("consumers"), json!({"backup": {"address": "192.0.2.9"}}));
}

#[test]
fn a_look_between_the_two_families_flips_no_address() {
    let desk = Desk::new();
    let four = [ready("a", "192.0.2.1"), ready("b", "192.0.2.2"), ready("c", "192.0.2.3")];
    let six = [ready("a", "2001:db8::1"), ready("b", "2001:db8::2"), ready("c", "2001:db8::3")];
    let look = |four: &[Value], six: &[Value]| {
        sync(&desk, "", &[slice("IPv6", write_port(), six), slice("IPv4", write_port(), four)])
            .exits(0)
    };
    look(&four[..2], &six[..2]);
    look(&four[..2], &six).says("no IPv4 address now, and stay as the pool has them: `c`");
    look(&four[..1], &six[..2]).says("`b`");
    assert_eq!(desk.server.get(TSDB).version(), 1);
    look(&[four[0].clone(), pod("b", "192.0.2.2", json!({"ready": false}))], &six[..2]);
    assert_eq!(names(&desk.members("consumers")), ["a"]);

    sync(&desk, "", &[slice("IPv6", write_port(), &six[..1])]).ok();
    assert_eq!(desk.members("consumers")["a"]["address"], "[2001:db8::1]:4242");
}
