//! The commands for people.

use serde_json::Value;
use tempfile::NamedTempFile;

use crate::TABLE;
use crate::support::{EXAMPLE, Server, allot, run};

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

#[test]
fn plan_prints_a_table_and_its_warnings() {
    let pool = file("{fanout: 2, consumers: {a: {weight: 9}, b: , c: }, producers: p q r s}");
    let ran = run(allot(&["plan"]).arg(pool.path()))
        .exits(0)
        .says("`a` has a share of 4 where its weight asks for 6.545");
    let expected = "\
CONSUMER  WEIGHT  LOAD  SHARE  PRIMARIES
a         9       4     4      3
b         1       2     2      1
c         1       2     2      0

4 producers, 3 consumers, fanout 2, strategy balanced, pile-up 2.
";
    assert_eq!(ran.stdout, expected);
    run(allot(&["plan"]).arg(file("fanuot: 2").path())).exits(1).says("did you mean `fanout`?");
    run(&mut allot(&["plan", "missing.yaml"])).exits(1).says("cannot read missing.yaml");
    run(&mut allot(&["plan"])).exits(2);
}

#[test]
fn apply_shows_who_moves_and_a_dry_run_shows_the_same() {
    let server = Server::new(&[]);
    let apply = |consumers: &str, more: &[&str]| {
        let pool = file(&format!("{{fanout: 2, consumers: {consumers}, producers: p q r}}"));
        run(server.command(&["apply", "tsdb"]).arg(pool.path()).args(more))
    };
    assert!(apply("a b c", &[]).ok().contains("+ p                 a,b\n"));
    let moves = "  PRODUCER  BEFORE  AFTER
~ q         b,c     b,d
~ r         c,a     d,a

  CONSUMER  LOAD    SHARE  PRIMARIES
- c         2 -> 0  0      1 -> 0
+ d         0 -> 2  2      0 -> 1

";
    let summary = "1 consumer added, 1 consumer removed, 2 lists changed, 2 moves.";
    assert_eq!(
        apply("a b d", &["--dry-run"]).ok(),
        format!("{moves}{summary}\nDry run: tsdb stays at version 1.\n")
    );
    assert_eq!(
        apply("a b d", &["--reason", "c & d"]).ok(),
        format!("{moves}{summary}\ntsdb is now at version 2.\n")
    );
    assert_eq!(
        run(&mut server.command(&["diff", "tsdb"])).ok(),
        format!("{moves}From version 1 to 2: {summary}\n")
    );
    assert!(
        run(server.command(&["diff", "tsdb"]).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"))
            .ok()
            .contains("\x1b[32m+ d")
    );
    assert_eq!(apply("a b d", &[]).ok(), "No changes. tsdb stays at version 2.\n");
    assert!(
        run(&mut server.command(&["history", "tsdb"]))
            .ok()
            .lines()
            .nth(1)
            .unwrap()
            .ends_with("2 moves  c & d")
    );

    apply("x y", &[]).exits(1).says("removes or drains 3 of the 3 active consumers");
    apply("a b e", &["--reason", &"x".repeat(100_000)]).exits(1).says("at most 1024");
    apply("a b e", &["--if-version", "1"]).exits(1).says("412 precondition_failed");
    let json: Value =
        serde_json::from_str(&apply("x y", &["--allow", "mass_removal", "--json"]).ok()).unwrap();
    assert_eq!(json["version"], 3);
}

#[test]
fn rollback_returns_even_from_retirement() {
    let server = Server::example();
    let table = server.get(TABLE).body;
    server.delete("/v1/pools/tsdb?allow=mass_removal").ok();
    assert!(
        run(&mut server.command(&["diff", "tsdb"])).ok().contains("and 45 more; --all shows them")
    );
    assert!(
        run(&mut server.command(&["rollback", "tsdb", "1", "--all"])).ok().contains("+ web-70")
    );
    assert_eq!(server.get(TABLE).body, table);
    run(&mut server.command(&["rollback", "tsdb", "9"])).exits(1).says("its newest is 3");
    let from_input =
        run(server.command(&["apply", "tsdb", "-"]).stdin(std::fs::File::open(EXAMPLE).unwrap()));
    assert!(from_input.ok().starts_with("No changes"));
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(run(&mut allot(&["completions", shell])).ok().contains("ca-cert"));
    }
}
