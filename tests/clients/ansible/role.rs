//! The role and both playbooks, on 6 producers and 4 consumers.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::support::{Ran, names, run};
use crate::{Site, TSDB, shipped};

type Hosts = BTreeSet<String>;

fn web(numbers: impl IntoIterator<Item = u32>) -> Hosts {
    numbers.into_iter().map(|n| format!("web-{n:02}")).collect()
}

struct Fleet {
    site: Site,
    program: &'static str,
    inventory: String,
}

impl Fleet {
    fn new(program: &'static str) -> Self {
        let inventory = fs::read_to_string(shipped("ansible/inventory.ini")).unwrap();
        let mut fleet = Self { site: Site::new(&[]), program, inventory };
        // Every task starts Python once for each host, so the example's fleet would be slow.
        fleet.edit("web-[01:14]", "web-[01:06]");
        fleet
    }

    fn edit(&mut self, old: &str, new: &str) {
        assert!(self.inventory.contains(old));
        self.inventory = self.inventory.replace(old, new);
    }

    fn try_play(&self, playbook: &str, arguments: &[&str]) -> Ran {
        let site = &self.site;
        let _ = fs::remove_dir_all(site.path("restarted"));
        fs::create_dir(site.path("restarted")).unwrap();
        fs::write(site.path("inventory.ini"), &self.inventory).unwrap();
        let variables = json!({
            "ansible_connection": "local",
            "ansible_python_interpreter": "{{ ansible_playbook_python }}",
            "allot_url": site.server.url,
            "allot_dest": site.path("{{ inventory_hostname }}.env"),
            "allot_on_change": format!("touch {}", site.path("restarted/{{ inventory_hostname }}")),
        });
        let mut command = site.command(self.program);
        command.env("ANSIBLE_PIPELINING", "1").env("ANSIBLE_NOCOLOR", "1");
        command.env("ANSIBLE_CONFIG", shipped("ansible/ansible.cfg"));
        command.args([
            &shipped(&format!("ansible/{playbook}")),
            "-i",
            "inventory.ini",
            "-e",
            &variables.to_string(),
        ]);
        run(command.args(arguments))
    }

    /// The hosts that the recap shows as changed, and those where the handler ran.
    fn play(&self, playbook: &str, arguments: &[&str]) -> (Hosts, Hosts) {
        let output = self.try_play(playbook, &[arguments, &["-v"]].concat()).ok();
        assert!(!output.contains(&self.site.token));
        assert_eq!(output.matches("TASK [allot : Publish the pool]").count(), 1, "{output}");
        let recap = output.lines().skip_while(|line| !line.starts_with("PLAY RECAP"));
        let changed = recap.filter(|line| line.contains("changed=") && !line.contains("changed=0"));
        let restarted = fs::read_dir(self.site.path("restarted")).unwrap();
        (
            changed.map(|line| line.split(' ').next().unwrap().to_owned()).collect(),
            restarted.map(|file| file.unwrap().file_name().into_string().unwrap()).collect(),
        )
    }

    fn version(&self) -> u64 {
        self.site.api().get(TSDB).version()
    }

    fn assert_files_match(&self, hosts: Hosts) {
        for host in hosts {
            assert_eq!(self.site.read(&format!("{host}.env")), self.site.env_of(&host));
        }
    }
}

