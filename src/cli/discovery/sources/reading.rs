//! All that one look at a source has found.

use anyhow::{Error, Result};

use super::member::Discovered;
use crate::pool::Cases;

#[derive(Default)]
pub struct Reading {
    pub members: Vec<Discovered>,
    /// Each of these is about a member whose name is no id.
    pub unnameable: Vec<Error>,
    /// One of the `unnameable` may be a member of the pool, so none can be taken for absent.
    pub may_hide_members: bool,
    /// These say what the source has and the pool will not, so that nothing is dropped in silence.
    pub notes: Vec<String>,
}

impl Reading {
    pub(super) fn add(&mut self, member: Result<Discovered>) {
        match member {
            Ok(member) => self.members.push(member),
            Err(error) => self.unnameable.push(error),
        }
    }

    /// Says `what` about some cases, if there are any.
    pub(super) fn note(&mut self, what: &str, cases: Cases) {
        self.notes.extend(cases.in_words().map(|cases| format!("{what}: {cases}")));
    }
}
