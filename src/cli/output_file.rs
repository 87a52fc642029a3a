//! The file that `fetch` keeps up to date. A reader never sees it half written.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub struct OutputFile(PathBuf);

impl OutputFile {
    /// A symbolic link stays a link: what it points to is replaced.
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

    /// What an earlier run left. An empty file holds no list.
    pub fn earlier_copy(&self) -> Result<Option<Vec<u8>>> {
        match fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => Ok(Some(read.with_context(|| format!("cannot read {}", self.0.display()))?)
                .filter(|copy| !copy.is_empty())),
        }
    }

    pub fn replace(&self, contents: &[u8]) -> Result<()> {
        self.write_and_rename(contents)
            .with_context(|| format!("cannot write {}", self.0.display()))
    }

    fn write_and_rename(&self, contents: &[u8]) -> io::Result<()> {
        let folder = self.0.parent().unwrap_or(&self.0);
        fs::create_dir_all(folder)?;
        // Created as any other file would be, under the umask, and not private as temporary files are.
        let mut new = tempfile::Builder::new()
            .prefix(".allot-")
            .make_in(folder, |path| fs::File::create_new(path))?;
        if let Ok(old) = fs::metadata(&self.0) {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root may give a file away; for anyone else it stays their own.
                let _ = fchown(new.as_file(), Some(old.uid()), Some(old.gid()));
            }
            new.as_file().set_permissions(old.permissions())?;
        }
        new.write_all(contents)?;
        new.as_file().sync_all()?;
        new.persist(&self.0)?;
        Ok(())
    }
}
