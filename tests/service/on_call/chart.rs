//! The chart of a pool's recent past.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::paced;
use crate::TSDB;
use crate::support::{Answer, Database, Server, assert_in_order, eventually, retimed};

on_both_databases!(one_look_tells_what_happened_last_night);

/// Returns the export of a pool that had a rollout, a drain and an outage, in that order.
fn eventful_past() -> String {
    let database = Database::sqlite();
    let server = Server::on(&database);
    let mut document = paced("1h");
    document["health"] = json!({"after": "100ms", "back": "100ms"});
    server.put(TSDB, document).ok();
    server
        .patch(&format!("{TSDB}?reason=capacity"), json!({"consumers": {"db-11": {"weight": 8}}}))
        .ok();
    server.post(&format!("{TSDB}/rollout/finish"), "").ok();
    server.put(&format!("{TSDB}/consumers/db-1/drain?rollout=now&reason=new+disks"), "").ok();
    server.delete(&format!("{TSDB}/consumers/db-1/drain?rollout=now")).ok();
    eventually("db-2 is out", || {
        let report = json!({"version": 5, "down": {"db-2": "refused"}});
        server.put(&format!("{TSDB}/probes/one"), report).ok();
        server.get(TSDB).version() == 6
    });
    database.export()
}

fn whole_chart(server: &Server, query: &str) -> Answer {
    let page = || server.get(&format!("/pools/tsdb{query}")).ok();
    eventually("the chart is whole", || !page().words().contains("Load the page again"));
    page()
}

/// Returns the left edge and the width of each bar of a class, in percent.
fn bars(page: &Answer, class: &str) -> Vec<[f64; 2]> {
    let number = |rest: &str, name: &str| {
        rest.split_once(&format!(" {name}=\""))
            .unwrap()
            .1
            .split('%')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    page.text()
        .split(&format!("<rect class=\"{class}\""))
        .skip(1)
        .map(|rest| [number(rest, "x"), number(rest, "width")])
        .collect()
}

fn one_look_tells_what_happened_last_night(database: Database) {
    let times = [72, 18, 12, 9, 6, 3]
        .map(|hours| format!("{:.3}", Timestamp::now() - SignedDuration::from_hours(hours)));
    database.import(&retimed(&eventful_past(), &times)).ok();
    let server = Server::on(&database);
    let page = whole_chart(&server, "");
    assert!(!page.text().contains("<script"));

    for (class, wanted) in
        [("rollouts", [25.0, 25.0]), ("drains", [62.5, 12.5]), ("outages", [87.5, 12.5])]
    {
        let [bar] = bars(&page, class)[..] else { panic!("not one bar of {class}") };
        assert!(
            bar.iter().zip(wanted).all(|(drawn, wanted)| (drawn - wanted).abs() < 2.0),
            "{class}: {bar:?}"
        );
    }
    let report = server.get(&format!("{TSDB}/report?version=2")).json();
    let share = report["consumers"]["db-1"]["share"].as_f64().unwrap();
    let changed = (2..=6).map(|version| {
        let generation = server.get(&format!("{TSDB}/generations/{version}")).json();
        generation["changes"]["producers_changed"].as_array().unwrap().len()
    });
    assert_in_order(
        &page.words(),
        &[
            "Busiest consumer over its share. The highest was db-",
            &format!("at {:.0}%: a load of 21 for a share of {share}, in lists", 2100.0 / share),
            &format!("Lists changed: {} in all", changed.sum::<usize>()),
            "db-2 down, from version 6",
            "for 3h db-1 drained, from version 4, a drain by anonymous: new disks",
            "for 6h Rollout for version 2, a patch by anonymous: capacity",
        ],
    );
    let columns =
        Vec::from_iter(page.links().into_iter().filter(|link| link.contains("history?since=")));
    assert!(server.get(&columns[0][2..]).ok().words().contains("1 consumer added (db-11)"));
    assert!(
        [2, 4, 6]
            .iter()
            .all(|version| page.links().contains(&format!("../pools/tsdb/history/{version}")))
    );

    let last_hour = whole_chart(&server, "?past=1h");
    assert_eq!(
        (bars(&last_hour, "rollouts"), bars(&last_hour, "outages")),
        (vec![], vec![[0.0, 100.0]])
    );
}
