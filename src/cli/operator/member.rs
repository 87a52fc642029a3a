//! Gathers and shows all that is known of one id, as a producer and as a consumer, for `allot
//! show`.

use std::fmt::Write;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::history::shift_in_words;
use super::out;
use crate::cli::shared::client::mirrors::{
    ConsumerDetail, Generations, ProducerStatus, RosterEntry,
};
use crate::cli::shared::client::{Client, Failure, Pin};
use crate::cli::shared::display::DisplayOptions;
use crate::cli::shared::terminal::one_line;
use crate::cli::shared::time::format_local;
use crate::http::encoded;
use crate::plan::{Failover, Heir, Measure, Unit};
use crate::pool::{Id, counted};
use crate::service::{DownConsumer, Generation, Holders, OutGroup, Status};
use crate::store::PastList;

/// Asks the server about one id in both roles, and joins the answers.
pub struct MemberQuery<'a> {
    pub client: &'a Client,
    pub id: &'a Id,
    pub pin: Pin,
}

/// `allot show POOL ID --json` prints this type, so its fields must keep their names.
#[derive(Serialize)]
pub struct Member {
    producer: Option<Producer>,
    consumer: Option<Consumer>,
}

#[derive(Serialize)]
struct Producer {
    in_roster: bool,
    #[serde(flatten)]
    entry: Option<RosterEntry>,
    list: Option<PastList>,
    status: Option<ProducerStatus>,
    last_change: Option<Generation>,
}

/// A consumer that has been removed from the pool has no `detail`.
#[derive(Serialize)]
struct Consumer {
    #[serde(flatten)]
    detail: Option<ConsumerDetail>,
    #[serde(flatten)]
    failover: Option<Failover>,
    #[serde(flatten)]
    holders: Option<Holders>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outage: Option<DownConsumer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    taken_out: Option<OutGroup>,
}

impl MemberQuery<'_> {
    pub fn run(&self) -> Result<Member> {
        let consumer = self.consumer()?;
        let mut producer = self.producer()?;
        // A pool that hashes unlisted ids has a list for any id, even for a consumer's. Such an id
        // counts as a producer only if it has ever been in the roster.
        if consumer.is_some() {
            producer.take_if(|producer| producer.last_change.is_none());
        }
        if producer.is_none() && consumer.is_none() {
            let suggestion =
                self.suggestion("assignments").or_else(|| self.suggestion("consumers"));
            let hint = suggestion.map(|id| format!("; did you mean `{id}`?")).unwrap_or_default();
            bail!("the pool has no producer and no consumer `{}`{hint}", self.id);
        }
        Ok(Member { producer, consumer })
    }

    /// Returns the id that the server suggests when it does not find this one.
    fn suggestion(&self, kind: &str) -> Option<String> {
        match self.client.get(&self.path(kind, "")).at(self.pin).answer() {
            Err(Failure::Refused { suggestion, .. }) => suggestion,
            _ => None,
        }
    }

    fn path(&self, kind: &str, rest: &str) -> String {
        format!("/{kind}/{}{rest}", encoded(self.id.as_str()))
    }

    /// Reads something that comes from check-ins. Those describe only the present, so a query about
    /// an earlier version gets `None`, as does one that is refused with the code `absent`.
    fn get_live<T: DeserializeOwned>(&self, path: &str, absent: &str) -> Result<Option<T>> {
        if self.pin.is_set() { Ok(None) } else { self.client.get(path).json_unless(absent) }
    }

    fn consumer(&self) -> Result<Option<Consumer>> {
        const ABSENT: &str = "consumer_not_found";
        let get = |rest| self.client.get(&self.path("consumers", rest)).at(self.pin);
        let detail = get("").json_unless(ABSENT)?;
        let running = (!self.pin.is_set()).then_some(true);
        let failover = get("/failover").with("running", running).json_unless(ABSENT)?;
        let holders = self.get_live(&self.path("consumers", "/holders"), ABSENT)?;
        if detail.is_none() && holders.is_none() {
            return Ok(None);
        }
        let status = self.get_live::<Status>("/status", "pool_not_found")?;
        let (down, out) = match status {
            Some(status) => (status.down, status.out),
            None => (Vec::new(), out::fetch(self.client, self.pin)),
        };
        let outage = down.into_iter().find(|it| it.consumer == *self.id);
        let taken_out = out.into_iter().find(|group| group.consumers.contains(self.id));
        Ok(Some(Consumer { detail, failover, holders, outage, taken_out }))
    }

    fn producer(&self) -> Result<Option<Producer>> {
        const ABSENT: &str = "producer_not_found";
        let list =
            self.client.get(&self.path("assignments", "")).at(self.pin).json_unless(ABSENT)?;
        let changes = self.client.get("/generations").at(self.pin).with("producer", Some(self.id));
        let last_change = changes.with("limit", Some(1)).json::<Generations>()?.generations.pop();
        let last_list = last_change.as_ref().and_then(|change| change.list.as_ref());
        let in_roster = last_list.is_some_and(|list| list.after.is_some());
        let status = self.get_live(&self.path("producers", "/status"), ABSENT)?;
        let entry =
            self.client.get(&self.path("producers", "")).at(self.pin).json_unless(ABSENT)?;
        let is_known = list.is_some() || last_change.is_some();
        Ok(is_known.then_some(Producer { in_roster, entry, list, status, last_change }))
    }
}

