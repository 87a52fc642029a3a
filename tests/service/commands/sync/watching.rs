//! `sync --watch`, and the members that must not hold it up.

use serde_json::json;

use super::Desk;
use crate::TSDB;
use crate::support::{eventually, names};

#[test]
fn a_watcher_adds_at_once_and_removes_only_after_the_grace() {
    let desk = Desk::new();
    let watch = |grace| desk.watch(&format!("--consumers hosts:c --grace {grace}"));
    let has = |id: &str| desk.server.get(&format!("{TSDB}/consumers/{id}")).status == 200;
    desk.save("c", "a\nb\nc\nd");
    let mut patient = watch("1h");
    eventually("the pool is made", || has("d"));
    desk.save("c", "");
    desk.logs("has no members");
    desk.save("c", "a\nb\nc\ne");
    desk.logs("follows its sources again");
    assert!(has("d") && has("e"));
    assert_eq!(patient.terminate(), Some(0));

    let _hasty = watch("0.2");
    eventually("the absent one is removed", || !has("d"));
    desk.save("c", "f\ng\ni");
    desk.logs("mass_removal");
    desk.save("c", "f\ng\ni\nh");
    eventually("a newcomer passes the refused removal", || has("h"));
    desk.server.delete(&format!("{TSDB}?allow=mass_removal")).ok();
    desk.logs("was retired");
    assert!(!has("h"));
}

#[test]
fn an_odd_consumer_stays_as_it_is_and_the_others_follow() {
    let (desk, start) = (Desk::new(), "id,address,zone\na,h:1,x\nb,h:2,x\nc,h:3,y\n");
    desk.save("c", start).sync("--fanout 2 --consumers csv:c").ok();
    let _watcher = desk.watch("--consumers csv:c --grace 0");
    let member = |port: usize, zone| json!({"address": format!("h:{port}"), "zone": zone});
    for (round, (old, new, cause)) in [
        ("y\n", "y\nd,h:4,", "`d` has no zone"),
        ("h:3,y", "h:4,", "`c` has no zone"),
        ("y\n", "y\n0,h:3,y", "`0` has the same address as `c`"),
        ("y\n", "y\nd,h:4,y\ne,h:4,y", "`e` has the same address as `d`"),
        ("h:3,y", "h:4,\nd,h:3,y", "`d` has the same address as `c`"),
        ("y\n", "y\nB,h:4,y", "`B` and `b` differ only"),
        ("h:3,y", "h:4,#REF!", "line 4: the column `zone`"),
        ("c,h:3", "#N/A,h:3", "line 4: the column `id`"),
        ("y\n", "y\nc,h:4,y", "`c` is described twice"),
        ("b,h:2,x\nc,h:3,y", "", "too_few_consumers"),
    ]
    .into_iter()
    .enumerate()
    {
        desk.save("c", start);
        desk.comes_to_have(
            "consumers",
            json!({"a": member(1, "x"), "b": member(2, "x"), "c": member(3, "y")}),
        );
        desk.save("c", start.replace(old, new).replace("h:1,", &format!("h:{},", 10 + round)));
        let expected =
            json!({"a": member(10 + round, "x"), "b": member(2, "x"), "c": member(3, "y")});
        desk.logs(cause);
        desk.comes_to_have("consumers", expected);
        desk.sync("--consumers csv:c").exits(1);
    }
    eventually("it keeps saying why", || desk.log().matches("too_few_consumers").count() > 1);
}

#[test]
fn a_pool_gets_zones_once_every_consumer_has_one() {
    let desk = Desk::new();
    desk.save("c", "id\na\nb\nc").sync("--consumers csv:c").ok();
    let _watcher = desk.save("c", "id,zone\na,\nb,\nc,\nd,x\ne,").watch("--consumers csv:c");
    desk.logs("`d` has a zone, but most have none");
    assert_eq!(names(&desk.members("consumers")), ["a", "b", "c", "e"]);
    desk.save("c", "id,zone,weight\na,x,2\nb,x,\nc,y,\ne,,").logs("these have no zone: `e`");
    desk.comes_to_have("consumers", json!({"a": {"weight": 2}, "b": {}, "c": {}, "e": {}}));
    desk.save("c", "id,zone\na,x\nb,x\nc,y\ne,y").logs("follows its sources again");
    assert_eq!(desk.members("consumers")["e"], json!({"zone": "y"}));
}

#[test]
fn an_odd_producer_does_not_hold_up_the_others() {
    let desk = Desk::new();
    desk.server.put(TSDB, json!({"consumers": "a b c"})).ok();
    desk.server.put(&format!("{TSDB}/producers/guest"), "").ok();
    let _watcher = desk.save("p", "id,weight,note\np,2,\nq,0,\nGuest,,").watch("--producers csv:p");
    desk.comes_to_have("producers", json!({"p": {"weight": 2}}));
    desk.logs("`q` has the weight 0");
    eventually("it says so again", || desk.log().matches("`Guest` and `guest`").count() > 1);
    assert_eq!(desk.log().matches("not used: `note`").count(), 1);
}

#[test]
fn an_odd_successor_does_not_end_the_grace() {
    let (desk, start) = (Desk::new(), "id,address,zone,weight\na,h:1,x,\nb,h:2,x,\nc,h:3,y,");
    desk.save("c", start).sync("--fanout 2 --consumers csv:c").ok();
    let _watcher =
        desk.save("c", start.replace("c,h:3,y,", "d,h:3,,\ne,,y,")).watch("--consumers csv:c");
    desk.logs("`d` has no zone");
    assert_eq!(names(&desk.members("consumers")), ["a", "b", "c", "e"]);
}

#[test]
fn a_removal_that_changes_too_many_lists_waits_alone() {
    let desk = Desk::new();
    desk.server.put(TSDB, json!({"consumers": "a b c d", "producers": "p[1:20]"})).ok();
    desk.save("c", "id,weight\n[a:c],\nspare,0");
    let _watcher = desk.watch("--consumers csv:c --grace 0 --max-changed 5");
    desk.logs("cannot take out `d`");
    assert_eq!(names(&desk.members("consumers")), ["a", "b", "c", "d", "spare"]);
}
