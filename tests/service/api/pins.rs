//! Pins and `self: avoid`, as the API takes and refuses them.

use serde_json::json;

use crate::support::{Server, names, pool};
use crate::{TABLE, TSDB};

fn list_of(server: &Server, producer: &str) -> Vec<String> {
    names(&server.get(&format!("{TABLE}/{producer}")).json()["consumers"])
}

#[test]
fn a_pin_holds_until_its_consumer_is_out_and_keeps_it_in_the_pool() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(70, 10)).ok();
    let pin = |producer: &str, to: &str| {
        server.patch(TSDB, json!({"producers": {producer: {"pin": to}}}))
    };
    assert_eq!(pin("web-7", "db-11").problem(422, "invalid_value")["field"], "producers.web-7.pin");
    assert_eq!(pin("web-7", "db-3").json()["warnings"], json!([]));
    let (lists, drain) = (server.get(TABLE).body, format!("{TSDB}/consumers/db-3/drain"));
    assert_eq!(list_of(&server, "web-7")[0], "db-3");
    assert_eq!(server.get(&format!("{TSDB}/consumers/db-3")).json()["primaries"], 7);

    server.put(&format!("{drain}?urgent=true"), "").ok();
    assert!(!list_of(&server, "web-7").contains(&"db-3".to_owned()));
    let removal =
        server.patch(TSDB, json!({"consumers": {"db-3": null}})).detail(422, "invalid_value");
    assert!(removal.contains("`web-7` is pinned to `db-3`"), "{removal}");
    server.delete(&drain).ok();
    assert_eq!(server.get(TABLE).body, lists);
    server.patch(TSDB, json!({"strategy": "hash"})).problem(422, "invalid_value");

    let warnings = (10..17).map(|n| pin(&format!("web-{n}"), "db-3").json()["warnings"].take());
    let first_warned = warnings.map(|it| it[0]["code"] == "pins_overload").position(|warns| warns);
    assert_eq!((first_warned, &server.status()["healthy"]), (Some(6), &json!(true)));
}

#[test]
fn a_mesh_avoids_itself_with_listed_and_enrolled_hosts() {
    let server = Server::new(&[]);
    let mesh = json!({"self": "Avoid", "consumers": "h[0:9]", "producers": "h[0:5]"});
    assert_eq!(server.put(TSDB, mesh).json()["warnings"], json!([]));
    for host in (0..10).map(|number| format!("h{number}")) {
        server.put(&format!("{TSDB}/producers/{host}"), "").ok();
        assert!(!list_of(&server, &host).contains(&host));
    }
    for refused in [
        json!({"strategy": "rotation"}),
        json!({"unlisted": "hash"}),
        json!({"producers": {"h1": {"pin": "h1"}}}),
    ] {
        server.patch(TSDB, refused).problem(422, "invalid_value");
    }
    let too_few = server.patch(TSDB, json!({"fanout": 10})).detail(422, "too_few_consumers");
    assert!(too_few.contains("`self: avoid` needs one more"), "{too_few}");
    server.patch(TSDB, json!({"self": "allow"})).ok();
    assert_eq!(server.get(TSDB).json().get("self"), None);
}

#[test]
fn a_hosts_entry_overrides_a_range_that_holds_it() {
    let server = Server::new(&[]);
    let range = json!({"id": "web[01:20]", "zone": "a", "weight": 5, "labels": {"os": "x"}});
    let own =
        [json!({"id": "web07", "weight": 10}), json!({"id": "web08", "weight": 1, "zone": "b"})];
    let document = |producers| json!({"consumers": "db[1:3]", "producers": producers});
    server.put(TSDB, document(json!([own[0], range, own[1], "web09"]))).ok();
    let producers = server.get(TSDB).json()["producers"].take();
    assert_eq!(producers["web07"], json!({"weight": 10, "zone": "a", "labels": {"os": "x"}}));
    assert_eq!(producers["web08"], json!({"zone": "b", "labels": {"os": "x"}}));
    assert_eq!(producers["web09"], producers["web10"]);
    for twice in
        [json!([range, "web[05:06]"]), json!([range, own[0], {"id": "web07", "weight": 3}])]
    {
        server.put(TSDB, document(twice)).problem(422, "conflicting_members");
    }
}
