//! Reads the pool, then the sources, and writes on the condition that the pool has not moved on.
//! In that order, one of two that run at once cannot undo the other's newer members.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, ensure};
use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use ureq::http::Method;

use super::Sync;
use super::merge::{Grace, Members, merged};
use super::sources::{Role, Source};
use crate::cli::shared::client::{Client, Failure, understood};
use crate::plan::Report;
use crate::pool::{Id, Strategy, counted};

/// A busy pool may move on many times while a source is read.
const ATTEMPTS: usize = 50;

pub struct Syncer {
    options: Sync,
    client: Client,
    /// By role.
    graces: [Grace; 2],
    /// The document as it was last read, with its `ETag`.
    known: Option<(String, Document)>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Document {
    #[serde(flatten)]
    settings: Map<String, Value>,
    consumers: Members,
    producers: Members,
}

/// The next document, if it is written at `version`.
struct Draft {
    version: u64,
    present: Document,
    document: Document,
    /// Of the sources that could not be read. Their members are as they were.
    errors: Vec<Error>,
}

impl Draft {
    fn differs(&self) -> bool {
        self.document != self.present
    }

    fn remove_nobody(&mut self) {
        let Self { present, document, .. } = self;
        let with_all = |old: &Members, new: &Members| old.clone().into_iter().chain(new.clone());
        document.consumers = with_all(&present.consumers, &document.consumers).collect();
        document.producers = with_all(&present.producers, &document.producers).collect();
    }
}

impl Syncer {
    pub fn new(options: Sync) -> Result<Self> {
        let grace = if options.watch { options.grace } else { Duration::ZERO };
        let (client, graces) =
            (options.write.connection.to(&options.pool)?, [grace; 2].map(Grace::new));
        Ok(Self { options, client, graces, known: None })
    }

    pub fn once(mut self) -> Result<ExitCode> {
        self.until_unopposed(|syncer, mut draft| match draft.errors.pop() {
            Some(error) => Err(error.context("nothing was changed")),
            None => syncer.write(&draft),
        })
    }

    /// One source's trouble does not keep the other from being followed, and a removal that is
    /// refused does not keep newcomers out.
    pub fn catch_up(&mut self) -> Vec<Error> {
        let outcome = self.until_unopposed(|syncer, mut draft| {
            let may_write = syncer.known.is_some() || draft.errors.is_empty();
            match (draft.differs() && may_write).then(|| syncer.write(&draft)).transpose() {
                Err(refusal) if has_code(&refusal, "mass_removal") => {
                    draft.remove_nobody();
                    draft.differs().then(|| syncer.write(&draft)).transpose()?;
                    draft.errors.push(refusal);
                }
                outcome => drop(outcome?),
            }
            Ok(draft.errors)
        });
        outcome.unwrap_or_else(|error| vec![error])
    }

    fn until_unopposed<T>(&mut self, finish: impl Fn(&Self, Draft) -> Result<T>) -> Result<T> {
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
        let (write, body) = (&self.options.write, serde_json::to_vec(&draft.document)?);
        let version = write.if_version.is_none().then_some(draft.version);
        write.run(
            &self.client,
            self.client.request(Method::PUT, "").with("if_version", version).body(&body),
        )
    }

    fn draft(&mut self) -> Result<Draft> {
        // While nobody looks, a member may be back.
        let read = self.read().inspect_err(|_| self.graces.iter_mut().for_each(Grace::start_anew));
        let (version, present) = read?;
        let (mut document, mut errors) = (present.clone(), Vec::new());
        for role in [Role::Consumer, Role::Producer] {
            if let Err(error) = self.update(role, &mut document, version) {
                self.graces[role as usize].start_anew();
                errors.push(error);
            }
        }
        Ok(Draft { version, present, document, errors })
    }

