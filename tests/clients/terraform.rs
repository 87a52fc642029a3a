//! The module and its example, under OpenTofu.

use serde_json::json;

use crate::support::{EXAMPLE, run};
use crate::{Site, TSDB, shipped};

#[test]
#[ignore = "needs tofu, and the http provider in the folder that TOFU_PLUGINS names"]
fn a_new_producer_adds_one_resource_and_changes_none() {
    let site = Site::new(&["--pool", EXAMPLE]);
    run(site.command("cp").args(["-R", &shipped("terraform"), "."])).ok();
    let plugins = std::env::var("TOFU_PLUGINS").expect("TOFU_PLUGINS is set");
    let mirror =
        format!("provider_installation {{\n filesystem_mirror {{\n path = {plugins:?}\n }}\n}}\n");
    std::fs::write(site.path("tofurc"), mirror).unwrap();
    let tofu = |arguments: &[&str]| {
        let mut command = site.command("tofu");
        command.env("CHECKPOINT_DISABLE", "1").env("TF_CLI_CONFIG_FILE", site.path("tofurc"));
        command.env("TF_VAR_allot_url", &site.server.url).env("TF_VAR_allot_token", &site.token);
        run(command.arg("-chdir=terraform/example").args(arguments).arg("-no-color"))
    };
    run(site.command("tofu").args(["fmt", "-check", "-diff", "-recursive", "terraform"])).ok();
    tofu(&["init"]).ok();
    assert!(tofu(&["apply", "-auto-approve"]).ok().contains("70 added"));
    let plan = || tofu(&["plan", "-detailed-exitcode"]);
    plan().exits(0);

    site.api().patch(TSDB, json!({"producers": {"web-35b": {}}})).ok();
    assert!(plan().exits(2).stdout.contains("1 to add, 0 to change, 0 to destroy"));
    site.api()
        .patch(TSDB, json!({"consumers": {"tsdb-11": {}}, "producers": {"web-35b": null}}))
        .ok();
    assert!(plan().exits(2).stdout.contains("0 to add, 19 to change, 0 to destroy"));
    site.api().delete(&format!("{TSDB}?allow=mass_removal")).ok();
    plan().exits(1).says("allot answered 404");
}
