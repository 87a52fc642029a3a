//! All that is known of one id, as a producer and as a consumer.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::history::in_words;
use crate::cli::shared::client::mirrors::Holders;
use crate::cli::shared::client::{Client, Pin};
use crate::cli::shared::comparison::Display;
use crate::cli::shared::terminal::one_line;
use crate::cli::shared::time::local;
use crate::http::encoded;
use crate::plan::ConsumerReport;
use crate::pool::{Id, counted};
use crate::service::{Generation, ProducerState};
use crate::store::PastList;

pub struct Inquiry<'a> {
    pub client: &'a Client,
    pub id: &'a Id,
    /// With it, check-ins are left out: they are about the present.
    pub pin: Pin,
}

#[derive(Serialize)]
pub struct Member {
    producer: Option<Producer>,
    consumer: Option<Consumer>,
}

#[derive(Serialize)]
struct Producer {
    in_roster: bool,
    list: Option<PastList>,
    status: Option<CheckIn>,
    last_change: Option<Generation>,
}

#[derive(Serialize, Deserialize)]
pub struct CheckIn {
    state: ProducerState,
    version: Option<u64>,
    time: Option<String>,
    pub error: Option<String>,
}

/// One that has been removed has holders alone.
#[derive(Serialize)]
struct Consumer {
    #[serde(flatten)]
    load: Option<Load>,
    #[serde(flatten)]
    failover: Option<Failover>,
    #[serde(flatten)]
    holders: Option<Holders>,
}

#[derive(Serialize, Deserialize)]
struct Load {
    address: String,
    #[serde(flatten)]
    report: ConsumerReport,
    producers: Vec<Id>,
}

#[derive(Serialize, Deserialize)]
struct Failover {
    heirs: BTreeMap<Id, usize>,
}

#[derive(Deserialize)]
struct Generations {
    generations: Vec<Generation>,
}

impl Inquiry<'_> {
    pub fn answer(&self) -> Result<Member> {
        let (consumer, mut producer) = (self.consumer()?, self.producer()?);
        // A pool that answers any id has a list for each consumer's too.
        producer.take_if(|producer| producer.last_change.is_none() && consumer.is_some());
        if producer.is_none() && consumer.is_none() {
            let hint = |kind| {
                let refusal = self.client.get(&self.path(kind, "")).at(self.pin).bytes().err()?;
                Some(format!(
                    "; did you mean {}?",
                    refusal.to_string().split_once("did you mean ")?.1.split_once('?')?.0
                ))
            };
            let hint = hint("assignments").or_else(|| hint("consumers")).unwrap_or_default();
            bail!("the pool has no producer and no consumer `{}`{hint}", self.id);
        }
        Ok(Member { producer, consumer })
    }

    fn path(&self, kind: &str, rest: &str) -> String {
        format!("/{kind}/{}{rest}", encoded(self.id.as_str()))
    }

    fn now<T: DeserializeOwned>(&self, path: &str, absent: &str) -> Result<Option<T>> {
        if self.pin.is_set() { Ok(None) } else { self.client.get(path).json_unless(absent) }
    }

    fn consumer(&self) -> Result<Option<Consumer>> {
        const ABSENT: &str = "consumer_not_found";
        let get = |rest| self.client.get(&self.path("consumers", rest)).at(self.pin);
        let (load, failover) =
            (get("").json_unless(ABSENT)?, get("/failover").json_unless(ABSENT)?);
        let holders = self.now(&self.path("consumers", "/holders"), ABSENT)?;
        Ok((load.is_some() || holders.is_some()).then_some(Consumer { load, failover, holders }))
    }

    fn producer(&self) -> Result<Option<Producer>> {
        const ABSENT: &str = "producer_not_found";
        let list =
            self.client.get(&self.path("assignments", "")).at(self.pin).json_unless(ABSENT)?;
        let changes = self.client.get("/generations").at(self.pin).with("producer", Some(self.id));
        let last_change = changes.with("limit", Some(1)).json::<Generations>()?.generations.pop();
        let last_list = last_change.as_ref().and_then(|change| change.list.as_ref());
        let in_roster = last_list.is_some_and(|list| list.after.is_some());
        let status = self.now(&self.path("producers", "/status"), ABSENT)?;
        let is_known = list.is_some() || last_change.is_some();
        Ok(is_known.then_some(Producer { in_roster, list, status, last_change }))
    }
}

