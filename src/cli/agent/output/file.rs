//! A file that is replaced whole, so that a reader never sees it half written.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

#[cfg(unix)]
use crate::cli::shared::terminal;

pub struct AtomicFile(PathBuf);

impl AtomicFile {
    /// Resolves `path`, so that a symbolic link stays a link and its target is what gets replaced.
    pub fn at(path: &Path) -> Result<Self> {
        let is_special = fs::metadata(path).is_ok_and(|metadata| !metadata.is_file());
        ensure!(
            !is_special,
            "{} is not a regular file; leave --output out to print the list",
            path.display()
        );
        // On a first boot, what a link points to may not exist yet.
        let target = fs::read_link(path)
            .map_or_else(|_| path.to_owned(), |target| path.with_file_name("").join(target));
        Ok(Self(fs::canonicalize(&target).or_else(|_| std::path::absolute(&target))?))
    }

    /// Names a hidden file in the same folder, which a pattern such as `*.conf` does not match.
    pub fn beside(&self, purpose: &str) -> Self {
        let name = self.0.file_name().unwrap_or_default().display();
        Self(self.0.with_file_name(format!(".{name}.allot-{purpose}")))
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        unless_missing(fs::read(&self.0))
            .with_context(|| format!("cannot read {}", self.0.display()))
    }

    pub fn remove(&self) -> Result<()> {
        let removed = unless_missing(fs::remove_file(&self.0));
        removed.map(drop).with_context(|| format!("cannot remove {}", self.0.display()))
    }

    pub fn replace(&self, contents: &[u8]) -> Result<()> {
        let folder = self.0.parent().unwrap_or(&self.0);
        self.write_and_rename(folder, contents).map_err(|error| {
            let (file, folder, kind) = (self.0.display(), folder.display(), error.kind());
            match kind {
                ErrorKind::ResourceBusy => anyhow!(
                    "{file} is mounted by itself, and so cannot be replaced; mount its folder, {folder}, instead"
                ),
                ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => anyhow!(
                    "cannot write in the folder {folder}: {kind}. The list is replaced by a new file there, \
                     so let this user write the folder, or choose another --output"
                ),
                _ => anyhow!("cannot write in the folder {folder}: {kind}"),
            }
        })
    }

    fn write_and_rename(&self, folder: &Path, contents: &[u8]) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        // The new file gets its mode from the umask, where a temporary file would be private.
        let mut new = tempfile::Builder::new()
            .prefix(".allot-")
            .make_in(folder, |path| fs::File::create_new(path))?;
        #[cfg(unix)]
        let lost_access = super::permissions::carry_over(&self.0, new.as_file())?;
        new.write_all(contents)?;
        new.as_file().sync_all()?;
        new.persist(&self.0)?;
        #[cfg(unix)]
        if let Some(warning) = lost_access {
            terminal::warning(warning);
        }
        // The folder is synced so that a crash cannot keep a later file and lose this one. Not every
        // system can sync a folder, so an error is ignored.
        let _ = fs::File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