fn touches_only_what_changed(program: &'static str) {
    let mut fleet = Fleet::new(program);
    let both = |hosts: Hosts| (hosts.clone(), hosts);
    assert_eq!(fleet.play("site.yml", &["--check"]), (web(1..=6), web([])));
    fleet.site.api().get(TSDB).problem(404, "pool_not_found");
    assert_eq!(fleet.play("site.yml", &[]), both(web(1..=6)));
    fleet.assert_files_match(web(1..=6));
    let described = json!({"address": "192.0.2.3:4242", "weight": 2, "zone": "2"});
    assert_eq!(fleet.site.api().get(TSDB).json()["consumers"]["tsdb-3"], described);

    assert_eq!(fleet.play("site.yml", &[]), both(web([])));
    assert_eq!(
        fleet.play("site.yml", &["--limit", "web-03", "-e", "allot_fanout=2"]),
        both(web([]))
    );
    let first = "tsdb-1 allot_address=192.0.2.1:4242 allot_zone=1\n";
    fleet.edit(first, "");
    fleet.edit(
        "\n[producers]\nweb-[01:06]",
        &format!("{first}[producers]\nweb-[04:06]\nweb-[01:03]"),
    );
    assert_eq!((fleet.play("site.yml", &[]), fleet.version()), (both(web([])), 1));

    fleet.edit("web-[01:03]", "web-[01:03]\nweb-07");
    assert_eq!(fleet.play("site.yml", &["-e", "batch_size=3"]), both(web([7])));

    let holders: Hosts =
        names(&fleet.site.api().get(&format!("{TSDB}/consumers/tsdb-1")).json()["producers"])
            .into_iter()
            .collect();
    assert!((3..=4).contains(&holders.len()));
    fleet.edit(first, "");
    assert_eq!(
        (fleet.play("site.yml", &["--check"]), fleet.version()),
        ((holders.clone(), web([])), 2)
    );
    assert_eq!(fleet.play("site.yml", &["-e", "batch_size=3"]), both(holders));
    fleet.assert_files_match(web(1..=7));

    fleet.edit("web-07", "web-07 allot_zone=2 allot_weight=3 allot_producer_weight=2");
    let failing =
        r#"{"allot_check_in": true, "allot_on_change": "test {{ inventory_hostname }} != web-07"}"#;
    fs::remove_file(fleet.site.path("web-07.env")).unwrap();
    fleet.try_play("site.yml", &["-e", failing]).exits(2);
    let states = json!({"current": 6, "behind": 0, "failed": 1, "unknown": 0});
    assert_eq!(fleet.site.api().status()["producers"], states);
    let error = fleet.site.api().status_of("web-07")["error"].take();
    assert!(
        error
            .as_str()
            .unwrap()
            .starts_with("the task 'Run the command for a changed list' failed: ")
    );
    let described = json!({"weight": 2, "zone": "2"});
    assert_eq!(fleet.site.api().get(TSDB).json()["producers"]["web-07"], described);

    let refused = fleet.try_play("site.yml", &["-e", "allot_fanout=9"]).exits(2);
    assert!(refused.stdout.contains("add consumers or lower the fanout"));
}

fn adopts_without_a_restart(program: &'static str) {
    let mut fleet = Fleet::new(program);
    let formula = r#"{{ [groups.consumers[groups.producers.index(inventory_hostname) // 4], "192.0.2.4:4242"] }}"#;
    fleet.edit("allot_fanout=2", &format!("allot_fanout=2\ncurrent_consumers={formula}"));
    for (index, host) in web(1..=6).iter().enumerate() {
        let primary = format!("192.0.2.{}:4242", 1 + index / 4);
        let today = format!("ALLOT_CONSUMERS={primary},192.0.2.4:4242\nALLOT_PRIMARY={primary}\n");
        fs::write(fleet.site.path(&format!("{host}.env")), today).unwrap();
    }
    assert_eq!(fleet.play("adopt.yml", &["-e", "allot_mode=u+r"]).1, web([]));
    assert_eq!(fleet.play("site.yml", &["-e", "allot_mode=u+r"]), (web([]), web([])));
    fleet.assert_files_match(web(1..=6));
}

#[test]
#[ignore = "needs ansible-playbook"]
fn the_newest_ansible() {
    touches_only_what_changed("ansible-playbook");
    adopts_without_a_restart("ansible-playbook");
}

#[test]
#[ignore = "needs ansible-playbook-2.18"]
fn ansible_2_18() {
    touches_only_what_changed("ansible-playbook-2.18");
    adopts_without_a_restart("ansible-playbook-2.18");
}

#[test]
#[ignore = "needs ansible-lint"]
fn the_role_passes_the_linter() {
    let site = Site::new(&[]);
    run(site.command("cp").args(["-R", &shipped("ansible"), "."])).ok();
    let mut lint = site.command("ansible-lint");
    run(lint
        .args(["--offline", "--strict", "--profile=production"])
        .current_dir(site.path("ansible")))
    .ok();
}