impl Member {
    pub fn in_words(&self, id: &Id, display: &Display) -> Result<String> {
        let roles = [
            ("producer", self.producer.as_ref().map(Producer::lines)),
            ("consumer", self.consumer.as_ref().map(|consumer| consumer.lines(display))),
        ];
        let mut text = String::new();
        for (role, lines) in roles.into_iter().filter_map(|(role, lines)| Some((role, lines?))) {
            writeln!(text, "{role} {id}")?;
            for (name, value) in lines {
                writeln!(text, "  {name:<12} {}", one_line(&value))?;
            }
        }
        Ok(text)
    }
}

type Lines = Vec<(&'static str, String)>;

impl Producer {
    fn lines(&self) -> Lines {
        let mut lines = Lines::new();
        if let Some(PastList { consumers, addresses }) = &self.list {
            let members = consumers.iter().zip(addresses).map(|(id, address)| {
                if id.as_str() == address { address.clone() } else { format!("{id} ({address})") }
            });
            lines.push(("list", Vec::from_iter(members).join(", ")));
        }
        if !self.in_roster {
            let hashed = if self.list.is_some() { ", so its list is hashed" } else { "" };
            lines.push(("state", format!("not in the roster{hashed}")));
        }
        if let Some(CheckIn { state, version, time, error }) = &self.status {
            let said = match version.zip(time.as_ref()) {
                Some((version, time)) => {
                    format!("it checked in for version {version} at {}", local(time))
                }
                None => "it has never checked in".to_owned(),
            };
            lines.push(("state", format!("{state}; {said}")));
            lines.extend(error.clone().map(|error| ("error", error)));
        }
        if let Some(change @ Generation { version, created_at, actor, .. }) = &self.last_change {
            let action = change.action_in_words();
            lines.push((
                "last change",
                format!("version {version} at {}, {action} by {actor}", local(created_at)),
            ));
            lines.extend(change.list.as_ref().map(|list| ("", in_words(list))));
            lines.extend(change.why().map(|why| ("reason", why)));
        }
        lines
    }
}

impl Consumer {
    fn lines(&self, display: &Display) -> Lines {
        let mut lines = Lines::new();
        match &self.load {
            Some(Load { address, report, .. }) => {
                lines.push(("address", address.clone()));
                lines.extend(report.zone.as_ref().map(|zone| ("zone", zone.to_string())));
                let drained = if report.drained { ", drained" } else { "" };
                lines.push(("weight", format!("{}{drained}", report.weight)));
                lines.push((
                    "load",
                    format!("{} for a share of {}", report.carries(), report.share),
                ));
                lines.push((
                    "primaries",
                    format!("{} for a share of {}", report.leads(), report.primary_share),
                ));
            }
            None => lines.push(("state", "removed from the pool".to_owned())),
        }
        if let Some(Failover { heirs }) = self.failover.as_ref().filter(|it| !it.heirs.is_empty()) {
            let mut heirs = Vec::from_iter(heirs);
            heirs.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
            let heirs: Vec<_> =
                heirs.iter().map(|(id, count)| format!("{count} to {id}")).collect();
            lines.push(("if it dies", display.names(&heirs)));
        }
        let holders = self.holders.as_ref().map(|it| &it.holders);
        if let Some(holders) = holders.or(self.load.as_ref().map(|load| &load.producers)) {
            let names = if holders.is_empty() {
                String::new()
            } else {
                format!(": {}", display.names(holders))
            };
            let name = if self.holders.is_some() { "holders" } else { "named by" };
            lines.push((name, counted(holders.len(), "producer") + &names));
        }
        let is_active = (self.load.as_ref())
            .is_some_and(|Load { report, .. }| !report.drained && report.weight.thousandths() > 0);
        lines.extend(self.holders.as_ref().map(|Holders { idle, holders }| {
            let safety = match idle {
                true if is_active => "drain it first: nobody holds it, but new lists may name it",
                true => "safe: no producer in the roster can still be using it",
                false if holders.is_empty() => {
                    "not safe: lists outside the roster, or yet to come, may hold it"
                }
                false => "not safe",
            };
            ("switch off", safety.to_owned())
        }));
        lines
    }
}
