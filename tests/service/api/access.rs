//! Tokens, browsers and TLS.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{
    Background, EXAMPLE, Server, TokensFile, allot, eventually, free_port, names, pool,
    read_answer, run,
};
use crate::{TABLE, TSDB};

/// The least that an operation needs: 0 for nothing, then read, enroll and write.
/// An operation that is not named here must be a write, or a read that needs a token.
fn rank_needed(method: &str, route: &str, public_read: bool) -> usize {
    match (method, route.rsplit_once("{pool}").map_or(route, |(_, rest)| rest)) {
        (_, "/healthz" | "/readyz") => 0,
        ("GET" | "HEAD", "/assignments" | "/assignments/{producer}") | ("POST", "/lookup")
            if public_read =>
        {
            0
        }
        ("GET" | "HEAD", _) | ("POST", "/lookup" | "/plan" | "/v1/plan") => 1,
        ("PUT", "/producers/{id}" | "/producers/{id}/status") => 2,
        _ => 3,
    }
}

#[test]
fn every_route_is_guarded_against_every_role() {
    let file = TokensFile::new();
    let [read, enroll, write] = ["read", "enroll", "write"].map(|role| file.issue(role, role, &[]));
    let [inside, outside] =
        ["tsdb", "other"].map(|pool| file.issue(pool, "write", &["--pool", pool]));
    for public_read in [false, true] {
        let server = file.serve(if public_read { &["--public-read"] } else { &[] });
        let spec = server.get("/openapi.json").json();
        let api = spec["paths"].as_object().unwrap().iter();
        let mut operations: Vec<_> = api
            .flat_map(|(route, item)| {
                names(item).into_iter().map(|m| (m.to_uppercase(), route.as_str()))
            })
            .collect();
        assert!(operations.len() >= 21);
        let pages = [
            "/",
            "/token",
            "/pools/{pool}",
            "/pools/{pool}/consumers/{id}",
            "/pools/{pool}/producers",
            "/pools/{pool}/producers/{id}",
            "/pools/{pool}/history",
            "/pools/{pool}/history/{version}",
        ];
        operations.extend(pages.map(|page| ("GET".to_owned(), page)));
        operations.extend(
            operations
                .clone()
                .into_iter()
                .filter(|(method, _)| method == "GET")
                .map(|(_, route)| ("HEAD".into(), route)),
        );

        for (method, route) in operations {
            let fillers = [
                ("{pool}", "tsdb"),
                ("{producer}", "web-01"),
                ("{id}", "tsdb-01"),
                ("{version}", "1"),
                ("{zone}", "a"),
            ];
            let path = fillers
                .iter()
                .fold(route.to_owned(), |path, (name, value)| path.replace(name, value));
            let needed = rank_needed(&method, route, public_read);
            for (token, rank) in [
                ("", 0),
                ("allot_wrong", 0),
                (&read, 1),
                (&enroll, 2),
                (&write, 3),
                (&inside, 3),
                (&outside, 3),
            ] {
                let is_scoped = token == inside || token == outside;
                let is_out_of_scope = is_scoped && route == "/metrics"
                    || token == outside && route.contains("{pool}");
                let expected = match rank {
                    _ if needed == 0 => None,
                    0 => Some(401),
                    _ => (rank < needed || is_out_of_scope).then_some(403),
                };
                let client = if token.is_empty() { server.clone() } else { server.bearing(token) };
                let status = client.send(&method, &path, "").status;
                assert_eq!(
                    Some(status).filter(|status| [401, 403].contains(status)),
                    expected,
                    "{method} {path}, rank {rank}"
                );
                assert!(status < 500, "{method} {path}");
            }
        }
        assert!([&read, &write].iter().all(|token| !server.log().contains(&token[6..])));
    }
}

