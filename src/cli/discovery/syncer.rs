//! One round: it reads the pool, then the sources, and writes on the condition that the pool has
//! not moved on. In that order, one of two syncs that run at once cannot undo the other's newer
//! members.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, ensure};
use hashbrown::HashSet;
use ureq::http::Method;

use super::grace::Grace;
use super::merge::merge;
use super::options::Sync;
use super::sources::{Discovered, Source};
use crate::cli::shared::client::mirrors::{Document, Members, Roster};
use crate::cli::shared::client::{Client, Failure, etag_of, parse_answer};
use crate::plan::Report;
use crate::pool::{Id, Role, Strategy, counted};
use crate::service::Generation;

/// A round is tried this often, since a busy pool may move on many times while a source is read.
const ATTEMPTS: usize = 50;

pub struct Syncer {
    options: Sync,
    client: Client,
    /// Each [`Role`] has its own grace, at the index of its discriminant.
    graces: [Grace; 2],
    /// This is `None` for as long as the pool has not been seen to exist.
    last_read: Option<CachedDocument>,
}

struct CachedDocument {
    etag: String,
    document: Document,
}

/// The document that a round would write.
struct Draft {
    /// The write must be refused unless the pool is still at this version.
    version: u64,
    present: Document,
    next: Document,
    /// Each source that could not be read leaves an error here, and its members as they were.
    errors: Vec<Error>,
}

impl Draft {
    fn differs(&self) -> bool {
        self.next != self.present
    }

    /// Puts back the consumers that producers are pinned to, which the server would not let go.
    fn keep_pinned_consumers(&mut self) {
        let Self { present, next, errors, .. } = self;
        for (producer, member) in &next.producers {
            let Some(pin) = member.pin.as_ref().filter(|&pin| !next.consumers.contains_key(pin))
            else {
                continue;
            };
            next.consumers.extend(present.consumers.get(pin).map(|it| (pin.clone(), it.clone())));
            errors.push(anyhow!(
                "`{pin}` has left its source, but stays until you remove the pin of `{producer}`"
            ));
        }
    }

    /// Puts back every member that the draft would remove.
    fn undo_removals(&mut self) {
        let Self { present, next, .. } = self;
        for (present, next) in
            [(&present.consumers, &mut next.consumers), (&present.producers, &mut next.producers)]
        {
            for (id, member) in present {
                next.entry(id.clone()).or_insert_with(|| member.clone());
            }
        }
    }
}

impl Syncer {
    pub fn new(options: Sync) -> Result<Self> {
        let client = options.write.connection.pool_client(&options.pool)?;
        let grace = if options.watch { options.grace } else { Duration::ZERO };
        Ok(Self { options, client, graces: [grace; 2].map(Grace::new), last_read: None })
    }

    /// Makes a single round, which changes nothing unless every source can be read.
    pub fn once(mut self) -> Result<ExitCode> {
        self.retry_on_conflict(|syncer, mut draft| match draft.errors.pop() {
            Some(error) => Err(error.context("nothing was changed")),
            None => syncer.write(&draft),
        })
    }

    /// Makes one round of `--watch`, and returns all that went wrong in it.
    pub fn catch_up(&mut self) -> Vec<Error> {
        self.retry_on_conflict(Self::write_what_is_possible).unwrap_or_else(|error| vec![error])
    }

    /// One source's trouble does not keep the other from being followed, and a removal that is
    /// refused does not keep newcomers out. But a pool is not created from half of its sources.
    fn write_what_is_possible(&self, mut draft: Draft) -> Result<Vec<Error>> {
        let would_create_half = !self.pool_exists() && !draft.errors.is_empty();
        if would_create_half || !draft.differs() {
            return Ok(draft.errors);
        }
        match self.write(&draft) {
            Ok(_) => {}
            Err(refusal) if has_code(&refusal, "mass_removal") => {
                draft.undo_removals();
                if draft.differs() {
                    self.write(&draft)?;
                }
                draft.errors.push(refusal);
            }
            Err(error) => return Err(error),
        }
        Ok(draft.errors)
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
            self.read_pool().inspect_err(|_| self.graces.iter_mut().for_each(Grace::reset))?;
        let (mut next, mut errors) = (present.clone(), Vec::new());
        for role in [Role::Consumer, Role::Producer] {
            if let Err(error) = self.update(role, &mut next, version) {
                self.graces[role as usize].reset();
                errors.push(error);
            }
        }
        let mut draft = Draft { version, present, next, errors };
        draft.keep_pinned_consumers();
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

    /// Replaces the members of one role with those of its source, if it has one.
    fn update(&mut self, role: Role, document: &mut Document, version: u64) -> Result<()> {
        let options = &self.options;
        let (source, least) = match role {
            Role::Consumer => (&options.consumers, options.min),
            Role::Producer => (&options.producers, options.min_producers.unwrap_or(options.min)),
        };
        let Some(source) = source else { return Ok(()) };
        let found = self.read_source(source, role, document)?;
        let listed = match role {
            Role::Consumer => &mut document.consumers,
            Role::Producer => &mut document.producers,
        };

        // A producer that is new to the document may have enrolled before, and then keeps what it
        // said about itself.
        let has_newcomer = found.iter().any(|member| !listed.contains_key(&member.id));
        let merged = if role == Role::Producer && has_newcomer && self.pool_exists() {
            merge(&self.roster(version)?, found)
        } else {
            merge(listed, found)
        };
        let mut members = merged.context(source.to_string())?;
        let count = counted(members.len(), "member");
        ensure!(members.len() >= least, "{source} has {count}, and --min asks for {least}");

        let may_be_under_repair = role == Role::Consumer
            && source.follows_health()
            && listed.keys().any(|id| !members.contains_key(id));
        let drained = if may_be_under_repair { self.drained(version)? } else { HashSet::new() };
        self.graces[role as usize].keep_absent(listed, &drained, &mut members, Instant::now());
        *listed = members;
        Ok(())
    }

    /// Reads a source's members, without the fields that the pool's strategy would refuse.
    fn read_source(
        &self,
        source: &Source,
        role: Role,
        document: &Document,
    ) -> Result<Vec<Discovered>> {
        let is_consumer = |id: &Id| document.consumers.contains_key(id);
        let mut found =
            source.read(&self.options.locations, role, &is_consumer).context(source.to_string())?;
        let health = if source.follows_health() { ", and whether any of them is up" } else { "" };
        ensure!(
            !found.is_empty(),
            "{source} has no members, which is never taken as the truth; check its name{health}"
        );

        let strategy = document.strategy.as_ref().and_then(|name| name.parse().ok());
        let takes_weights_and_zones = match strategy.unwrap_or_default() {
            Strategy::Balanced => true,
            Strategy::Hash => role == Role::Consumer,
            Strategy::Rotation => false,
        };
        if !takes_weights_and_zones {
            for member in &mut found {
                (member.weight, member.zone) = (None, None);
            }
        }
        Ok(found)
    }

    fn drained(&self, version: u64) -> Result<HashSet<Id>> {
        let report: Report = self.client.get("/report").with("version", Some(version)).json()?;
        Ok(report.consumers.into_iter().filter(|(_, row)| row.drained).map(|(id, _)| id).collect())
    }

    fn roster(&self, version: u64) -> Result<Members> {
        let roster: Roster = self.client.get("/producers").with("version", Some(version)).json()?;
        Ok(roster.producers)
    }
}

fn has_code(error: &Error, code: &str) -> bool {
    error.downcast_ref::<Failure>().is_some_and(|failure| failure.has_code(code))
}
