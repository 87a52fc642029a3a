//! The Puppet class, judged by `--detailed-exitcodes`: 0 for no change, 2 for a change, 4 for a failure.

use serde_json::json;

use crate::support::{EXAMPLE, run};
use crate::{Site, TSDB, shipped};

#[test]
#[ignore = "needs puppet, with facter's cloud probes blocked as .ci/install does it"]
fn the_second_run_changes_nothing_and_a_rollback_is_picked_up() {
    let blocklist = std::fs::read_to_string("/etc/facter/facter.conf").unwrap_or_default();
    assert!(blocklist.contains("ec2_metadata"), "facter would probe cloud metadata addresses");

    let site = Site::new(&["--pool", EXAMPLE]);
    let url = site.server.url.replace("://", &format!("://puppet:{}@", site.token));
    let manifest = format!(
        "class {{ 'allot': url => '{url}', pool => 'tsdb', path => '{}' }}",
        site.path("list")
    );
    let apply = |code| {
        let mut puppet = site.command("puppet");
        puppet.args([
            "apply",
            "--detailed-exitcodes",
            "--certname=web-19",
            "--modulepath",
            &shipped("puppet"),
        ]);
        puppet.args(
            ["confdir", "vardir", "codedir", "logdir", "rundir", "publicdir", "ssldir"]
                .map(|name| format!("--{name}={}", site.path(name))),
        );
        run(puppet.args(["-e", &manifest])).exits(code);
        site.read("list")
    };
    let first = site.env_of("web-19");
    assert_eq!([apply(2), apply(0)], [&*first; 2]);
    site.api().patch(TSDB, json!({"producers": {"web-19b": {}}})).ok();
    apply(0);
    site.api().patch(TSDB, json!({"consumers": {"tsdb-09": null}})).ok();
    assert_eq!(apply(2), site.env_of("web-19"));
    site.api().post(&format!("{TSDB}/rollback?to=1"), "").ok();
    assert_eq!(apply(2), first);
    site.api().delete(&format!("{TSDB}?allow=mass_removal")).ok();
    assert_eq!(apply(4), first);
}
