//! The file `NAME-mark` beside a SQLite database, which names the last commit.
//!
//! It also names the moment of its own creation, so that a copy from a backup is not taken for it.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use crate::pool::PoolName;
use crate::store::{Error, Version};

/// Every line is padded to this length, so that one write in place replaces the last one whole.
const LINE_BYTES: usize = 200;

pub(in crate::store) struct Mark(pub(super) PathBuf);

pub(in crate::store) enum Marked {
    Missing,
    /// The mark is a copy, or is damaged.
    Untrusted,
    NoCommit,
    Commit {
        pool: PoolName,
        version: Version,
        digest: String,
    },
}

impl Mark {
    pub async fn read(&self) -> Result<Marked, Error> {
        self.on_disk(|path| {
            let (mut file, mut bytes) = match File::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Marked::Missing),
                file => (file?, Vec::new()),
            };
            file.read_to_end(&mut bytes)?;
            Ok(parse(&String::from_utf8_lossy(&bytes), &birth(&file)).unwrap_or(Marked::Untrusted))
        })
        .await
    }

    /// Makes a mark that names no commit, unless there is one by now.
    pub async fn create(&self) -> Result<(), Error> {
        self.on_disk(|path| match File::create_new(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            file => write_line(file?, ""),
        })
        .await
    }

    pub async fn write(&self, pool: &str, version: Version, digest: &str) -> Result<(), Error> {
        let commit = format!("{pool} {version} {digest}");
        self.on_disk(move |path| {
            write_line(
                OpenOptions::new().write(true).create(true).truncate(false).open(path)?,
                &commit,
            )
        })
        .await
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let path = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&path)).await;
        let failed = |error| Error::Failed(format!("{}: {error}", self.0.display()).into());
        done.unwrap_or_else(|panic| Err(panic.into())).map_err(failed)
    }
}

/// Returns when a file was created, or 0 on a file system that does not record it.
fn birth(file: &File) -> String {
    let created = file.metadata().and_then(|metadata| metadata.created()).unwrap_or(UNIX_EPOCH);
    created.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().to_string()
}

fn write_line(mut file: File, commit: &str) -> io::Result<()> {
    let line = format!("{} {commit}", birth(&file));
    file.write_all(format!("{line:LINE_BYTES$}\n").as_bytes())?;
    file.sync_data()
}

fn parse(line: &str, own_birth: &str) -> Option<Marked> {
    match Vec::from_iter(line.split_whitespace())[..] {
        // Another server has just created the file.
        [] => Some(Marked::NoCommit),
        [birth] if birth == own_birth => Some(Marked::NoCommit),
        [birth, pool, version, digest] if birth == own_birth => Some(Marked::Commit {
            pool: pool.parse().ok()?,
            version: version.parse().ok()?,
            digest: digest.into(),
        }),
        _ => None,
    }
}
