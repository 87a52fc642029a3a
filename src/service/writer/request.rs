//! What a write asks for.

use super::{Control, Edit};
use crate::pool::{Document, PoolName};
use crate::store::{Origin, Version};

pub struct WriteRequest {
    pub pool: PoolName,
    pub edit: Edit,
    pub origin: Origin,
    pub dry_run: bool,
    /// The pool must be at this version. Version 0 means that it was never created.
    pub if_version: Option<Version>,
    /// This asks the same as an `if_version` of 0. If both are given, both must hold.
    pub only_creates: bool,
    pub if_document: Option<DocumentCheck>,
    /// The write may change at most this many lists, at once and in later steps together.
    pub max_changed: Option<usize>,
    /// The write skips the pacing of a rollout.
    pub at_once: bool,
    /// The write comes from `allot sync`.
    pub is_sync: bool,
}

/// A caller's condition on the present document, which a new pool lacks. The error says why the
/// condition fails.
pub type DocumentCheck = Box<dyn Fn(Option<&Document>) -> Result<(), String> + Send + Sync>;

impl WriteRequest {
    /// Makes a request that is no dry run and has no precondition.
    pub fn new(pool: PoolName, edit: Edit, origin: Origin) -> Self {
        Self {
            pool,
            edit,
            origin,
            dry_run: false,
            if_version: None,
            only_creates: false,
            if_document: None,
            max_changed: None,
            at_once: false,
            is_sync: false,
        }
    }

    pub fn is_unconditional(&self) -> bool {
        !self.dry_run
            && self.expected_versions().next().is_none()
            && self.if_document.is_none()
            && self.max_changed.is_none()
            && !self.at_once
    }

    pub(super) fn skips_pacing(&self) -> bool {
        self.at_once || self.edit.is_urgent() || matches!(self.edit, Edit::Rollout(Control::Finish))
    }

    pub(super) fn expected_versions(&self) -> impl Iterator<Item = Version> {
        self.if_version.into_iter().chain(self.only_creates.then_some(0))
    }
}
