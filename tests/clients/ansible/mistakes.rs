//! Inventories and plays that must not publish, and commands that must not be lost.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, run};
use crate::{Site, TSDB, shipped};

const ZONED: &str = "[consumers]\na allot_zone=x\nb allot_zone=x\nc allot_zone=y\n\
    [producers]\np current_consumers=a,b\n[producers:vars]\nallot_fanout=2\n";

struct Controller {
    site: Site,
    program: &'static str,
    /// Ansible itself then refuses a broken inventory, which saves the role from reading it again.
    is_strict: bool,
}

impl Controller {
    fn run(&self, inventory: &str, playbook: &str, arguments: &[&str]) -> Ran {
        let site = &self.site;
        fs::write(site.path("inventory.ini"), inventory).unwrap();
        let variables = json!({
            "ansible_connection": "local",
            "ansible_python_interpreter": "{{ ansible_playbook_python }}",
            "allot_url": site.server.url,
            "allot_dest": site.path("{{ allot_pool }}.env"),
        });
        let mut command = site.command(self.program);
        command.env("ANSIBLE_PIPELINING", "1").env("ANSIBLE_ROLES_PATH", shipped("ansible/roles"));
        command.env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", self.is_strict.to_string());
        run(command
            .args([playbook, "-i", "inventory.ini", "-e", &variables.to_string()])
            .args(arguments))
    }

    fn play(&self, inventory: &str, mut play: Value) -> Ran {
        (play["hosts"], play["gather_facts"]) = ("producers".into(), false.into());
        fs::write(self.site.path("play.yml"), json!([play]).to_string()).unwrap();
        self.run(inventory, "play.yml", &[])
    }

    fn assert_nothing_is_published(&self) {
        self.site.api().get(TSDB).problem(404, "pool_not_found");
    }
}

fn assert_fails_with(ran: Ran, text: &str) {
    let ran = ran.exits(2);
    assert!(
        (ran.stdout.clone() + &ran.stderr).contains(text),
        "no {text:?} in {}{}",
        ran.stdout,
        ran.stderr
    );
}

fn a_slip_publishes_nothing(controller: &Controller) {
    for (old, new, cause) in [
        (
            "a allot_zone=x",
            "a allot_zone=x allot_address='{{ ansible_default_ipv4.address }}:4242'",
            "allot_address of a",
        ),
        ("c allot_zone=y", "c allot_zone='{{ rakc }}'", "allot_zone of c"),
        ("[consumers]", "[relays]", "set allot_consumer_group"),
        ("[producers:vars]", "[consumers:vars]", "set allot_fanout to 2"),
    ] {
        assert_fails_with(
            controller.play(&ZONED.replace(old, new), json!({"roles": ["allot"]})),
            cause,
        );
    }
    controller.play(ZONED, json!({"check_mode": true, "roles": ["allot"]})).ok();
    controller.assert_nothing_is_published();
}

fn part_of_an_inventory_publishes_nothing(controller: &Controller) {
    let (site, playbook) = (&controller.site, shipped("ansible/site.yml"));
    fs::write(site.path("more.yml"), "consumers: {hosts: {d: {allot_zone: y}").unwrap();
    let ran = controller.run(ZONED, &playbook, &["-i", "more.yml"]);
    assert_fails_with(ran, "only part of the inventory");

    let flaky = "#!/bin/sh\nmkdir \"$0.tried\" && exit 1\n\
        echo '{\"consumers\": [\"d\"], \"_meta\": {\"hostvars\": {}}}'\n";
    fs::write(site.path("cloud"), flaky).unwrap();
    run(site.command("chmod").args(["+x", "cloud"])).ok();
    assert_fails_with(controller.run(ZONED, &playbook, &["-i", "cloud"]), "it lacks d");
    controller.assert_nothing_is_published();
}

fn an_adopted_list_is_given_up_only_on_request(controller: &Controller) {
    let adopt = shipped("ansible/adopt.yml");
    assert_fails_with(controller.run(ZONED, &adopt, &[]), "`spread: none`");
    controller.assert_nothing_is_published();
    let output = controller.run(ZONED, &adopt, &["-e", "allot_adopt_anyway=true"]).ok();
    assert!(output.contains("1 lists changed, 1 moves"), "{output}");
}

fn each_pool_runs_its_own_command_until_it_succeeds(controller: &Controller) {
    let site = &controller.site;
    let role = |pool: &str| {
        let command =
            format!("sh -c 'cd {} && test -e allowed && echo {pool} >> runs'", site.path(""));
        json!({"role": "allot", "vars": {"allot_pool": pool, "allot_on_change": command}})
    };
    let inventory =
        ZONED.replace("c allot_zone=y", "c allot_zone=y allot_address=http://c/w?d=m&r=x");
    let play = || controller.play(&inventory, json!({"roles": [role("one"), role("two")]}));
    play().exits(2);
    fs::write(site.path("allowed"), "").unwrap();
    play().ok();
    assert_eq!(site.read("runs"), "one\ntwo\n");
    let list = |pool| site.api().get(&format!("/v1/pools/{pool}/assignments/p?format=env")).text();
    assert_eq!(site.read("one.env"), list("one"));

    fs::remove_file(site.path("one.env")).unwrap();
    play().ok();
    assert_eq!(site.read("runs"), "one\ntwo\none\n");
}

fn all_hold_under(program: &'static str) {
    let mut controller = Controller { site: Site::new(&[]), program, is_strict: false };
    part_of_an_inventory_publishes_nothing(&controller);
    a_slip_publishes_nothing(&controller);
    controller.is_strict = true;
    an_adopted_list_is_given_up_only_on_request(&controller);
    each_pool_runs_its_own_command_until_it_succeeds(&controller);
}

#[test]
#[ignore = "needs ansible-playbook"]
fn the_newest_ansible() {
    all_hold_under("ansible-playbook");
}

#[test]
#[ignore = "needs ansible-playbook-2.18"]
fn ansible_2_18() {
    all_hold_under("ansible-playbook-2.18");
}
