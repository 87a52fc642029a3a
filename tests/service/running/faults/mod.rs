//! Writers, readers, a reporter and real watchers on two replicas, while everything around them
//! fails.
//!
//! What the clients saw is then checked against the history that survived. `ALLOT_TEST_FAULTS` sets
//! the number of faults; many are dealt in rounds, several at once, each on a database of its own.

mod clients;
mod fleet;
mod past;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

use clients::{Clients, FAILING, Sighting, UNDER_REPAIR, Watcher};
use fastrand::Rng;
use fleet::{Fault, Fleet};
use past::Past;
use serde_json::{Value, json};

use crate::support::{Database, Server, eventually, names, pool, run};
use crate::{TABLE, TSDB};

const ROUND: usize = 50;
const ROUNDS_AT_ONCE: usize = 6;

#[test]
fn nothing_is_lost_and_nobody_goes_back_on_sqlite() {
    deal_faults(|| vec![Database::sqlite()], &Fault::ANYWHERE);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn nothing_is_lost_and_nobody_goes_back_on_postgres() {
    let with_standby = || {
        let primary = Database::postgres();
        let standby = primary.standby();
        vec![primary, standby]
    };
    deal_faults(with_standby, &[&Fault::ANYWHERE[..], &Fault::OF_A_SERVER].concat());
}

fn deal_faults(databases: fn() -> Vec<Database>, kinds: &[Fault]) {
    let count = std::env::var("ALLOT_TEST_FAULTS").map_or(2 * kinds.len(), |n| n.parse().unwrap());
    let mut faults: Vec<_> = kinds.iter().copied().cycle().take(count).collect();
    Rng::with_seed(0).shuffle(&mut faults);
    let (rounds, tally) = (Mutex::new(faults.chunks(ROUND).zip(0..)), Mutex::new(BTreeMap::new()));
    let next_round = || rounds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..ROUNDS_AT_ONCE {
            scope.spawn(|| {
                while let Some((faults, seed)) = next_round() {
                    for (what, count) in round(Fleet::on(databases()), faults, seed) {
                        *tally.lock().unwrap().entry(what).or_insert(0) += count;
                    }
                }
            });
        }
    });
    println!("{count} faults of {} kinds: {:?}", kinds.len(), tally.into_inner().unwrap());
}

