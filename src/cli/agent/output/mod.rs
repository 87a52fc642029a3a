//! Keeps the list in a file or prints it, and remembers whether the hook is pending.
//!
//! The hook is pending from each change of the list until it has succeeded for that list. Messages,
//! and the name of the marker file, call that "owed".

mod file;
#[cfg(unix)]
mod permissions;

use std::cell::{Cell, RefCell};
use std::path::Path;

use anyhow::Result;
pub use file::AtomicFile;

use super::list::{Kind, List};
use crate::cli::shared::terminal::{self, print};

pub struct Output {
    destination: Destination,
    kind: Kind,
    has_hook: bool,
}

enum Destination {
    /// The marker exists while the hook is pending. It is made before the file is replaced, so that
    /// a crash between the two cannot lose a run of the hook.
    File {
        file: AtomicFile,
        marker: AtomicFile,
    },
    StandardOutput {
        printed: RefCell<Option<List>>,
        is_pending: Cell<bool>,
    },
}

impl Output {
    pub fn new(path: Option<&Path>, kind: Kind, has_hook: bool) -> Result<Self> {
        let destination = match path.map(AtomicFile::at).transpose()? {
            Some(file) => Destination::File { marker: file.beside("owed"), file },
            None => Destination::StandardOutput { printed: None.into(), is_pending: false.into() },
        };
        Ok(Self { destination, kind, has_hook })
    }

    pub fn file(&self) -> Option<&AtomicFile> {
        if let Destination::File { file, .. } = &self.destination { Some(file) } else { None }
    }

    /// Returns the list that the output holds now. An empty file holds none, except in a format in
    /// which it is a consumer's list of no producers.
    pub fn read(&self) -> Result<Option<List>> {
        Ok(match &self.destination {
            Destination::File { file, .. } => {
                let list = file.read()?.map(|bytes| List::new(bytes, self.kind, None));
                list.filter(|list| !list.bytes.is_empty() || list.content.is_some())
            }
            Destination::StandardOutput { printed, .. } => printed.borrow().clone(),
        })
    }

    /// Makes the output hold `list`, and returns true if that was a change.
    pub fn store(&self, list: &List) -> Result<bool> {
        let before = self.read()?;
        if before.as_ref() == Some(list) {
            return Ok(false);
        }
        match &self.destination {
            Destination::File { file, marker } => {
                let needs_marker = self.has_hook && !marker.exists();
                if needs_marker {
                    marker.replace(b"")?;
                }
                if let Err(error) = file.replace(&list.bytes) {
                    if needs_marker {
                        let _ = marker.remove();
                    }
                    return Err(error);
                }
            }
            Destination::StandardOutput { printed, is_pending } => {
                print(&list.bytes)?;
                printed.replace(Some(list.clone()));
                is_pending.set(true);
            }
        }
        // The first list that is printed is the result, and no change to report.
        if before.is_some() || self.file().is_some() {
            log_change(before, list);
        }
        Ok(true)
    }

    /// Returns the list for which the hook is pending. The hook never runs for an unreadable one.
    pub fn pending(&self) -> Result<Option<List>> {
        let is_pending = match &self.destination {
            Destination::File { marker, .. } => marker.exists(),
            Destination::StandardOutput { is_pending, .. } => is_pending.get(),
        };
        let list = if is_pending { self.read()? } else { None };
        Ok(list.filter(|list| list.content.is_some()))
    }

    /// Records that the hook has succeeded for `list`. If another list has come meanwhile, the hook
    /// stays pending.
    pub fn mark_done(&self, list: &List) -> Result<()> {
        let is_superseded =
            self.read()?.is_some_and(|held| held != *list && held.content.is_some());
        if is_superseded {
            return Ok(());
        }
        match &self.destination {
            Destination::File { marker, .. } => marker.remove()?,
            Destination::StandardOutput { is_pending, .. } => is_pending.set(false),
        }
        Ok(())
    }
}

fn log_change(before: Option<List>, after: &List) {
    let version =
        after.version.map_or("the earlier copy".into(), |version| format!("version {version}"));
    match before {
        Some(before) => terminal::note(format_args!("{version}: {before} -> {after}")),
        None => terminal::note(format_args!("{version}: no list -> {after}")),
    }
}
