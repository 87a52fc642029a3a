//! The Puppet class, judged by `--detailed-exitcodes`: 0 for no change, 2 for a change, 4 for a failure.

use serde_json::json;

use crate::support::{EXAMPLE, impostor, run};
use crate::{Site, TABLE, TSDB, shipped};

fn apply(site: &Site, url: &str, parameters: &str, code: i32) -> String {
    let blocklist = std::fs::read_to_string("/etc/facter/facter.conf").unwrap_or_default();
    assert!(blocklist.contains("ec2_metadata"), "facter would probe cloud metadata addresses");

    let url = url.replace("://", &format!("://puppet:{}@", site.token));
    let path = site.path("list");
    let manifest = format!(
        "class {{ 'allot': url => '{url}', pool => 'tsdb', path => '{path}', {parameters} }}"
    );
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
}

#[test]
#[ignore = "needs puppet, with facter's cloud probes blocked as .ci/install does it"]
fn the_second_run_changes_nothing_and_a_rollback_is_picked_up() {
    let site = Site::new(&["--pool", EXAMPLE]);
    let apply = |code| apply(&site, &site.server.url, "", code);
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

#[test]
#[ignore = "needs puppet, with facter's cloud probes blocked as .ci/install does it"]
fn any_id_gets_its_list_and_a_proxys_page_is_never_written() {
    let site = Site::new(&["--pool", EXAMPLE]);
    site.api().patch(TSDB, json!({"producers": {"dc/é%[1]": {}}})).ok();
    let login = impostor("200 OK", "<html>Sign in</html>");
    for format in ["env", "json", "lines"] {
        let parameters = format!("producer => 'dc/é%[1]', format => '{format}'");
        let list =
            site.api().get(&format!("{TABLE}/dc%2F%C3%A9%25%5B1%5D?format={format}")).ok().text();
        assert_eq!(apply(&site, &site.server.url, &parameters, 2), list);
        assert_eq!(apply(&site, &login, &parameters, 4), list);
    }
}
