//! Generated requests against the served OpenAPI document.

use crate::Site;
use crate::support::{EXAMPLE, run};

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,\
    response_headers_conformance,response_schema_conformance";

#[test]
#[ignore = "needs schemathesis"]
fn no_request_gives_a_5xx_or_an_answer_outside_the_schema() {
    // Once with any names, and once with names that exist, which gets past the 404s. Retiring the
    // pool is left out of the second run, and nothing is told to wait.
    let existing = "\"path.pool\" = \"tsdb\"\n\"path.producer\" = \"web-19\"\n\"path.version\" = \"1\"\n\"query.version\" = \"1\"\n";
    for (names, more) in [("", &[][..]), (existing, &["--exclude-operation-id=retire_pool"])] {
        let site = Site::new(&["--pool", EXAMPLE]);
        std::fs::write(
            site.path("schemathesis.toml"),
            format!("[parameters]\n\"query.wait\" = 0\n{names}"),
        )
        .unwrap();
        let mut command = site.command("schemathesis");
        command.args([
            "run",
            &format!("{}/openapi.json", site.server.url),
            "--checks",
            CHECKS,
            "--seed=1",
            "--max-examples=60",
        ]);
        let report = run(command
            .args(["--header", &format!("Authorization: Bearer {}", site.token)])
            .args(more))
        .ok();
        println!("{}", report.split("SUMMARY").last().unwrap());
    }
}
