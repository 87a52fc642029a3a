//! The file `NAME-mark` beside a SQLite database, which names the last commit.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::pool::PoolName;
use crate::store::{Error, Version};

/// Every line is padded to this length, so that one write in place replaces the last one whole.
const LINE_BYTES: usize = 160;

pub(in crate::store) struct Mark(pub(super) PathBuf);

impl Mark {
    /// Returns `None` if there is no mark, and an empty text if it names no commit yet.
    pub async fn read(&self) -> Result<Option<String>, Error> {
        self.on_disk(|path| match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(String::from_utf8_lossy(&bytes?).trim().to_owned())),
        })
        .await
    }

    /// Returns the pool, the version and the digest of the commit that a mark's text names.
    pub fn parse(text: &str) -> Option<(PoolName, Version, &str)> {
        let mut words = text.split(' ');
        Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?, words.next()?))
    }

    pub async fn create(&self) -> Result<(), Error> {
        self.on_disk(|path| open(path)?.sync_all()).await
    }

    pub async fn clear(&self) -> Result<(), Error> {
        self.on_disk(|path| File::create(path)?.sync_all()).await
    }

    pub async fn write(&self, pool: &str, version: Version, digest: &str) -> Result<(), Error> {
        let line = format!("{:LINE_BYTES$}\n", format!("{pool} {version} {digest}"));
        self.on_disk(move |path| {
            let mut file = open(path)?;
            file.write_all(line.as_bytes())?;
            file.sync_data()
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

fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).open(path)
}
