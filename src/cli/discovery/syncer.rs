//! One round: it reads the pool, then the sources, and writes on the condition that the pool has
//! not moved on. In that order, one of two syncs that run at once cannot undo the other's newer
//! members.

use std::process::ExitCode;

use anyhow::{Context, Error, Result, bail};
use ureq::http::Method;

use super::draft::Draft;
use super::drafter::Drafter;
use super::notices::in_lines;
use super::odd_members;
use super::options::Sync;
use super::pool_version::PoolVersion;
use crate::cli::shared::client::mirrors::Document;
use crate::cli::shared::client::{Client, Failure, etag_of, parse_answer};
use crate::service::Generation;

/// A round is tried this often, since a busy pool may move on many times while a source is read.
const ATTEMPTS: usize = 50;

pub struct Syncer {
    options: Sync,
    client: Client,
    drafter: Drafter,
    /// This is `None` for as long as the pool has not been seen to exist.
    last_read: Option<CachedDocument>,
}

struct CachedDocument {
    etag: String,
    document: Document,
}

impl Syncer {
    pub fn new(options: Sync) -> Result<Self> {
        let client = options.write.connection.pool_client(&options.pool)?;
        Ok(Self { drafter: Drafter::new(&options), options, client, last_read: None })
    }

    /// Makes a single round, which changes nothing unless all that the sources say can be used.
    pub fn once(mut self) -> Result<ExitCode> {
        self.retry_on_conflict(|syncer, draft| {
            if !draft.troubles.is_empty() {
                bail!("nothing was changed: {}", in_lines(&draft.troubles).join(". Also, "));
            }
            syncer.write(&draft)
        })
    }

    /// Makes one round of `--watch`, and returns all that went wrong in it.
    pub fn catch_up(&mut self) -> Vec<Error> {
        self.retry_on_conflict(Self::write_what_is_possible).unwrap_or_else(|error| vec![error])
    }

    /// One source's trouble does not keep the other from being followed, and a removal that is
    /// refused does not keep newcomers out. But a pool is not created from half of its sources.
    fn write_what_is_possible(&self, mut draft: Draft) -> Result<Vec<Error>> {
        let would_create_half = !self.pool_exists() && draft.has_unread_source;
        if would_create_half || !draft.differs() {
            return Ok(draft.troubles);
        }
        let Err(mut refusal) = self.write(&draft) else { return Ok(draft.troubles) };
        if has_code(&refusal, "precondition_failed") {
            return Err(refusal);
        }
        if may_be_for_removals(&refusal)
            && let Some(kept) = draft.undo_removals().in_words()
        {
            refusal = refusal.context(format!("cannot take out {kept}"));
            odd_members::hold_back(&mut draft);
            if draft.differs() {
                self.write(&draft)?;
            }
        }
        draft.troubles.insert(0, refusal);
        Ok(draft.troubles)
    }

    /// Hands `finish` a new draft for as long as another writer gets in first. With `--if-version`,
    /// the user wants to hear of the conflict instead.
    fn retry_on_conflict<T>(&mut self, finish: impl Fn(&Self, Draft) -> Result<T>) -> Result<T> {
        let mut attempts = if self.options.write.if_version.is_some() { 1 } else { ATTEMPTS };
        loop {
            attempts -= 1;
            let draft = self.draft()?;
            match finish(self, draft) {
                Err(error) if attempts > 0 && has_code(&error, "precondition_failed") => {}
                outcome => return outcome,
            }
        }
    }

    fn write(&self, draft: &Draft) -> Result<ExitCode> {
        let write = &self.options.write;
        let body = serde_json::to_vec(&draft.next)?;
        // If the user gave `--if-version`, `write` sends that condition instead.
        let version = write.if_version.is_none().then_some(draft.version);
        let request = self.client.request(Method::PUT, "").with("if_version", version);
        write.run(&self.client, request.with("writer", Some("sync")).body(&body))
    }

    fn draft(&mut self) -> Result<Draft> {
        let (version, present) =
            self.read_pool().inspect_err(|_| self.drafter.forget_absences())?;
        let pool = self.pool_exists().then(|| PoolVersion::new(&self.client, version));
        let mut draft = Draft::new(version, present);
        self.drafter.fill(&mut draft, &self.options, pool.as_ref())?;
        Ok(draft)
    }

    fn pool_exists(&self) -> bool {
        self.last_read.is_some()
    }

    /// Returns the pool's version and document. A pool that is yet to be created has no members.
    fn read_pool(&mut self) -> Result<(u64, Document)> {
        let mut request = self.client.get("");
        request.etag = self.last_read.as_ref().map(|cached| cached.etag.clone());
        request.no_cache = true;
        let answer = match request.answer() {
            // Once the pool has been read, its absence is an error: a watcher must not bring back
            // a pool that has been retired.
            Err(failure) if failure.has_code("pool_not_found") && !self.pool_exists() => {
                let document = Document { fanout: self.options.fanout, ..Document::default() };
                return Ok((self.version_of_absent_pool()?, document));
            }
            answer => answer?,
        };
        if let Some(body) = answer.body {
            let document = parse_answer(&body)?;
            self.last_read = Some(CachedDocument { etag: etag_of(&body), document });
        }
        let document = self.last_read.as_ref().map(|cached| cached.document.clone());
        answer.version.zip(document).context("the server's answer names no version")
    }

    /// Returns the version in which the pool was retired, or 0 if it has never existed.
    fn version_of_absent_pool(&self) -> Result<u64> {
        let request = self.client.get("/generations/latest");
        Ok(match request.json_unless::<Generation>("pool_not_found")? {
            Some(last) if last.action == "retire" => last.version.unsigned_abs(),
            _ => 0,
        })
    }
}

fn may_be_for_removals(refusal: &Error) -> bool {
    ["mass_removal", "too_few_consumers", "max_changed"].iter().any(|code| has_code(refusal, code))
}

fn has_code(error: &Error, code: &str) -> bool {
    error.downcast_ref::<Failure>().is_some_and(|failure| failure.has_code(code))
}