    fn read(&mut self) -> Result<(u64, Document)> {
        let mut request = self.client.get("");
        request.etag = self.known.as_ref().map(|(etag, _)| etag.clone());
        request.is_confirmed = true;
        match request.answer() {
            Ok(answer) => {
                if let Some(body) = answer.body {
                    let etag = format!("\"{}\"", hex::encode(Sha256::digest(&body)));
                    self.known = Some((etag, understood(&body)?));
                }
                let document = self.known.as_ref().map(|(_, document)| document.clone());
                answer.version.zip(document).context("the server's answer names no version")
            }
            // A pool that is retired under a watcher is not brought back.
            Err(failure) if failure.is("pool_not_found") && self.known.is_none() => {
                let last = self
                    .client
                    .get("/generations/latest")
                    .json_unless::<Value>("pool_not_found")?;
                let retirement = last.filter(|last| last["action"] == "retire");
                let version = retirement.and_then(|last| last["version"].as_u64()).unwrap_or(0);
                let settings = self.options.fanout.map(|fanout| ("fanout".into(), fanout.into()));
                Ok((
                    version,
                    Document { settings: Map::from_iter(settings), ..Document::default() },
                ))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    fn update(&mut self, role: Role, document: &mut Document, version: u64) -> Result<()> {
        let options = &self.options;
        let (source, least): (&Option<Source>, _) = match role {
            Role::Consumer => (&options.consumers, options.min),
            Role::Producer => (&options.producers, options.min_producers.unwrap_or(options.min)),
        };
        let Some(source) = source else { return Ok(()) };
        let is_consumer = |id: &Id| document.consumers.contains_key(id);
        let mut found =
            source.read(&options.places, role, &is_consumer).context(source.to_string())?;
        let health = if source.follows_health() { ", and whether any of them is up" } else { "" };
        ensure!(
            !found.is_empty(),
            "{source} has no members, which is never taken as the truth; check its name{health}"
        );

        let strategy =
            document.settings.get("strategy").and_then(|word| word.as_str()?.parse().ok());
        let takes_ids_alone = match strategy.unwrap_or_default() {
            Strategy::Balanced => false,
            Strategy::Hash => role == Role::Producer,
            Strategy::Rotation => true,
        };
        if takes_ids_alone {
            found.iter_mut().for_each(|member| (member.weight, member.zone) = (None, None));
        }
        let mut present = match role {
            Role::Consumer => document.consumers.clone(),
            Role::Producer => document.producers.clone(),
        };
        let is_new = found.iter().any(|member| !present.contains_key(&member.id));
        let listed = present.clone();
        if role == Role::Producer && is_new && self.known.is_some() {
            // One that has enrolled keeps what it said about itself.
            present = self.roster(version)?;
        }
        let mut members = merged(&present, found).context(source.to_string())?;
        let count = counted(members.len(), "member");
        ensure!(members.len() >= least, "{source} has {count}, and --min asks for {least}");
        let may_be_under_repair = role == Role::Consumer
            && source.follows_health()
            && listed.keys().any(|id| !members.contains_key(id));
        let drained = if may_be_under_repair { self.drained(version)? } else { HashSet::new() };
        self.graces[role as usize].keep_the_absent(&listed, &drained, &mut members, Instant::now());
        match role {
            Role::Consumer => document.consumers = members,
            Role::Producer => document.producers = members,
        }
        Ok(())
    }

    fn drained(&self, version: u64) -> Result<HashSet<Id>> {
        let report: Report = self.client.get("/report").with("version", Some(version)).json()?;
        Ok(report.consumers.into_iter().filter_map(|(id, row)| row.drained.then_some(id)).collect())
    }

    fn roster(&self, version: u64) -> Result<Members> {
        let request = self.client.get("/producers").with("version", Some(version));
        Ok(request.json::<BTreeMap<String, Members>>()?.remove("producers").unwrap_or_default())
    }
}

fn has_code(error: &Error, code: &str) -> bool {
    error.downcast_ref::<Failure>().is_some_and(|failure| failure.is(code))
}