impl Member {
    pub fn in_words(&self, id: &Id, display: &DisplayOptions) -> Result<String> {
        let roles = [
            ("producer", self.producer.as_ref().map(Producer::lines)),
            ("consumer", self.consumer.as_ref().map(|consumer| consumer.lines(display))),
        ];
        let mut text = String::new();
        for (role, lines) in roles {
            let Some(lines) = lines else { continue };
            writeln!(text, "{role} {id}")?;
            for (name, value) in lines {
                writeln!(text, "  {name:<12} {}", one_line(&value))?;
            }
        }
        Ok(text)
    }
}

/// Each line is a label and its value.
type Lines = Vec<(&'static str, String)>;

impl Producer {
    fn lines(&self) -> Lines {
        let mut lines = Lines::new();
        if let Some(PastList { consumers, addresses }) = &self.list {
            let mut members = consumers.iter().zip(addresses).map(|(id, address)| {
                if id.as_str() == address { address.clone() } else { format!("{id} ({address})") }
            });
            lines.push(("list", members.join(", ")));
        }
        lines.extend(self.entry.iter().flat_map(description_lines));
        if !self.in_roster {
            let hashed = if self.list.is_some() {
                ", so its list is hashed, and its changes are not tracked"
            } else {
                ""
            };
            lines.push(("state", format!("not in the roster{hashed}")));
        }
        if let Some(ProducerStatus { state, version, time, error }) = &self.status {
            let check_in = match version.zip(time.as_ref()) {
                Some((version, time)) => {
                    format!("it checked in for version {version} at {}", format_local(time))
                }
                None => "it has never checked in".to_owned(),
            };
            lines.push(("state", format!("{state}; {check_in}")));
            lines.extend(error.clone().map(|error| ("error", error)));
        }
        if let Some(change @ Generation { version, created_at, actor, .. }) = &self.last_change {
            let action = change.action_in_words();
            lines.push((
                "last change",
                format!("version {version} at {}, {action} by {actor}", format_local(created_at)),
            ));
            lines.extend(change.list.as_ref().map(|list| ("", shift_in_words(list))));
            lines.extend(change.why().map(|why| ("reason", why)));
        }
        lines
    }
}

impl Consumer {
    fn lines(&self, display: &DisplayOptions) -> Lines {
        let mut lines = match &self.detail {
            Some(detail) => detail_lines(detail),
            None => vec![("state", "removed from the pool".to_owned())],
        };
        lines.extend(self.taken_out.as_ref().map(|group| ("out", out::in_words(group))));
        if let Some(outage) = &self.outage {
            lines.push(("down", outage.in_words(format_local)));
            let reports = outage.reports.iter();
            lines.extend(reports.map(|(reporter, symptom)| ("", format!("{reporter}: {symptom}"))));
        }
        lines.extend(self.failover.as_ref().and_then(|failover| failover_line(failover, display)));
        if let Some(holders) = &self.holders {
            lines.push(("holders", count_and_name(&holders.holders, display)));
            if !holders.silent.is_empty() {
                let silent = count_and_name(&holders.silent, display);
                lines.push((
                    "silent",
                    format!("{silent}; these left the roster without confirming"),
                ));
            }
            if let Some(time) = &holders.drained_until {
                lines.push(("drained", format!("if it comes back before {}", format_local(time))));
            }
            lines.extend(holders.advice.iter().map(|advice| ("advice", advice.clone())));
            lines.push(("switch off", self.switch_off_advice(holders)));
        } else if let Some(detail) = &self.detail {
            lines.push(("named by", count_and_name(&detail.producers, display)));
        }
        lines
    }

    fn switch_off_advice(&self, Holders { idle, .. }: &Holders) -> String {
        let report = self.detail.as_ref().map(|detail| &detail.report);
        let is_active =
            report.is_some_and(|it| !it.drained && !it.leaving && it.weight.thousandths() > 0);
        match idle {
            true if is_active => "not yet: nobody holds it, but new lists may name it".into(),
            true => format!("safe: {}", Holders::IDLE_MEANS),
            false => "not safe".into(),
        }
    }
}

/// Returns a line for each field of a producer that is not at its default.
fn description_lines(RosterEntry { member, measured_weight }: &RosterEntry) -> Lines {
    let declared = member.weight;
    let weight = match measured_weight {
        Some(measured) => Some(format!("{measured} as measured, and {declared} as declared")),
        None => (!declared.is_default()).then(|| declared.to_string()),
    };
    let fields = [
        ("pin", member.pin.as_ref().map(ToString::to_string)),
        ("address", member.address.as_ref().map(ToString::to_string)),
        ("zone", member.zone.as_ref().map(ToString::to_string)),
        ("weight", weight),
        ("labels", (!member.labels.is_empty()).then(|| member.labels.to_string())),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn detail_lines(ConsumerDetail { address, report, .. }: &ConsumerDetail) -> Lines {
    let mut lines = vec![("address", address.clone())];
    lines.extend(report.zone.as_ref().map(|zone| ("zone", zone.to_string())));
    lines.extend((!report.labels.is_empty()).then(|| ("labels", report.labels.to_string())));
    let leaving = if report.leaving { ", leaving" } else { "" };
    let drained = if report.drained { ", drained" } else { "" };
    let down = if report.down { ", down" } else { "" };
    lines.extend([
        ("weight", format!("{}{leaving}{drained}{down}", report.weight)),
        ("load", report.in_words(Measure::Load)),
        ("primaries", report.in_words(Measure::Primaries)),
    ]);
    lines
}

fn failover_line(failover: &Failover, display: &DisplayOptions) -> Option<(&'static str, String)> {
    let unit = failover.unit();
    let in_words = |Heir { consumer, producers, takes_over, out }: Heir| {
        let producers = (unit == Unit::Weight).then(|| counted(producers, "list"));
        let remarks =
            producers.into_iter().chain(out.map(|state| format!("itself {state}"))).join(", ");
        match remarks.is_empty() {
            true => format!("{takes_over} to {consumer}"),
            false => format!("{takes_over} to {consumer} ({remarks})"),
        }
    };
    let heirs = Vec::from_iter(failover.heirs().into_iter().map(in_words));
    (!heirs.is_empty()).then(|| ("if it dies", format!("{unit}, {}", display.names(&heirs))))
}

fn count_and_name(producers: &[Id], display: &DisplayOptions) -> String {
    let count = counted(producers.len(), "producer");
    if producers.is_empty() { count } else { format!("{count}: {}", display.names(producers)) }
}
