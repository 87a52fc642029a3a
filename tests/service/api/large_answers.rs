//! Dry runs and diffs that are asked for in part.

use serde_json::{Value, json};

use crate::TSDB;
use crate::support::{Server, names, pool};

#[test]
fn a_dry_run_shows_the_lists_that_are_asked_for() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(70, 10)).ok();
    let dry_run =
        |lists| server.put(&format!("{TSDB}?dry_run=true&lists={lists}"), pool(75, 11)).json();
    let (all, changed) = (dry_run("all"), dry_run("changed"));
    let [added, moved] =
        ["producers_added", "producers_changed"].map(|kind| names(&all["changes"][kind]));
    let lists_of = |ids: Vec<String>| {
        Value::from_iter(ids.into_iter().map(|id| (id.clone(), all["assignments"][&id].clone())))
    };
    assert!(names(&all["assignments"]).len() == 75 && (3..30).contains(&moved.len()));
    assert_eq!(changed["assignments"], lists_of([&added[..], &moved].concat()));
    assert_eq!(dry_run("2")["assignments"], lists_of([&added[..2], &moved[..2]].concat()));
    assert_eq!([&changed["report"], &changed["changes"]], [&all["report"], &all["changes"]]);
    server
        .put(&format!("{TSDB}?dry_run=true&lists=some"), pool(75, 11))
        .problem(400, "invalid_parameter");
}

#[test]
fn the_pages_of_a_diff_add_up_to_it_and_to_its_summary() {
    let server = Server::new(&[]);
    server.put(TSDB, pool(70, 10)).ok();
    let producers = json!({"new": {}, "web-3": null, "web-9": {"address": "x:1"}});
    server.patch(TSDB, json!({"consumers": {"db-11": {}}, "producers": producers})).ok();
    let diff = |query: &str| server.get(&format!("{TSDB}/diff?{query}")).json();
    let (whole, mut pages) = (diff(""), vec![diff("limit=4")]);
    while let Some(after) = pages[pages.len() - 1]["next_after"].as_str() {
        pages.push(diff(&format!("limit=4&after={after}")));
    }
    assert!(pages.len() > 3 && whole.get("next_after").is_none());
    let summary = diff("format=summary");
    for part in ["producers_added", "producers_removed", "producers_changed"] {
        let ids = Vec::from_iter(pages.iter().flat_map(|page| names(&page["changes"][part])));
        assert_eq!(
            (&ids, &json!(ids.len())),
            (&names(&whole["changes"][part]), &summary["changes"][part])
        );
    }
    for part in ["lists", "producers"] {
        let entries = pages.iter().flat_map(|page| page[part].as_object().unwrap().clone());
        assert_eq!(Value::from_iter(entries), whole[part]);
    }
    let bare = diff("lists=0");
    assert_eq!([&bare["lists"], &bare["changes"]], [&json!({}), &whole["changes"]]);
    assert_eq!(server.get(&format!("{TSDB}/diff?format=lines&limit=1")).text(), "new\n");
}
