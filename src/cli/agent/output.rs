//! Where the list goes, and whether the command is still owed for it.

use std::cell::{Cell, RefCell};
use std::path::Path;

use anyhow::Result;

use super::file::File;
use super::list::{Kind, List};
use crate::cli::shared::terminal::{self, print};

pub struct Output {
    place: Place,
    kind: Kind,
    has_command: bool,
}

enum Place {
    /// The marker is made before the file is replaced, and removed once the command has succeeded.
    File {
        file: File,
        marker: File,
    },
    Standard {
        printed: RefCell<Option<List>>,
        is_owed: Cell<bool>,
    },
}

impl Output {
    pub fn new(path: Option<&Path>, kind: Kind, has_command: bool) -> Result<Self> {
        let place = match path.map(File::at).transpose()? {
            Some(file) => Place::File { marker: file.beside("owed"), file },
            None => Place::Standard { printed: None.into(), is_owed: false.into() },
        };
        Ok(Self { place, kind, has_command })
    }

    pub fn file(&self) -> Option<&File> {
        if let Place::File { file, .. } = &self.place { Some(file) } else { None }
    }

    /// What it holds now. An empty file holds no list, unless that is of a consumer.
    pub fn read(&self) -> Result<Option<List>> {
        Ok(match &self.place {
            Place::File { file, .. } => {
                let list = file.read()?.map(|bytes| List::new(bytes, self.kind, None));
                list.filter(|list| !list.bytes.is_empty() || list.content.is_some())
            }
            Place::Standard { printed, .. } => printed.borrow().clone(),
        })
    }

    /// Makes it hold `list`, and says whether that was a change.
    pub fn hold(&self, list: &List) -> Result<bool> {
        let before = self.read()?;
        if before.as_ref() == Some(list) {
            return Ok(false);
        }
        match &self.place {
            Place::File { file, marker } => {
                let is_new_debt = self.has_command && !marker.exists();
                if is_new_debt {
                    marker.replace(b"")?;
                }
                if let Err(error) = file.replace(&list.bytes) {
                    let _ = is_new_debt.then(|| marker.remove());
                    return Err(error);
                }
            }
            Place::Standard { printed, is_owed } => {
                print(&list.bytes)?;
                printed.replace(Some(list.clone()));
                is_owed.set(true);
            }
        }
        if before.is_some() || self.file().is_some() {
            log_change(before, list);
        }
        Ok(true)
    }

    /// The list that the command has not succeeded for yet.
    pub fn owed(&self) -> Result<Option<List>> {
        let is_owed = match &self.place {
            Place::File { marker, .. } => marker.exists(),
            Place::Standard { is_owed, .. } => is_owed.get(),
        };
        let list = if is_owed { self.read()? } else { None };
        Ok(list.filter(|list| list.content.is_some()))
    }

    /// The command has succeeded for `list`. If another has come meanwhile, it is still owed.
    pub fn settle(&self, list: &List) -> Result<()> {
        if self.read()?.is_some_and(|held| held != *list && held.content.is_some()) {
            return Ok(());
        }
        match &self.place {
            Place::File { marker, .. } => marker.remove()?,
            Place::Standard { is_owed, .. } => is_owed.set(false),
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
