//! The curl script, and the commands that the docs show.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{EXAMPLE, PROJECT, run};
use crate::{Site, TSDB, shipped};

#[test]
#[ignore = "needs curl"]
fn the_script_keeps_the_last_good_copy() {
    let mut site = Site::new(&["--pool", EXAMPLE]);
    let fetch = |site: &Site, producer: &str, file: &str| {
        run(site
            .command("sh")
            .args([&shipped("shell/allot-fetch.sh"), "tsdb", producer, file])
            .env("ALLOT_TIMEOUT", "1"))
    };
    assert_eq!(
        [fetch(&site, "web-19", "list").ok(), fetch(&site, "web-19", "list").ok()],
        ["changed\n", ""]
    );
    site.api()
        .patch(TSDB, json!({"consumers": {"tsdb-09": null}, "producers": {"é/1%[x]": {}}}))
        .ok();
    assert_eq!(fetch(&site, "web-19", "list").ok(), "changed\n");
    assert_eq!(fetch(&site, "é/1%[x]", "odd name").ok(), "changed\n");
    let good = site.env_of("web-19");

    fetch(&site, "WEB-19", "list").exits(1).says("did you mean `web-19`?");
    site.server.process.terminate();
    fetch(&site, "web-19", "list").exits(0).says("keeping the earlier copy");
    fetch(&site, "web-19", "none").exits(1).says("there is no earlier copy");
    assert_eq!(site.read("list"), good);
    assert_eq!(run(&mut site.command("ls")).ok(), "list\nodd name\ntokens\n");
}

/// Runs a page's `console` blocks in order, in one folder. Each command must succeed, and print
/// the lines that the page shows under it, where `…` stands for anything.
fn follow(page: &str) -> usize {
    let site = Site::new(&[]);
    let server = crate::support::Server::example();
    std::os::unix::fs::symlink(shipped(""), site.path("deploy")).unwrap();
    let binary_folder = Path::new(env!("CARGO_BIN_EXE_allot")).parent().unwrap();
    let path = format!("{}:{}", binary_folder.display(), std::env::var("PATH").unwrap());
    let text = fs::read_to_string(format!("{PROJECT}/{page}")).unwrap().replace("\\\n", "");
    let blocks = text.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps: Vec<_> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    for step in &steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let script = format!("exec 2>&1; {}", command.replace("localhost:7171", &server.url));
        let output = run(site
            .command("sh")
            .args(["-ec", &script])
            .env("PATH", &path)
            .env("ALLOT_URL", &server.url))
        .ok();
        let mut rest = output.as_str();
        for piece in shown.split(['\n', '…']) {
            rest = rest
                .split_once(piece)
                .unwrap_or_else(|| panic!("{page}: {command}\nlacks {piece:?}:\n{output}"))
                .1;
        }
    }
    steps.len()
}

#[test]
#[ignore = "needs curl"]
fn the_docs_commands_give_what_the_docs_show() {
    let pages = fs::read_dir(format!("{PROJECT}/docs"))
        .unwrap()
        .map(|page| format!("docs/{}", page.unwrap().file_name().display()));
    let steps: usize = pages
        .chain(["README.md".into()])
        .filter(|page| page.ends_with(".md"))
        .map(|page| follow(&page))
        .sum();
    assert!(steps >= 20, "only {steps} commands were found");
}