#[test]
fn a_token_is_the_actor_and_sees_its_own_pools() {
    let file = TokensFile::new();
    let token = file.issue("deploy", "write", &["--pool", "mine"]);
    assert!(!fs::read_to_string(&file.path).unwrap().contains(&token[6..]));
    let server = file.serve(&[]);
    let client = server.with(
        "authorization",
        &format!("basic {}", BASE64_STANDARD.encode(format!("anyone:{token}"))),
    );
    assert!(client.get("/").ok().text().contains("no pools that this token may see"));
    client.put("/v1/pools/mine", pool(1, 3)).ok();
    let generation = client.get("/v1/pools/mine/generations/1").ok();
    assert_eq!(generation.header("cache-control"), Some("private, max-age=300"));
    assert_eq!(generation.json()["actor"], "deploy");
    assert_eq!(names(&client.get("/v1/pools").json()["pools"]), ["mine"]);
    assert!(!client.get("/").ok().text().contains("tsdb"));
    client.get("/v1/pools/%74sdb").problem(403, "forbidden");

    // The body never comes, so the answer cannot have waited for it.
    let refused = read_answer(
        &server.begin(&format!("PUT {TSDB}"), &["Content-Length: 1000000", "Expect: 100-continue"]),
    );
    assert!(refused.header("www-authenticate").unwrap().starts_with("Basic "));
    refused.problem(401, "unauthorized");
}

#[test]
fn the_tokens_file_is_followed_and_a_broken_one_is_not() {
    let file = TokensFile::new();
    let first = file.issue("first", "read", &[]);
    let server = file.serve(&[]);
    let works = |token: &str| server.bearing(token).get(TSDB).status == 200;
    let second = file.issue("second", "read", &[]);
    eventually("a new token works", || works(&second));

    let good = fs::read_to_string(&file.path).unwrap();
    fs::write(&file.path, format!("{good}pasted read {first}\n")).unwrap();
    eventually("the fault is logged", || server.log().contains("line 4: the third word"));
    assert!(works(&first) && !server.log().contains(&first));

    let edited =
        good.replace("first", "# first").replace(" read ", "\tREAD ").replace('\n', " \r\n");
    fs::write(&file.path, format!("\u{feff}{edited}")).unwrap();
    eventually("a removed token stops working", || !works(&first) && works(&second));
}

#[test]
fn a_waiting_request_gets_no_list_once_its_token_is_revoked() {
    let file = TokensFile::new();
    let [leaver, admin] =
        [("leaver", "read"), ("admin", "write")].map(|(name, role)| file.issue(name, role, &[]));
    let (server, web) = (file.serve(&[]), format!("{TABLE}/web-01"));
    let known = format!("If-None-Match: {}", server.bearing(&leaver).get(&web).etag());
    let watcher = server.begin(
        &format!("GET {web}?wait=300"),
        &[&known, &format!("Authorization: Bearer {leaver}")],
    );
    eventually("it waits", || {
        server.bearing(&admin).get("/metrics").text().contains("allot_watchers 1")
    });
    fs::write(&file.path, fs::read_to_string(&file.path).unwrap().replace("leaver", "# leaver"))
        .unwrap();
    eventually("it is revoked", || server.bearing(&leaver).get(&web).status == 401);
    server.bearing(&admin).patch(TSDB, json!({"fanout": 2})).ok();
    read_answer(&watcher).problem(401, "unauthorized");
}

#[test]
fn a_server_without_tokens_refuses_what_looks_forwarded() {
    let (guarded, open) = (Server::example(), Server::new(&["--no-auth"]));
    for header in ["x-forwarded-for", "x-forwarded-proto", "forwarded", "via", "x-real-ip"] {
        let proxied = guarded.with(header, "192.0.2.1");
        for answer in
            [proxied.get(TSDB), proxied.get(&format!("{TABLE}/web-19")), proxied.patch(TSDB, "")]
        {
            let detail = answer.detail(403, "proxy_not_allowed");
            assert!(detail.contains("--tokens") && detail.contains("--no-auth"));
        }
        ["/healthz", "/readyz"]
            .iter()
            .for_each(|path| drop(proxied.with("host", "example.org").get(path).ok()));
        open.with(header, "192.0.2.1").get("/v1/pools").ok();
    }
}

#[test]
fn without_tokens_only_this_machine_is_served() {
    run(&mut allot(&["serve", "--listen", "0.0.0.0:0"]))
        .exits(1)
        .says("add --tokens FILE, or --no-auth");
    let (guarded, open) = (Server::new(&[]), Server::new(&["--no-auth"]));
    for host in ["localhost:1", "LOCALHOST", "127.0.0.1:7171", "[::1]:7171", "[::1]"] {
        guarded.with("host", host).get("/v1/pools").ok();
    }
    for host in ["example.org", "localhost.example.org", "127.0.0.1.example.org:80"] {
        guarded.with("host", host).get("/v1/pools").problem(403, "host_not_allowed");
        open.with("host", host).get("/v1/pools").ok();
    }
}

