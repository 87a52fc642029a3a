//! PostgreSQL as people run it.

use std::fs;
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use crate::support::{
    Background, Database, PROJECT, Proxy, Server, Session, allot, eventually, free_port, pool,
    read_answer, run,
};
use crate::{TABLE, TSDB};

fn serve(url: &str) -> Result<Server, String> {
    Server::launch(&mut allot(&["serve", "--database", url]))
}

fn count(database: &Database, from: &str) -> i64 {
    database.sql(&format!("SELECT COUNT(*) FROM {from}")).unwrap()[0]
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_frozen_in_mid_commit_holds_nobody_up_for_long() {
    let database = Database::postgres();
    let frozen = Server::on(&database);
    let other = serve(&format!("{}?application_name=other", database.url)).unwrap();
    frozen.put(TSDB, pool(5, 3)).ok();
    let mut blocked = Session::open(&database).unwrap();
    blocked.sql("BEGIN; SELECT version FROM pool_heads FOR UPDATE").unwrap();
    let unlucky = frozen.begin(&format!("PUT {TSDB}/producers/unlucky"), &[]);
    eventually("it has inserted its row", || count(&database, "pg_locks WHERE NOT granted") == 1);
    frozen.process.signal("STOP");
    drop(blocked);

    let began = Instant::now();
    loop {
        let writes =
            Vec::from_iter((0..20).map(|_| other.begin_with(&format!("PUT {TSDB}"), pool(5, 4))));
        assert!(count(&database, "pg_stat_activity WHERE application_name = 'other'") <= 9);
        if writes.iter().all(|write| read_answer(write).status == 200) {
            break;
        }
    }
    assert!(began.elapsed() < Duration::from_secs(15), "the promised time to write again");
    frozen.process.signal("CONT");
    read_answer(&unlucky).problem(503, "database_unavailable");
    assert_eq!(frozen.put(&format!("{TSDB}/producers/unlucky"), "").ok().version(), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_failover_is_followed_though_the_old_primary_keeps_its_connections() {
    let old = Database::postgres();
    let new = old.standby();
    let servers = [old.url_with(&new), new.url_with(&old)].map(|url| serve(&url).unwrap());
    let alone = Server::on(&old);
    servers[1].put(TSDB, pool(5, 3)).ok();
    eventually("the standby has it", || {
        new.sql("SELECT version FROM pool_heads").is_ok_and(|heads| heads == [1])
    });

    old.sql("ALTER SYSTEM SET default_transaction_read_only = on").unwrap();
    old.sql("SELECT COUNT(pg_reload_conf())").unwrap();
    eventually("one without another host knows", || alone.metric("allot_database_up") == Some(0.0));
    assert!(alone.log().contains("read-only"));
    new.promote();
    for (server, consumers) in servers.iter().zip(4..) {
        eventually("writes work again", || server.put(TSDB, pool(5, consumers)).status == 200);
    }
    assert_eq!(
        [&old, &new].map(|database| count(database, "pool_generations WHERE action = 'put'")),
        [1, 3]
    );
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_never_weaker_than_with_libpq() {
    let database = Database::postgres();
    let (ours, key) = (authority("ours"), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["localhost".into()]).unwrap().signed_by(&key, &ours);
    database.give("data/server.crt", &certificate.unwrap().pem());
    database.give("data/server.key", &key.serialize_pem());
    database.give("ours.pem", &ours.pem());
    database.give("other.pem", &authority("other").pem());
    database.stop();
    database.configure("ssl = on");
    database.start();

    for (host, keys, connects) in [
        ("127.0.0.1", "sslmode=require", true),
        ("127.0.0.1", "sslmode=require&sslrootcert=ours.pem", true),
        ("127.0.0.1", "sslmode=require&sslrootcert=other.pem", false),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=other.pem", false),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=ours.pem", false),
        ("localhost", "sslmode=verify-full&sslrootcert=ours.pem", true),
        ("localhost", "sslmode=verify-full&sslrootcert=other.pem", false),
        ("localhost", "sslmode=verify-full&sslrootcert=missing.pem", false),
    ] {
        let url = format!("{}?{keys}", database.url.replace("127.0.0.1", host));
        let mut commands = [allot(&["migrate", "--database", &url]), database.tool("psql")];
        commands[1].args([&url, "--command=SELECT 1"]);
        for mut command in commands {
            // The system trusts the server's authority, and that must count for nothing.
            command.env("SSL_CERT_FILE", "ours.pem").env("HOME", database.folder.path());
            let ran = run(command.current_dir(&database.folder));
            assert_eq!(ran.code == Some(0), connects, "{command:?}: {}", ran.stderr);
        }
    }
}

#[test]
fn a_key_that_would_be_ignored_is_refused() {
    for (keys, refusal) in [
        ("ssl_mode=verify-ful", "did you mean `sslmode`?"),
        ("sslmode=verify-ful", "sslmode must be"),
        ("passwd=hunter2", "did you mean `password`?"),
        ("channel_binding=require", "cannot enforce"),
    ] {
        let url = format!("postgres://allot@127.0.0.1:{}/allot?{keys}", free_port());
        let ran = run(&mut allot(&["serve", "--database", &url])).exits(1).says(refusal);
        assert!(!ran.stderr.contains("hunter2"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_acknowledged_write_survives_a_crash_with_synchronous_commit_off() {
    let database = Database::postgres();
    run(&mut database.command("migrate")).ok();
    database.stop();
    database.configure("synchronous_commit = off\nwal_writer_delay = 10s");
    database.start();
    let server = Server::on(&database);
    (3..8).for_each(|consumers| drop(server.put(TSDB, pool(5, consumers)).ok()));
    database.crash().ok();
    database.start();
    assert_eq!(count(&database, "pool_generations"), 5);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn text_that_the_encoding_cannot_hold_is_named_and_fails_alone() {
    let database = Database::postgres();
    database.sql("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0").unwrap();
    let server = serve(&format!("{}?dbname=latin", database.url)).unwrap();
    server.put(TSDB, json!({"consumers": "a b é"})).ok();
    let ids = ["p1", "p2", "%E6%9D%B1", "p3", "p4"];
    let enrolments = ids.map(|id| server.begin(&format!("PUT {TSDB}/producers/{id}"), &[]));
    let answers = enrolments.each_ref().map(read_answer);
    assert_eq!(answers.each_ref().map(|answer| answer.status), [200, 200, 422, 200, 200]);
    assert!(answers[2].text().contains("LATIN1"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_role_with_the_manuals_grants_serves_once_the_owner_has_migrated() {
    let database = Database::postgres();
    database.sql("CREATE ROLE allot_server LOGIN").unwrap();
    let url = database.url.replace("//allot@", "//allot_server@");
    assert!(serve(&url).err().unwrap().contains("run `allot migrate`"));
    run(&mut database.command("migrate")).ok();
    let manual = fs::read_to_string(format!("{PROJECT}/docs/postgresql.md")).unwrap();
    database.sql(manual.split("```sql").nth(1).unwrap().split("```").next().unwrap()).unwrap();
    let servers = [(); 2].map(|()| serve(&url).unwrap());
    let writes = Vec::from_iter(
        (0..20).map(|n| servers[n % 2].begin_with(&format!("PUT {TSDB}"), pool(5, 20 + n))),
    );
    writes.iter().for_each(|write| drop(read_answer(write).ok()));
    run(&mut allot(&["verify", "--database", &url])).ok();

    // An upgrade that adds the table for reports needs no new grant.
    database.sql("DROP TABLE pool_probes").unwrap();
    run(&mut database.command("migrate")).ok();
    servers[0].put(&format!("{TSDB}/probes/one"), r#"{"version": 1}"#).ok();
    assert_eq!(servers[1].status()["reporters"][0]["name"], "one");

    // The history can stand in for a summary.
    database.sql("REVOKE ALL ON pool_list_summaries FROM allot_server").unwrap();
    servers[0].get(&format!("{TSDB}/consumers/db-1/holders")).ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_new_schema_on_the_search_path_hides_nothing() {
    let database = Database::postgres();
    Server::on(&database).put(TSDB, pool(5, 3)).ok();
    // The default path starts with a schema of the role's own name.
    database.sql("CREATE SCHEMA allot; DROP TABLE pool_claims").unwrap();
    assert_eq!(Server::on(&database).put(TSDB, pool(5, 4)).ok().version(), 2);
    assert_eq!(count(&database, "pg_tables WHERE schemaname = 'allot'"), 0);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn replicas_work_through_pgbouncer_in_transaction_mode() {
    let (database, port) = (Database::postgres(), free_port());
    let settings = format!(
        "[databases]\npostgres = host=127.0.0.1 port={} user=allot\n[pgbouncer]\n\
         listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
         pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n",
        database.port.unwrap()
    );
    database.give("pgbouncer.ini", &settings);
    let _bouncer =
        Background::start(database.tool("pgbouncer").arg("pgbouncer.ini").stderr(Stdio::null()));
    eventually("it listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());

    let url = format!("postgres://allot@127.0.0.1:{port}/postgres");
    let servers = [(); 2].map(|()| serve(&url).unwrap());
    servers[0].put(TSDB, pool(5, 3)).ok();
    let enrol =
        |n: usize| servers[n % 2].begin(&format!("PUT {TSDB}/producers/new-{n}?reason={n}"), &[]);
    Vec::from_iter((0..40).map(enrol)).iter().for_each(|write| drop(read_answer(write).ok()));
    let newest = servers[0].put(TSDB, pool(5, 4)).ok().version();
    eventually("the other follows", || servers[1].get(TABLE).version() == newest);
    servers[1].get(&format!("{TABLE}?version=1")).ok();
    // The pooler takes its three backends in turn.
    drop(servers);
    let listening = ["--command=SELECT COUNT(*) FROM pg_listening_channels()"; 3];
    assert_eq!(
        run(database.tool("psql").args([&url, "--tuples-only", "--no-align"]).args(listening)).ok(),
        "0\n0\n0\n"
    );
    run(&mut allot(&["verify", "--database", &url])).ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_write_succeeds_though_a_firewall_has_dropped_the_idle_connections() {
    let database = Database::postgres();
    let firewall = Proxy::to(&[database.port.unwrap()]);
    let url = format!("postgres://allot@127.0.0.1:{}/postgres", firewall.port);
    // To cut a poll off halfway would be an outage. So there is no regular poll, and the one that
    // the write's own notice sets off gets time to end.
    let server =
        Server::launch(&mut allot(&["serve", "--database", &url, "--poll-ms=3600000"])).unwrap();
    server.put(TSDB, pool(5, 3)).ok();
    std::thread::sleep(Duration::from_millis(500));
    (0..2).for_each(|_| firewall.toggle());
    server.put(TSDB, pool(5, 4)).ok();
    server.get(&format!("{TABLE}?version=1")).ok();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_plus_in_the_query_stays_a_plus() {
    let database = Database::postgres();
    database.sql("CREATE DATABASE \"a+b c\"").unwrap();
    let url = format!("{}?dbname=a+b%20c", database.url);
    run(&mut allot(&["migrate", "--database", &url])).ok();
    run(database.tool("psql").args([&url, "--command=TABLE pool_heads"])).ok();
}
