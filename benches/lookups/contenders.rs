//! The servers that are compared. Each runs on core 0.

use std::fs;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use axum::serve::ListenerExt;
use serde_json::Value;

use crate::support::{Api, Background, Database, Server, eventually, free_port, pool, run};

pub const ASSIGNMENTS: &str = "/v1/pools/fleet/assignments";

pub struct Contender {
    pub url: String,
    pub producers: usize,
    pub process: Background,
}

pub fn pinned(core: u8, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", &core.to_string()]).arg(program);
    command
}

/// Leaves core 0 to the server that is measured.
pub fn move_to_core_1() {
    run(Command::new("taskset").args(["-apc", "1", &std::process::id().to_string()])).ok();
}

impl Contender {
    /// Another server writes the pool first, so that this one has only loaded it, as a replica does.
    pub fn allot(database: &Database, producers: usize, flags: &[&str]) -> Self {
        Server::on(database).put("/v1/pools/fleet", pool(producers, producers / 7)).ok();
        let mut command = pinned(0, crate::support::binary());
        let server =
            Server::launch(command.args(["serve", "--database", &database.url]).args(flags))
                .unwrap();
        Self { url: server.url.clone(), producers, process: server.process }
    }

    pub fn peer(port: u16, producers: usize, command: &mut Command) -> Self {
        let process = Background::start(command.stdout(Stdio::null()));
        eventually("the peer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { url: format!("http://127.0.0.1:{port}"), producers, process }
    }

    /// Serves each answer of a database's pool from a file. With `has_tls`, the database's folder must
    /// have a `cert.pem` and a `key.pem`.
    pub fn nginx(database: &Database, has_tls: bool) -> Self {
        let (folder, port) = (database.folder.path(), free_port());
        let producers = write_answers(folder, &Server::on(database));
        let listen = match has_tls {
            true => {
                " ssl; ssl_protocols TLSv1.3; ssl_certificate cert.pem; ssl_certificate_key key.pem"
            }
            false => "",
        };
        let config = format!(
            "daemon off; master_process off; pid nginx-{port}.pid; events {{}}
             http {{
               access_log off; keepalive_requests 100000000; default_type application/json;
               open_file_cache max=10000 inactive=1h; open_file_cache_valid 1h;
               server {{ listen 127.0.0.1:{port}{listen}; root .; }}
             }}"
        );
        fs::write(folder.join("nginx.conf"), config).unwrap();
        let mut nginx = pinned(0, "nginx");
        Self::peer(
            port,
            producers,
            nginx.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder),
        )
    }

    pub fn bare_axum(allot: &Api) -> Self {
        let (port, body) = (free_port(), allot.get(&format!("{ASSIGNMENTS}/web-7000")).ok().text());
        let mut bare = pinned(0, std::env::current_exe().unwrap());
        Self::peer(port, 7_000, bare.args(["bare", &port.to_string(), &body]))
    }
}

/// Returns how many producers there are.
fn write_answers(folder: &Path, allot: &Api) -> usize {
    fs::set_permissions(folder, PermissionsExt::from_mode(0o755)).unwrap();
    let files = folder.join(&ASSIGNMENTS[1..]);
    fs::create_dir_all(&files).unwrap();
    let Value::Object(table) = allot.get(ASSIGNMENTS).json()["assignments"].take() else {
        panic!("no table")
    };
    for (id, list) in &table {
        let (consumers, addresses) = (&list["consumers"], &list["addresses"]);
        let answer =
            format!(r#"{{"producer":"{id}","consumers":{consumers},"addresses":{addresses}}}"#);
        fs::write(files.join(id), answer + "\n").unwrap();
    }
    assert_eq!(
        fs::read(files.join("web-1")).unwrap(),
        allot.get(&format!("{ASSIGNMENTS}/web-1")).body
    );
    // Writing the files back must not take from the turns.
    run(&mut Command::new("sync")).ok();
    table.len()
}

/// Serves the same route with a constant answer, and with no look-up, validators or middleware.
#[tokio::main]
pub async fn serve_bare(port: u16, body: &'static str) {
    let answer = axum::routing::get(async move || ([("content-type", "application/json")], body));
    let router = axum::Router::new().route("/v1/pools/{pool}/assignments/{producer}", answer);
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    axum::serve(listener.tap_io(|stream| stream.set_nodelay(true).unwrap()), router).await.unwrap();
}