#[test]
fn a_browser_cannot_write_from_another_origin() {
    let server = Server::new(&["--no-auth", "--pool", EXAMPLE]);
    for (name, value) in [
        ("origin", "https://example.org"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("sec-fetch-site", "same-site"),
    ] {
        server
            .with(name, value)
            .post(&format!("{TSDB}/rollback?to=1"), "")
            .problem(403, "cross_origin");
        server.with(name, value).get(TABLE).ok();
    }
    for (name, value) in [("origin", &*server.url), ("sec-fetch-site", "same-origin")] {
        server.with(name, value).patch(TSDB, json!({})).ok();
    }
}

#[test]
fn no_secret_reaches_help_or_an_error() {
    let url = |scheme: &str| format!("{scheme}://allot:hunter2@127.0.0.1:{}/allot", free_port());
    for arguments in [
        &["serve", "--help"][..],
        &["fetch", "--help"],
        &["verify"],
        &["history", "tsdb"],
        &["serve", "--listen", "127.0.0.1:0"],
    ] {
        for database in [url("postgres"), url("mysql"), url("postgres") + "?sslmode=hunter2"] {
            let secrets = [
                ("ALLOT_DATABASE", database),
                ("ALLOT_URL", url("http")),
                ("ALLOT_TOKEN", "hunter2".into()),
            ];
            let log = tempfile::NamedTempFile::new().unwrap();
            let (mut command, file) = (allot(arguments), log.reopen().unwrap());
            command.envs(secrets).stdout(file.try_clone().unwrap()).stderr(file);
            let (mut process, output) =
                (Background::start(&mut command), || fs::read_to_string(&log).unwrap());
            eventually("it ends, or waits", || {
                process.has_ended() || output().contains("waiting for")
            });
            let output = output();
            assert!(!output.is_empty() && !output.contains("hunter2"), "{output}");
        }
    }
}

#[test]
fn a_hangup_reads_the_tokens_and_the_certificate_again_and_ends_no_server() {
    let file = TokensFile::new();
    file.issue("first", "read", &[]);
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let pem = format!("{}.pem", file.path);
    fs::write(&pem, pair.cert.pem() + &pair.signing_key.serialize_pem()).unwrap();
    let mut guarded = file.serve(&["--tls-cert", &pem, "--tls-key", &pem]);
    guarded.process.signal("HUP");
    eventually("both are read", || guarded.log().matches("\"reloaded\"").count() == 2);
    assert_eq!(guarded.process.terminate(), Some(0));

    let plain = Server::example();
    plain.process.signal("HUP");
    eventually("it is noted", || plain.log().contains("SIGHUP"));
    plain.get(TSDB).ok();
}

#[test]
fn a_renewed_certificate_is_picked_up() {
    let folder = TempDir::new().unwrap();
    let path = |name: &str| format!("{}/{name}", folder.path().display());
    let [old, new] = ["old", "new"].map(|name| {
        let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(path(name), pair.cert.pem()).unwrap();
        pair
    });
    fs::write(path("cert"), old.cert.pem()).unwrap();
    fs::write(path("key"), old.signing_key.serialize_pem()).unwrap();
    let server =
        Server::new(&["--pool", EXAMPLE, "--tls-cert", &path("cert"), "--tls-key", &path("key")]);
    let history =
        |trusted: &str| run(&mut server.command(&["history", "tsdb", "--ca-cert", &path(trusted)]));
    history("old").ok();
    history("new").exits(1).says("certificate");
    run(&mut server.command(&["history", "tsdb"])).exits(1).says("certificate");

    fs::write(path("cert"), new.cert.pem()).unwrap();
    eventually("half a renewal is refused", || {
        server.log().contains("does not go with the certificate")
    });
    history("old").ok();
    fs::write(path("key"), new.signing_key.serialize_pem()).unwrap();
    eventually("the new certificate is served", || history("new").code == Some(0));
}

#[test]
fn a_token_for_some_producers_speaks_for_those_alone() {
    let file = TokensFile::new();
    let token = file.issue("web", "enroll", &["--producer", "web-*", "--pool", "tsdb"]);
    let server = file.serve(&[]);
    let (api, status) = (server.bearing(&token), json!({"version": 1}));
    for id in ["db-1", "xweb-1", "%64b-1"] {
        let path = format!("{TSDB}/producers/{id}");
        for answer in
            [api.put(&path, ""), api.delete(&path), api.put(&format!("{path}/status"), &status)]
        {
            answer.problem(403, "forbidden");
        }
    }
    let fetch = |flags: &[&str]| {
        run(server.command(&["fetch", "tsdb", "web-a/1", "--token", &token]).args(flags))
    };
    fetch(&["--enroll", "--check-in"]).ok();
    assert_eq!(api.status_of("web-a%2F1")["state"], "current");
    assert_eq!(fetch(&["--leave"]).ok(), "");
    fetch(&[]).exits(1).says("producer_not_found");
    run(&mut allot(&["token", "x", "--role", "write", "--producer", "*", "--tokens", &file.path]))
        .exits(1)
        .says("only a token of the role `enroll`");
}

#[test]
fn a_token_that_reads_can_review_any_write_and_make_none() {
    let file = TokensFile::new();
    let [read, other] = ["tsdb", "other"].map(|pool| file.issue(pool, "read", &["--pool", pool]));
    let server = file.serve(&[]);
    let (reader, document) = (server.bearing(&read), crate::support::pool(70, 11));
    let dry = reader.put(&format!("{TSDB}?dry_run=true"), &document).json();
    assert_eq!(reader.post(&format!("{TSDB}/plan"), &document).json(), dry);
    server
        .bearing(&other)
        .put(&format!("{TSDB}?dry_run=true"), &document)
        .problem(403, "forbidden");
    reader.post(&format!("{TSDB}/plan?dry_run=false"), &document).problem(400, "invalid_parameter");
    for (method, path) in [
        ("DELETE", ""),
        ("PUT", "/producers/guest"),
        ("PUT", "/consumers/tsdb-01/drain"),
        ("POST", "/rebalance"),
    ] {
        reader.send(method, &format!("{TSDB}{path}?dry_run=TRUE"), "").ok();
        for query in
            ["dry_run=false", "dry_run=true&dry_run=false", "reason=dry_run=true", "dry_run="]
        {
            reader.send(method, &format!("{TSDB}{path}?{query}"), "").problem(403, "forbidden");
        }
    }
    let check_in =
        reader.put(&format!("{TSDB}/producers/web-01/status?dry_run=true"), "version: 1");
    check_in.problem(400, "unknown_parameter");
    assert_eq!(reader.status()["producers"]["unknown"], 70);
    assert_eq!(reader.get(TSDB).version(), 1);
}

#[test]
fn the_page_takes_another_token_of_the_same_name_and_returns_to_where_it_was() {
    let file = TokensFile::new();
    let [mine, other] = ["tsdb", "other"].map(|pool| file.issue("ops", "read", &["--pool", pool]));
    let server = file.serve(&[]);
    let browser = server.with("accept", "text/html");
    let open = |token: &str, path: &str| browser.bearing(token).get(path);
    let prompt = open("wrong", "/");
    assert!(prompt.status == 401 && prompt.header("www-authenticate").is_some());
    assert!(prompt.text().contains("your token as the password"));

    let refusal = open(&other, "/pools/tsdb/history?since=2h+ago");
    assert_eq!(refusal.status, 403);
    let (change, others): (Vec<_>, Vec<_>) =
        refusal.links().into_iter().partition(|link| link.contains("token?"));
    let path = |link: &str| link.strip_prefix("../..").unwrap().to_owned();
    others.iter().for_each(|link| drop(open(&other, &path(link)).ok()));
    assert_eq!(open(&other, &path(&change[0])).status, 401);
    assert_eq!(
        open(&mine, &path(&change[0])).header("location"),
        Some("./pools/tsdb/history?since=2h+ago")
    );
    assert!(open(&mine, "/pools/tsdb").ok().text().contains("Token <bdi>ops</bdi>"));

    for (to, location) in [
        ("//example.org", ".///example.org"),
        ("https://example.org", "./https://example.org"),
        ("a%0Ab", "./"),
    ] {
        assert_eq!(open(&mine, &format!("/token?to={to}")).header("location"), Some(location));
    }
    assert_eq!(browser.get("/docs/").header("location"), Some("../docs"));
}
