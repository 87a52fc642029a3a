//! nginx and HAProxy on loopback, with Debian's settings unless a test adds its own.

use std::fs;
use std::net::TcpStream;
use std::ops::Deref;
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::{Api, Background, eventually, free_port};

pub struct Proxy {
    api: Api,
    _process: Background,
    folder: TempDir,
}

impl Proxy {
    /// `http` goes into that block, where the upstream is called `allot`, and `server` into that one.
    pub fn nginx(upstream: &Api, http: &str, server: &str) -> Self {
        let upstream = upstream.url.trim_start_matches("http://");
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path .;"))
            .concat();
        Self::start("nginx", &["-p", ".", "-e", "stderr", "-c", "config"], |port| {
            format!(
                "daemon off; master_process off; pid pid; events {{}}
                 http {{
                     {temporary} access_log access.log; gzip on; {http}
                     upstream allot {{ server {upstream}; }}
                     server {{ listen 127.0.0.1:{port}; {server} }}
                 }}"
            )
        })
    }

    pub fn haproxy(upstream: &Api) -> Self {
        let upstream = upstream.url.trim_start_matches("http://");
        let stock = fs::read_to_string("/etc/haproxy/haproxy.cfg").unwrap();
        let defaults = &stock[stock.find("\ndefaults").unwrap()..];
        Self::start("haproxy", &["-db", "-f", "config"], |port| {
            format!("{defaults}\nlisten allot\n  bind 127.0.0.1:{port}\n  server one {upstream}\n")
        })
    }

    fn start(program: &str, arguments: &[&str], config: impl Fn(u16) -> String) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        fs::write(folder.path().join("config"), config(port)).unwrap();
        let mut command = Command::new(program);
        let mut process =
            Background::start(command.args(arguments).current_dir(&folder).stdout(Stdio::null()));
        eventually("the proxy listens", || {
            assert!(!process.has_ended());
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        Self { api: Api::new(&format!("http://127.0.0.1:{port}")), _process: process, folder }
    }

    /// How many requests nginx has answered.
    pub fn requests(&self) -> usize {
        fs::read_to_string(self.folder.path().join("access.log")).unwrap().lines().count()
    }
}

impl Deref for Proxy {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
