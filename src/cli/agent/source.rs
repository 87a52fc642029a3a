//! Asks the servers for the list, and takes no answer that would lead back to an older one.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use ureq::http::Method;

use super::Fetch;
use super::check_in::CheckIn;
use super::file::File;
use super::list::{FormatFlag, Kind, List};
use crate::cli::shared::client::{Answer, Client, Failure, Pin, Request, Server};
use crate::cli::shared::terminal;
use crate::http::encoded;
use crate::sync::lock;

/// Half of the 50 s after which HAProxy cuts a silent request.
pub const WAIT: Duration = Duration::from_secs(25);

#[derive(Clone, Copy)]
pub enum Patience {
    /// For all servers together.
    Timeout(Duration),
    UntilItChanges,
}

impl Patience {
    pub const BRIEF: Self = Self::Timeout(Duration::from_secs(10));
}

pub struct Source {
    client: Client,
    /// The member's id, as it stands in a path.
    segment: String,
    kind: Kind,
    format: FormatFlag,
    pin: Pin,
    enrols: bool,
    description: Vec<u8>,
    is_enrolled: AtomicBool,
    newest: Mutex<Option<Sighting>>,
    /// Keeps `newest` between runs. With one server there is no need.
    memo: Option<File>,
}

/// The newest version that was seen, and where.
#[derive(Clone, PartialEq)]
struct Sighting {
    version: u64,
    server: String,
}

impl Source {
    pub fn new(options: &Fetch, kind: Kind, output: Option<&File>) -> Result<Self> {
        let client = options.connection.to(&options.pool)?;
        let memo = output
            .filter(|_| client.servers.len() > 1)
            .map(|file| file.beside(&format!("{}-version", options.pool)));
        let recall = |memo: &File| {
            let text = String::from_utf8(memo.read().ok()??).ok()?;
            let (version, server) = text.trim().split_once(' ')?;
            let server = client.servers.iter().find(|known| known.name == server)?.name.clone();
            Some(Sighting { version: version.parse().ok()?, server })
        };
        Ok(Self {
            segment: encoded(options.member()?.as_str()),
            kind,
            format: options.format,
            pin: options.pin,
            enrols: options.enroll,
            description: serde_json::to_vec(&options.description)?,
            is_enrolled: false.into(),
            newest: memo.as_ref().and_then(recall).into(),
            memo,
            client,
        })
    }

    /// The list, which may be the one that is `held`. If the caller leaves, the request runs out.
    pub async fn ask(
        self: &Arc<Self>,
        held: Option<List>,
        patience: Patience,
    ) -> Result<List, Failure> {
        self.blocking(move |source| source.ask_in_turn(held.as_ref(), patience)).await
    }

    /// Gives the time after which the server wants the next.
    pub async fn check_in(self: &Arc<Self>, check_in: &CheckIn) -> Result<Duration, Failure> {
        #[derive(serde::Deserialize)]
        struct Noted {
            repeat_seconds: f64,
        }
        let body = serde_json::to_vec(check_in).unwrap_or_default();
        let send = move |source: &Self| {
            let mut request = source
                .client
                .request(Method::PUT, &format!("/producers/{}/status", source.segment));
            request.timeout = source.timeout(Patience::BRIEF);
            request.body(&body).bytes()
        };
        let noted = serde_json::from_slice::<Noted>(&self.blocking(send).await?).ok();
        Ok(noted
            .and_then(|noted| Duration::try_from_secs_f64(noted.repeat_seconds).ok())
            .unwrap_or(Duration::MAX))
    }

