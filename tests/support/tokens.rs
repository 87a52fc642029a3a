//! A tokens file, and a server that uses it.

use tempfile::TempDir;

use super::{EXAMPLE, Server, allot, run};

pub struct TokensFile {
    pub path: String,
    _folder: TempDir,
}

impl TokensFile {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { path: format!("{}/tokens", folder.path().display()), _folder: folder }
    }

    pub fn issue(&self, name: &str, role: &str, more: &[&str]) -> String {
        run(allot(&["token", name, "--role", role, "--tokens", &self.path]).args(more))
            .ok()
            .trim()
            .to_owned()
    }

    pub fn serve(&self, more: &[&str]) -> Server {
        Server::new(
            &[&["--tokens", &self.path, "--pool", EXAMPLE, "--log", "trace"], more].concat(),
        )
    }
}
