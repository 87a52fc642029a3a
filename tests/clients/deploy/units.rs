//! The systemd units under their validator, and their commands with a stand-in for `systemctl`.

use std::fs;

use serde_json::json;

use crate::drivers::systemd::{Service, on_host, start_unit};
use crate::support::{Consumer, EXAMPLE, binary, eventually, run};
use crate::{Site, TSDB, shipped};

#[test]
#[ignore = "needs systemd-analyze"]
fn the_units_are_valid_and_the_drop_in_fetches() {
    let site = Site::new(&["--pool", EXAMPLE]);
    // The validator wants the program to exist.
    let unit = |name: &str| {
        let text = fs::read_to_string(shipped(&format!("systemd/{name}"))).unwrap();
        text.replace("Start=allot", &format!("Start={}", binary()))
            .replace("+allot", &format!("+{}", binary()))
    };
    let drop_in = unit("allot-list.conf");
    fs::create_dir(site.path("agent.service.d")).unwrap();
    fs::write(site.path("agent.service.d/allot-list.conf"), &drop_in).unwrap();
    fs::write(site.path("agent.service"), "[Service]\nExecStart=/bin/echo $ALLOT_CONSUMERS\n")
        .unwrap();
    let analyze =
        |arguments: &[&str]| run(site.command("systemd-analyze").args(arguments)).exits(0);
    let units = ["", "-probe", "-sync", "-watch", "-watch@", "-weigh"]
        .map(|end| format!("./allot{end}.service"));
    for name in &units {
        fs::write(site.path(name), unit(name)).unwrap();
    }
    let mut verify = vec!["verify", "--man=no", "./agent.service"];
    verify.extend(units.iter().map(String::as_str));
    assert_eq!(analyze(&verify).stderr, "");
    analyze(&["security", "--offline=true", "--threshold=20", "./allot.service"]);

    let command = drop_in.lines().find_map(|line| line.strip_prefix("ExecStartPre=+")).unwrap();
    run(site.command("sh").args(["-c", &command.replace("%H", "web-19").replace("/var/lib/", "")]))
        .ok();
    assert_eq!(site.read("allot-lists/tsdb.env"), site.env_of("web-19"));
}

#[test]
#[ignore = "needs setsid"]
fn a_list_that_kills_its_service_is_reported_and_a_rollback_starts_the_service_again() {
    let site = Site::new(&[]);
    site.api().put(TSDB, "{fanout: 1, consumers: good, producers: web-1}").ok();
    let script = "! grep -q bad allot-lists/tsdb.env && exec sleep 600";
    let service = Service::new(&site, "telegraf", script, None);
    let watcher = start_unit(&site, "allot-watch.service", "ALLOT_RESTART_WAIT=1");
    let awaits = |state: &str| {
        eventually(state, || {
            // This cuts the unit's splay short.
            if !service.actions().is_empty() {
                watcher.signal("HUP");
            }
            std::thread::sleep(std::time::Duration::from_millis(200));
            site.api().status()["producers"][state] == 1
        });
    };
    awaits("current");
    site.api().patch(TSDB, json!({"consumers": {"good": {"address": "bad"}}})).ok();
    awaits("failed");
    assert!(!service.is_active());
    run(on_host(&site, "allot").args(["rollback", "tsdb", "1"])).ok();
    awaits("current");
    assert!(service.is_active());
}

#[test]
#[ignore = "needs setsid"]
fn a_service_that_keeps_crashing_has_not_come_up_though_it_is_active() {
    let site = Site::new(&[]);
    let script = "while sleep 0.1; do echo crash >> units/looping.crashes; done";
    let service = Service::new(&site, "looping", script, None);
    let mut restart = on_host(&site, "allot-restart");
    run(restart.arg("looping").env("ALLOT_RESTART_WAIT", "2")).exits(1).says("did not stay up");
    assert!(service.is_active());
}

#[test]
#[ignore = "goes with the other units"]
fn the_prober_and_sync_run_on_the_packages_settings_and_outlive_a_hangup() {
    let (site, consumer) = (Site::new(&[]), Consumer::start());
    let settings = |name: &str| {
        fs::write(site.path(&format!("{name}.token")), &site.token).unwrap();
        let file = fs::read_to_string(shipped(&format!("debian/etc/{name}.env"))).unwrap();
        file.replace("\n#", "\n").replace("srv:_tsdb._tcp.example.org", "hosts:hosts --fanout 1")
    };
    fs::write(site.path("hosts"), &consumer.address).unwrap();
    let sync = start_unit(&site, "allot-sync.service", &settings("sync"));
    eventually("the pool is made", || site.api().get(TSDB).status == 200);
    let probe = start_unit(&site, "allot-probe.service", &settings("probe"));
    eventually("the prober reports", || site.api().status().get("reporters").is_some());
    for mut unit in [sync, probe] {
        unit.signal("HUP");
        assert_eq!(unit.terminate(), Some(0));
    }
}
