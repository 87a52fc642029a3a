//! Reads the pool's consumers, and reports each round's findings, whatever happens to the servers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};
use serde::Serialize;
use tokio::task::spawn_blocking;
use tokio::time::sleep_until;
use ureq::http::Method;

use super::check::Finding;
use super::options::Probe;
use super::round::{Checker, Findings, log_changes};
use crate::cli::shared::client::mirrors::{Consumers, Members, ReportReceipt};
use crate::cli::shared::client::{Client, Failure, parse_answer};
use crate::cli::shared::environment::id_or_host_name;
use crate::cli::shared::terminal::{self, WarnOnce};
use crate::http::encoded;
use crate::plan::health::ProbeReport;
use crate::pool::Id;

/// A server that hangs must leave time to reach another before the last report has run out.
const REPORT_TIMEOUT: Duration = Duration::from_secs(3);
const READ_TIMEOUT: Duration = Duration::from_secs(10);

const TOO_SLOW: &str = "a round of checks takes longer than a report counts, so allot cannot act \
    on them; use a quicker --check, or a shorter --check-timeout";

pub struct Reporter {
    client: Arc<Client>,
    name: Id,
    interval: Duration,
}

/// The consumers of one version.
pub struct Pool {
    version: u64,
    pub consumers: Members,
}

/// What the prober remembers from one round to the next.
#[derive(Default)]
struct Memory {
    /// There is no pool until it has been read, nor while it must be read again.
    pool: Option<Pool>,
    findings: Findings,
    has_reported: bool,
    is_cut_off: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    version: u64,
    down: BTreeMap<&'a Id, &'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unchecked: Vec<&'a Id>,
}

impl Reporter {
    pub fn new(options: &Probe) -> Result<Self> {
        Ok(Self {
            client: options.connection.pool_client(&options.pool)?.into(),
            name: id_or_host_name(options.name.as_ref(), "give --name")?,
            interval: options.interval,
        })
    }

    /// It ends only if its token is refused before it has made a single report.
    pub async fn keep_reporting(&self, mut checker: Checker) -> Error {
        let (mut memory, mut outages, mut delays) =
            (Memory::default(), WarnOnce::default(), WarnOnce::default());
        loop {
            let began = Instant::now();
            match self.check_and_report(&mut checker, &mut memory).await {
                Ok(()) if began.elapsed().as_millis() as i64 > ProbeReport::LIFETIME => {
                    delays.warn("slow", TOO_SLOW);
                }
                Ok(()) => {
                    outages.recover("reports get through again");
                    delays.recover("the checks are quick enough again");
                }
                Err(error) => {
                    let code = match error.downcast_ref() {
                        Some(Failure::Refused { code, .. }) => code.as_str(),
                        _ => "outage",
                    };
                    if !memory.has_reported && matches!(code, "unauthorized" | "forbidden") {
                        return error;
                    }
                    outages.warn(code, format_args!("cannot report: {error:#}; trying again"));
                }
            }
            sleep_until((began + self.interval).into()).await;
        }
    }

    async fn check_and_report(&self, checker: &mut Checker, memory: &mut Memory) -> Result<()> {
        let pool = match &memory.pool {
            Some(pool) => pool,
            None => memory.pool.insert(self.read_pool().await?),
        };
        let findings = checker.check_all(&pool.consumers).await;
        log_changes(&memory.findings, &findings);
        memory.findings = findings;

        // After a refusal or an outage, the pool may have been restored or made anew.
        let answer = self.send(pool.version, &memory.findings).await;
        if answer.is_err() {
            memory.pool = None;
        }
        let ReportReceipt { outdated, cut_off } = parse_answer(&answer?)?;
        memory.has_reported = true;
        if outdated {
            memory.pool = None;
        }
        match (std::mem::replace(&mut memory.is_cut_off, cut_off), cut_off) {
            (false, true) => terminal::warning(
                "more than half of the consumers seem down, or none can be checked, so these \
                 reports count for nothing; is this host cut off?",
            ),
            (true, false) => terminal::note("these reports count again"),
            _ => {}
        }
        Ok(())
    }

    pub async fn read_pool(&self) -> Result<Pool> {
        let client = self.client.clone();
        let read = move || {
            let mut request = client.get("");
            request.timeout = READ_TIMEOUT;
            let answer = request.answer()?;
            let Consumers { consumers } = parse_answer(&answer.body.unwrap_or_default())?;
            Ok(Pool { version: answer.version.unwrap_or_default(), consumers })
        };
        spawn_blocking(read).await?
    }

    async fn send(&self, version: u64, findings: &Findings) -> Result<Vec<u8>, Failure> {
        let mut report = Report { version, down: BTreeMap::new(), unchecked: Vec::new() };
        for (id, finding) in findings {
            match finding {
                Finding::Up => {}
                Finding::Down(symptom) => _ = report.down.insert(id, symptom),
                Finding::Unchecked(_) => report.unchecked.push(id),
            }
        }
        let body = serde_json::to_vec(&report).unwrap_or_default();
        let (client, path) =
            (self.client.clone(), format!("/probes/{}", encoded(self.name.as_str())));
        let send = move || {
            let mut request = client.request(Method::PUT, &path).body(&body);
            request.timeout = REPORT_TIMEOUT;
            request.bytes()
        };
        spawn_blocking(send).await.unwrap_or_else(|error| Err(Failure::Outage(error.to_string())))
    }
}