    pub async fn leave(self: &Arc<Self>, patience: Patience) -> Result<(), Failure> {
        let send = move |source: &Self| {
            let mut request =
                source.client.request(Method::DELETE, &format!("/producers/{}", source.segment));
            request.timeout = source.timeout(patience);
            request.bytes().map(drop)
        };
        self.blocking(send).await
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let source = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&source)).await;
        done.unwrap_or_else(|panic| Err(Failure::Outage(panic.to_string())))
    }

    fn ask_in_turn(&self, held: Option<&List>, patience: Patience) -> Result<List, Failure> {
        let mut stale = Vec::new();
        let fresh = self.client.in_turn(|server| {
            let Answer { body, version, is_stale, .. } = self.ask_server(server, held, patience)?;
            let bytes = body.or_else(|| held.map(|held| held.bytes.clone())).unwrap_or_default();
            let list = List::new(bytes, self.kind, version);
            if !is_stale {
                return Ok(list);
            }
            stale.push(list);
            Err(Failure::Outage(format!("{} is stale, and cannot confirm the list", server.name)))
        });
        // A stale list is better than none, and no reason to replace one.
        stale.retain(|list| held.is_none_or(|held| held == list));
        fresh.or_else(|failure| stale.into_iter().max_by_key(|list| list.version).ok_or(failure))
    }

    fn ask_server(
        &self,
        server: &Server,
        held: Option<&List>,
        patience: Patience,
    ) -> Result<Answer, Failure> {
        let answer = match self.enrols && !self.is_enrolled.load(Relaxed) {
            true => self.enrol(server, patience)?,
            false => self.read(server, held, patience)?,
        };
        let Some(version) = answer.version.filter(|_| !answer.is_stale && !self.pin.is_set())
        else {
            return Ok(answer);
        };
        let newer = lock(&self.newest).clone().filter(|newest| newest.version > version);
        let answer = match newer {
            None => answer,
            Some(_) if !differs(&answer, held) => return Ok(answer),
            // After a restore, a lower version is the truth. Only its own server can say so.
            Some(newer) if newer.server == server.name => {
                let mut request = self.reading(held, Patience::BRIEF);
                request.is_confirmed = true;
                request.send_to(server)?
            }
            Some(newer) => {
                return Err(Failure::Outage(format!(
                    "{} is at version {version}, and {} was at {} already",
                    server.name, newer.server, newer.version
                )));
            }
        };
        self.remember(Sighting {
            version: answer.version.unwrap_or(version),
            server: server.name.clone(),
        });
        Ok(answer)
    }

    fn read(
        &self,
        server: &Server,
        held: Option<&List>,
        patience: Patience,
    ) -> Result<Answer, Failure> {
        match self.reading(held, patience).send_to(server) {
            Err(failure) if self.enrols && failure.is("producer_not_found") => {
                self.enrol(server, Patience::BRIEF)
            }
            // A pool that hashes unlisted ids shows a lost enrolment only as another list.
            Ok(answer) if self.enrols && differs(&answer, held) => {
                Ok(self.enrol(server, Patience::BRIEF).unwrap_or(answer))
            }
            other => other,
        }
    }

    fn reading(&self, held: Option<&List>, patience: Patience) -> Request<'_> {
        let collection =
            if let Kind::OfConsumer(_) = self.kind { "consumers" } else { "assignments" };
        let mut request = self.request(Method::GET, collection, patience).at(self.pin);
        // Told what we have, a replica that is behind asks its database before it gives another.
        request.etag = held.map(|list| format!("\"{}\"", list.checksum()));
        request.with("wait", matches!(patience, Patience::UntilItChanges).then_some(WAIT.as_secs()))
    }

    fn enrol(&self, server: &Server, patience: Patience) -> Result<Answer, Failure> {
        let answer = self
            .request(Method::PUT, "producers", patience)
            .body(&self.description)
            .send_to(server)?;
        if !self.is_enrolled.swap(true, Relaxed) {
            answer.warning.iter().for_each(terminal::warning);
        }
        Ok(answer)
    }

    fn request(&self, method: Method, collection: &str, patience: Patience) -> Request<'_> {
        let mut request = self.client.request(method, &format!("/{collection}/{}", self.segment));
        request.timeout = self.timeout(patience);
        request.with("format", Some(self.format))
    }

    /// For each server.
    fn timeout(&self, patience: Patience) -> Duration {
        match patience {
            Patience::Timeout(all) => {
                (all / self.client.servers.len() as u32).max(Duration::from_secs(1))
            }
            Patience::UntilItChanges => WAIT + Duration::from_secs(10),
        }
    }

    fn remember(&self, sighting: Sighting) {
        let text = format!("{} {}\n", sighting.version, sighting.server);
        if lock(&self.newest).replace(sighting.clone()) != Some(sighting)
            && let Some(memo) = &self.memo
        {
            // If the folder cannot be written, the list's own file will say so.
            let _ = memo.replace(text.as_bytes());
        }
    }
}

fn differs(answer: &Answer, held: Option<&List>) -> bool {
    answer.body.as_ref().is_some_and(|body| held.is_none_or(|held| held.bytes != *body))
}
