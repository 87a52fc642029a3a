//! The collection, as `ansible-galaxy` builds and installs it.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Ran, run};
use crate::{Site, TSDB, shipped};

const PUBLISH: &str = "
- hosts: localhost
  gather_facts: false
  tasks:
    - allot.fleet.pool:
        name: tsdb
        fanout: '{{ 2 }}'
        consumers: '{{ consumers }}'
        producers: '{{ groups.producers }}'
        keep: '{{ keep | default([]) }}'
        state: '{{ state | default(\"present\") }}'
        allow_mass_removal: '{{ allow | default(false) }}'
        token: '{{ lookup(\"env\", \"ALLOT_TOKEN\") }}'
      register: pool
    - debug: {msg: \"first={{ pool.assignments['web-01'].consumers | join(',') }}.\"}
      when: pool.assignments is defined
";

const RENDER: &str = "
- hosts: web-01
  gather_facts: false
  vars: {allot_token: '{{ lookup(\"env\", \"ALLOT_TOKEN\") }}'}
  tasks:
    - debug: {msg: \"first={{ lookup('allot.fleet.consumers', 'tsdb', who | default(inventory_hostname)) | join(',') }}.\"}
";

const ROLE: &str =
    "[{hosts: web-01, gather_facts: false, roles: [allot.fleet.allot], vars: {allot_pool: other}}]";

fn installed() -> Site {
    let site = Site::new(&[]);
    let galaxy = |arguments: &[&str]| {
        run(site.command("ansible-galaxy").arg("collection").args(arguments)).ok()
    };
    galaxy(&["build", &shipped("ansible")]);
    galaxy(&["install", "--offline", "allot-fleet-0.1.0.tar.gz"]);
    site
}

fn works_under(program: &str) {
    let site = installed();
    let play = |playbook: &str, mut variables: Value, flags: &str| -> Ran {
        fs::write(site.path("play.yml"), playbook).unwrap();
        variables["ansible_connection"] = "local".into();
        variables["ansible_python_interpreter"] = "{{ ansible_playbook_python }}".into();
        let mut command = site.command(program);
        command.args([
            "play.yml",
            "-vvv",
            "-i",
            &shipped("ansible/inventory.ini"),
            "-e",
            &variables.to_string(),
        ]);
        let ran = run(command.args(flags.split_whitespace()).env("ANSIBLE_NOCOLOR", "1"));
        assert!(!ran.stdout.contains(&site.token) && !ran.stderr.contains(&site.token));
        ran
    };
    let publish = |consumers: Value, flags| play(PUBLISH, json!({"consumers": consumers}), flags);
    let first = || {
        format!(
            "first={}.",
            site.api().get(&format!("{TSDB}/assignments/web-01?format=csv")).text().trim()
        )
    };

    let check = publish(json!(["a", "b", "c"]), "--check --diff").ok();
    assert!(check.contains("changed=1") && check.contains("+  a: {}"));
    site.api().get(TSDB).problem(404, "pool_not_found");
    assert!(
        publish(json!(["a", "b", "c"]), "").ok().contains(&first()) && check.contains(&first())
    );
    assert!(publish(json!("c b a"), "--diff").ok().contains("changed=0"));
    let diff = publish(json!(["b", "c", "d"]), "--diff").ok();
    assert!(diff.contains("-  a: {}") && diff.contains("+  d: {}"));
    assert!(
        publish(json!(["x", "y"]), "--check")
            .exits(2)
            .stdout
            .contains("removes or drains 3 of the 3")
    );

    let kept = play(PUBLISH, json!({"consumers": null, "keep": ["consumers"]}), "").ok();
    assert!(kept.contains("changed=0") && kept.contains(&first()));

    assert!(play(RENDER, json!({}), "").ok().contains(&first()));
    assert!(play(RENDER, json!({"who": "a/b"}), "").exits(2).stdout.contains("no producer `a/b`"));
    play(ROLE, json!({"allot_url": site.server.url, "allot_dest": site.path("list.env")}), "").ok();
    assert!(site.read("list.env").starts_with("ALLOT_CONSUMERS=192.0.2."));

    let retire =
        || play(PUBLISH, json!({"consumers": [], "state": "absent", "allow": true}), "--diff").ok();
    assert!(retire().contains("changed=1") && retire().contains("changed=0"));
}

#[test]
#[ignore = "needs ansible-galaxy and ansible-playbook"]
fn the_newest_ansible() {
    works_under("ansible-playbook");
}

#[test]
#[ignore = "needs ansible-galaxy and ansible-playbook-2.18"]
fn ansible_2_18() {
    works_under("ansible-playbook-2.18");
}

#[test]
#[ignore = "needs ansible-galaxy and ansible-doc"]
fn the_module_and_the_lookup_are_documented() {
    let site = installed();
    for (kind, name, option) in
        [("module", "pool", "allow_mass_removal"), ("lookup", "consumers", "field")]
    {
        let shown =
            run(site.command("ansible-doc").args(["-t", kind, &format!("allot.fleet.{name}")]))
                .ok();
        assert!(shown.contains(option) && shown.contains("EXAMPLES"), "{shown}");
    }
}
