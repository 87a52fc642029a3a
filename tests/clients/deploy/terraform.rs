//! The two modules and their examples, under OpenTofu.

use serde_json::{Value, json};

use crate::support::{EXAMPLE, Ran, names, run};
use crate::{Site, TSDB, shipped};

/// Runs `tofu` in a copy of an example, which is initialised.
fn tofu_in(site: &Site, example: &str) -> impl Fn(&[&str]) -> Ran {
    run(site.command("cp").args(["-R", &shipped("terraform"), "."])).ok();
    let plugins = std::env::var("TOFU_PLUGINS").expect("TOFU_PLUGINS is set");
    let mirror =
        format!("provider_installation {{\n filesystem_mirror {{\n path = {plugins:?}\n }}\n}}\n");
    std::fs::write(site.path("tofurc"), mirror).unwrap();
    let tofu = move |arguments: &[&str]| {
        let mut command = site.command("tofu");
        command.env("CHECKPOINT_DISABLE", "1").env("TF_CLI_CONFIG_FILE", site.path("tofurc"));
        command.env("TF_VAR_allot_url", &site.server.url).env("TF_VAR_allot_token", &site.token);
        run(command.env("TF_CLI_ARGS", "-no-color").current_dir(site.path(example)).args(arguments))
    };
    run(site.command("tofu").args(["fmt", "-check", "-diff", "-recursive", "terraform"])).ok();
    tofu(&["init"]).ok();
    tofu
}

#[test]
#[ignore = "needs tofu, and the http provider in the folder that TOFU_PLUGINS names"]
fn a_new_producer_adds_one_resource_and_changes_none() {
    let site = Site::new(&["--pool", EXAMPLE]);
    let tofu = tofu_in(&site, "terraform/example");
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

#[test]
#[ignore = "needs tofu, and the http and restapi providers in the folder that TOFU_PLUGINS names"]
fn a_pool_is_planned_published_mended_and_retired() {
    const POOL: &str = "/v1/pools/relays";
    let site = Site::new(&[]);
    let (tofu, api) = (tofu_in(&site, "terraform/publish/example"), site.api());
    let plan = |relays: Value| {
        let variables = site.path("terraform/publish/example/terraform.tfvars.json");
        std::fs::write(variables, json!({"relays": relays}).to_string()).unwrap();
        tofu(&["plan", "-detailed-exitcode", "-out=plan"])
    };
    let apply = || {
        tofu(&["apply", "plan"]).ok();
        let given: Value = serde_json::from_str(&tofu(&["output", "-json", "lists"]).ok()).unwrap();
        for producer in names(&api.get(&format!("{POOL}/producers")).json()["producers"]) {
            let list = api.get(&format!("{POOL}/assignments/{producer}?format=csv")).text();
            assert_eq!(given[&producer], list.trim());
        }
    };
    assert!(plan(json!("r[1:4]")).exits(2).stdout.contains("13 to add, 0 to change"));
    api.get(POOL).problem(404, "pool_not_found");
    apply();
    plan(json!(["r4", {"id": "r3", "weight": "1.0", "address": "r3"}, "r[1:2]"])).exits(0);

    let grown = || json!({"r1": {}, "r2": {}, "r3": {}, "r4": {}, "r5": {"weight": 0.5}});
    let planned = plan(grown()).exits(2).stdout;
    assert_eq!(api.get(POOL).version(), 1);
    apply();
    let changed = names(&api.get(&format!("{POOL}/diff")).json()["changes"]["producers_changed"]);
    assert!(planned.contains(&format!("0 to add, {} to change, 0 to destroy", 1 + changed.len())));
    assert!(
        changed.iter().all(|id| planned.contains(&format!("producer[\"{id}\"] will be updated")))
    );
    plan(grown()).exits(0);

    let document = api.get(POOL).body;
    for edit in [
        json!({"consumers": {"r6": {}}}),
        json!({"lease": "1h"}),
        json!({"consumers": {"r1": {"weight": 2}}}),
    ] {
        api.patch(POOL, edit).ok();
        assert!(plan(grown()).exits(2).stdout.contains("restapi_object.pool will be updated"));
        apply();
        assert_eq!(api.get(POOL).body, document);
    }
    plan(json!("x y")).exits(1).says("set allow_mass_removal");

    // With `keep`, another writer's consumers are no drift, and survive an apply.
    let keeping = site.path("terraform/publish/example/keep.auto.tfvars");
    std::fs::write(&keeping, r#"keep = ["consumers"]"#).unwrap();
    api.patch(POOL, json!({"lease": "1h", "consumers": {"r6": {}}})).ok();
    plan(json!([])).exits(2);
    apply();
    let kept = api.get(POOL).json();
    assert!(kept["consumers"].get("r6").is_some() && kept.get("lease").is_none(), "{kept}");
    api.patch(POOL, json!({"consumers": {"r6": {"labels": {"rack": "r3"}}}})).ok();
    plan(json!([])).exits(0);
    std::fs::remove_file(keeping).unwrap();

    plan(json!("r[1:6]")).exits(2);
    api.patch(POOL, json!({"fanout": 1, "consumers": {"r1": null, "r2": null}})).ok();
    tofu(&["apply", "plan"]).exits(1).says("not the planned ones");
    tofu(&["destroy", "-auto-approve"]).ok();
    assert!(api.get(POOL).detail(404, "pool_not_found").contains("retired"));
}