fn round(mut fleet: Fleet, faults: &[Fault], seed: u64) -> [(&'static str, usize); 8] {
    let clients = &Clients::of(fleet.ports);
    let mut document = pool(20, 8);
    document["health"] = json!({"after": "300ms", "back": "10ms"});
    (document["rollout"], document["lease"]) =
        (json!({"batch": 2, "interval": "200ms"}), "5s".into());
    clients.replicas[0].put(TSDB, document).ok();
    // A replica that has never seen a pool cannot know that it is missing from emptied tables.
    clients.replicas[1].get(TSDB).ok();
    let watchers = ["web-1", "web-2"].map(|producer| Watcher::start(producer, fleet.ports));
    let (writes, reads) = std::thread::scope(|scope| {
        let finish = clients.until_dropped();
        let writers = [1, 2, 3].map(|seed| scope.spawn(move || clients.write(seed)));
        let readers = [4, 5].map(|seed| scope.spawn(move || clients.read(seed)));
        scope.spawn(|| clients.repair(6));
        scope.spawn(|| clients.report(7));
        let mut rng = Rng::with_seed(seed);
        for &fault in faults {
            fleet.suffer(fault, &mut rng);
            let before = clients.newest();
            eventually(&format!("a write succeeds after {fault:?}"), || clients.newest() > before);
        }
        eventually(
            "a step is taken, an enrolment expires, and a consumer goes and comes back",
            || {
                sleep(Duration::from_millis(200));
                let actions = "SELECT COUNT(DISTINCT action) FROM pool_generations WHERE action IN ('step', 'expire', 'down', 'up')";
                fleet.database().sql(actions).unwrap() == [4]
            },
        );
        drop(finish);
        (
            writers.map(|writer| writer.join().unwrap()).concat(),
            readers.map(|reader| reader.join().unwrap()).concat(),
        )
    });

    let database = fleet.database();
    run(&mut database.command("verify")).ok();
    let survivor = Server::on(database);
    // No write of allot's own may come between the reads below.
    let at_rest = json!({"rollout": null, "lease": null, "health": {"after": "1h", "back": "1h"}});
    survivor.patch(&format!("{TSDB}?rollout=now"), at_rest).ok();
    let past = Past::of(survivor, &database.export(), &fleet.lost_histories);
    let [steps, sweeps] = ["step", "expire"].map(|action| generations_of(&past.rows, action));
    assert_none_is_lost(&past, &writes, &assert_none_expired_early(&past.rows, &sweeps));
    assert_only_undrain_ends_a_drain(&past);
    let outages = assert_only_reports_decide_who_is_down(&past);
    assert!(
        past.rows
            .array_windows()
            .all(|[a, b]| a["created_at"].as_str() <= b["created_at"].as_str())
    );
    assert!(
        steps
            .iter()
            .all(|(_, changes)| (1..=2).contains(&names(&changes["producers_changed"]).len()))
    );
    assert!(steps.array_windows().all(|[(first, _), (second, _)]| second - first >= 200));
    assert_each_version_has_one_answer(&past, &reads);
    let followed = watchers.map(|watcher| watcher.assert_never_went_back(&past));
    assert!(writes.len() >= faults.len() && !reads.is_empty());
    [
        ("acknowledged writes", writes.len()),
        ("generations", past.rows.len()),
        ("versions that restores lost", past.versions().count() - past.rows.len()),
        ("steps", steps.len()),
        ("sweeps", sweeps.len()),
        ("outages", outages),
        ("reads", reads.len()),
        ("lists that watchers got", followed.iter().sum()),
    ]
}

/// The time in milliseconds, and the changes, of each generation with this action.
fn generations_of(history: &[Value], action: &str) -> Vec<(i64, Value)> {
    let describe = |row: &Value| {
        let time: jiff::Timestamp = row["created_at"].as_str().unwrap().parse().unwrap();
        (time.as_millisecond(), serde_json::from_str(row["changes"].as_str().unwrap()).unwrap())
    };
    history.iter().filter(|row| row["action"] == action).map(describe).collect()
}

/// Gives those that expired. Each had enrolled, and none expired twice.
fn assert_none_expired_early(history: &[Value], sweeps: &[(i64, Value)]) -> Vec<String> {
    let of = |field| {
        move |(time, changes): &(i64, Value)| {
            Vec::from_iter(names(&changes[field]).into_iter().map(|id| (id, *time)))
        }
    };
    let mut enrolled: BTreeMap<_, _> =
        generations_of(history, "enroll").iter().flat_map(of("producers_added")).collect();
    let expired = sweeps.iter().flat_map(of("producers_removed")).map(|(id, time)| {
        assert!(time - enrolled.remove(&id).unwrap() >= 5_000, "{id} expired early");
        id
    });
    expired.collect()
}

/// Only a restore of an older export may lose a write, and then its version says so.
fn assert_none_is_lost(past: &Past, writes: &[(String, u64)], expired: &[String]) {
    let roster = past.survivor.get(&format!("{TSDB}/producers")).json();
    for (id, version) in writes {
        past.get(&format!("{TABLE}/{id}"), *version).ok();
        assert!(
            roster["producers"].get(id).is_some() || expired.contains(id) || past.is_lost(*version),
            "{id} was acknowledged and is gone"
        );
    }
}

fn assert_only_undrain_ends_a_drain(past: &Past) {
    let (mut is_drained, mut users) = (false, Vec::new());
    for row in &past.rows {
        is_drained = row["action"] == "drain" || is_drained && row["action"] != "undrain";
        let path = format!("{TSDB}/consumers/{UNDER_REPAIR}");
        let answer = past.get(&path, row["version"].as_u64().unwrap());
        let now =
            if answer.status == 404 { Vec::new() } else { names(&answer.json()["producers"]) };
        assert!(!is_drained || now.iter().all(|id| users.contains(id)), "{}", row["version"]);
        users = now;
    }
}

/// Gives the number of outages.
fn assert_only_reports_decide_who_is_down(past: &Past) -> usize {
    let (mut is_down, mut holders, mut outages) = (false, Value::Null, 0);
    for row in &past.rows {
        let version = row["version"].as_u64().unwrap();
        let changes: Value = serde_json::from_str(row["changes"].as_str().unwrap()).unwrap();
        if row["action"] == "down" || row["action"] == "up" {
            is_down = !is_down;
            assert_eq!(row["action"] == "down", is_down, "{version}");
            assert_eq!(changes["consumers_changed"], json!([FAILING]), "{version}");
        }
        if row["action"] == "down" {
            assert_eq!(changes["producers_changed"], holders, "{version}");
            outages += 1;
        }
        let consumer = past.get(&format!("{TSDB}/consumers/{FAILING}"), version).json();
        assert_eq!(consumer["down"] == true, is_down, "{version}");
        assert!(!is_down || consumer["load"] == 0, "{version}");
        holders = consumer["producers"].clone();
    }
    outages
}

fn assert_each_version_has_one_answer(past: &Past, reads: &[Sighting]) {
    let mut answers = BTreeMap::<_, BTreeSet<_>>::new();
    for (path, version, body) in reads {
        answers.entry((path, *version)).or_default().insert(body);
    }
    for ((path, version), bodies) in answers {
        assert_eq!(bodies, [&past.get(path, version).ok().body].into(), "{path} at {version}");
    }
}
