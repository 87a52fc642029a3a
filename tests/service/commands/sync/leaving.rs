//! In a pool with a rollout, `sync --watch` empties a consumer before it removes it.

use serde_json::{Value, json};

use super::Desk;
use crate::support::{eventually, names, pool};
use crate::{TABLE, TSDB};

const WATCH: &str = "--consumers csv:c --grace 0";

fn paced(interval: &str) -> Desk {
    let (desk, mut document) = (Desk::new(), pool(40, 6));
    document["rollout"] = json!({"batch": 2, "interval": interval});
    document["consumers"] = json!(["db-[1:6]", {"id": "db-6", "weight": 2}]);
    desk.server.put(TSDB, document).ok();
    desk
}

impl Desk {
    fn last(&self) -> Value {
        self.members("consumers")["db-6"].take()
    }

    fn load_of_last(&self) -> u64 {
        self.server.get(&format!("{TSDB}/consumers/db-6")).json()["load"].as_u64().unwrap()
    }

    fn lists(&self) -> Value {
        let table = self.server.get(TABLE).json();
        table["assignments"]
            .as_object()
            .unwrap()
            .values()
            .map(|it| it["consumers"].clone())
            .collect()
    }

    fn steer(&self, control: &str) {
        self.server.post(&format!("{TSDB}/rollout/{control}"), "").ok();
    }
}

#[test]
fn it_goes_at_the_pace_of_the_rollout_and_may_come_again() {
    let desk = paced("0s");
    let load = desk.load_of_last();
    let _watcher = desk.save("c", "id\ndb-[1:5]").watch(WATCH);
    eventually("it is removed", || desk.last().is_null());
    let history = desk.server.get(&format!("{TSDB}/generations")).json();
    let generations = history["generations"].as_array().unwrap();
    let changed = generations.iter().map(|it| it["changes"]["moves"].as_u64().unwrap());
    assert_eq!((changed.clone().max(), changed.sum::<u64>()), (Some(2), load));

    assert!(!desk.log().contains("in version 2"), "it warns of its own write: {}", desk.log());
    desk.save("c", "id\ndb-[1:6]");
    eventually("it is added", || desk.last() == json!({}));
    eventually("it gets lists again", || desk.load_of_last() == 20);
}

#[test]
fn one_that_returns_gets_its_places_back_even_from_another_watcher() {
    let desk = paced("1h");
    let (before, load) = (desk.lists(), desk.load_of_last());
    let watcher = desk.save("c", "id\ndb-[1:5]").watch(WATCH);
    eventually("it is leaving", || desk.last() == json!({"weight": 2, "leaving": true}));
    drop(watcher);
    assert_eq!(desk.load_of_last(), load - 2);
    desk.steer("pause");

    let _watcher = desk.save("c", "id,address\ndb-[1:5],\ndb-6,new:1").watch(WATCH);
    eventually("it stays", || desk.last() == json!({"weight": 2, "address": "new:1"}));
    desk.steer("finish");
    assert_eq!(desk.lists(), before);
}

#[test]
fn a_drain_outlasts_its_return_and_a_single_run_does_not_wait() {
    let desk = paced("1h");
    let watcher = desk.save("c", "id\ndb-[1:5]").watch(WATCH);
    eventually("it is leaving", || desk.last()["leaving"] == true);
    desk.server.put(&format!("{TSDB}/consumers/db-6/drain"), "").ok();
    desk.save("c", "id\ndb-[1:6]");
    eventually("it stays", || desk.last() == json!({"weight": 2}));
    assert_eq!(desk.server.get(&format!("{TSDB}/consumers/db-6")).json()["drained"], true);
    drop(watcher);

    let rollback = desk.server.post(&format!("{TSDB}/rollback?to=2"), "").ok();
    assert!(rollback.text().contains("two_writers"));
    assert_eq!(desk.last()["leaving"], true);
    desk.save("c", "id\ndb-[1:5]").sync("--consumers csv:c").ok();
    assert_eq!(names(&desk.members("consumers")).len(), 5);
    desk.server
        .patch(TSDB, json!({"consumers": {"bd-1": {"leaving": true}}}))
        .problem(422, "invalid_value");
}
