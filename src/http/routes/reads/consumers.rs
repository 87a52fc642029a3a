//! The routes about one consumer: its load, its producers, and where those would fail over to.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use utoipa::ToSchema;
use utoipa::openapi::ObjectBuilder;

use crate::http::app::AppRef;
use crate::http::extract::path::InPool;
use crate::http::extract::query::Query;
use crate::http::extract::query_values::value::{QueryValue, one_of, query_fields};
use crate::http::extract::query_values::{Flag, Wait};
use crate::http::extract::read_query::read_query;
use crate::http::respond::conditional::{Reader, Resource};
use crate::http::respond::problem::{Code, Problem};
use crate::http::respond::representation::{Media, Renderer, Representation};
use crate::http::routes::status::answer_from_check_ins;
use crate::plan::{ConsumerReport, Failover};
use crate::pool::{Address, Id, Labels, PoolName, Producer, Zone};
use crate::service::{FleetView, Question, Snapshot, Topic, When};

#[derive(Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum ConsumerFormat {
    #[default]
    Json,
    Lines,
    Prometheus,
}

impl QueryValue for ConsumerFormat {
    const EXPECTED: &str = "json, lines or prometheus";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn schema() -> ObjectBuilder {
        one_of(Self::VARIANTS)
    }
}

query_fields!(ConsumerFormat);

read_query!(ConsumerQuery {
    /// The format of the answer. `json` is the default. `lines` has the ids of the consumer's
    /// producers, and `prometheus` has those producers as targets for `http_sd_configs`.
    #[param(inline)]
    format: Option<ConsumerFormat>,
    /// With `If-None-Match`, the request is held for up to this many seconds, until its answer
    /// changes.
    #[param(inline)]
    wait: Option<Wait>,
});

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum ConsumerAnswer<'a> {
    Detail(ConsumerDetail<'a>),
    Targets(Vec<Target<'a>>),
}

#[derive(Serialize, ToSchema)]
struct ConsumerDetail<'a> {
    consumer: &'a Id,
    #[schema(value_type = Id)]
    address: &'a str,
    #[serde(flatten)]
    report: &'a ConsumerReport,
    /// The producers whose list holds this consumer.
    producers: Vec<&'a Id>,
}

/// One producer, in the form that Prometheus's service discovery reads.
#[derive(Serialize, ToSchema)]
struct Target<'a> {
    /// The producer's address, or its id if it has none.
    #[schema(value_type = Vec<String>)]
    targets: [&'a str; 1],
    labels: TargetLabels<'a>,
}

impl<'a> Target<'a> {
    fn new(pool: &'a PoolName, producer: &'a Id, description: &'a Producer, rank: usize) -> Self {
        let address = description.address.as_ref().map_or(producer.as_str(), Address::as_str);
        let (rank, zone, own) = (rank.to_string(), description.zone.as_ref(), &description.labels);
        Self { targets: [address], labels: TargetLabels { pool, producer, rank, zone, own } }
    }
}

#[derive(Serialize, ToSchema)]
#[schema(as = Labels)]
struct TargetLabels<'a> {
    #[serde(rename = "__meta_allot_pool")]
    pool: &'a PoolName,
    #[serde(rename = "__meta_allot_producer")]
    producer: &'a Id,
    /// The consumer's place in the producer's list, where 1 is the primary.
    #[serde(rename = "__meta_allot_rank")]
    rank: String,
    /// The producer's zone.
    #[serde(rename = "__meta_allot_zone", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    zone: Option<&'a Zone>,
    /// The producer's own labels.
    #[serde(flatten)]
    #[schema(value_type = BTreeMap<String, String>)]
    own: &'a Labels,
}

/// Get one consumer
///
/// The answer has the consumer's load, and the producers that a change to it would reach. In the
/// formats `lines` and `prometheus`, a consumer that has been removed has no producers.
#[utoipa::path(get, path = "/v1/pools/{pool}/consumers/{id}", tag = "pools", params(ConsumerQuery), responses(
    (status = 200, description = "The consumer's load and producers.", content(
        (ConsumerAnswer = "application/json"),
        (String = "text/plain", example = "web-02\nweb-19\n"),
    )),
))]
pub async fn get_consumer(
    State(app): State<AppRef>,
    InPool(pool, consumer): InPool<Id>,
    Query(query): Query<ConsumerQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let format = query.format.unwrap_or_default();
    let render = |snapshot: Arc<Snapshot>| {
        let consumer = consumer.clone();
        async move {
            let may_be_empty = format != ConsumerFormat::Json;
            let timelines = app.inspector.timelines;
            if may_be_empty && !timelines.former_consumers(&snapshot, [&consumer]).await?.is_empty()
            {
                return Ok(format.without_producers());
            }
            let cost = snapshot.cost();
            app.render(cost, move |renderer| format.render(&snapshot, &consumer, renderer)).await
        }
    };
    let media = if format == ConsumerFormat::Lines { Media::Text } else { Media::Json };
    // The JSON has the consumer's share, which any change to the pool may move.
    let topic = &|| {
        if format == ConsumerFormat::Json { Topic::Pool } else { Topic::Holders(consumer.clone()) }
    };
    reader
        .read(Resource { media, topic, ..Resource::json(&pool, query.when()?, query.wait) }, render)
        .await
}

impl ConsumerFormat {
    /// A scraper keeps its old targets after any error, so one that was removed must get an answer.
    fn without_producers(self) -> Representation {
        Representation::small(if self == Self::Lines { "" } else { "[]\n" }.into())
    }

    fn render(
        self,
        snapshot: &Snapshot,
        consumer: &Id,
        renderer: Renderer,
    ) -> Result<Representation, Problem> {
        let (plan, position) = (snapshot.plan()?, snapshot.consumer(consumer)?);
        let holders = snapshot.holders(position)?;
        let answer = match self {
            Self::Lines => return renderer.lines(holders.map(|(producer, _)| producer)),
            Self::Json => ConsumerAnswer::Detail(ConsumerDetail {
                consumer,
                address: plan.address(position),
                report: &snapshot.report()?.consumers[consumer],
                producers: holders.map(|(producer, _)| producer).collect(),
            }),
            Self::Prometheus => {
                let targets = holders.map(|(producer, list)| {
                    let rank = 1 + list.iter().take_while(|&&other| other != position).count();
                    Target::new(&snapshot.pool, producer, plan.description(producer), rank)
                });
                ConsumerAnswer::Targets(targets.collect())
            }
        };
        renderer.json(&answer)
    }

    /// Counts the producers in an answer of this format. Returns `None` if it is not such an
    /// answer.
    pub fn count(self, answer: &[u8]) -> Option<usize> {
        #[derive(Deserialize)]
        struct Detail {
            producers: Vec<Id>,
        }
        match self {
            Self::Json => serde_json::from_slice(answer).ok().map(|it: Detail| it.producers.len()),
            Self::Lines => str::from_utf8(answer)
                .ok()?
                .lines()
                .try_fold(0, |count, line| line.parse::<Id>().ok().and(Some(count + 1))),
            Self::Prometheus => {
                serde_json::from_slice(answer).ok().map(|it: Vec<serde::de::IgnoredAny>| it.len())
            }
        }
    }
}

read_query!(FailoverQuery {
    /// If true, each producer counts with the list that it has last confirmed, where that is not the
    /// one that it has now. This also answers for a consumer that has been removed. It cannot be
    /// combined with the other parameters.
    #[param(inline)]
    running: Option<Flag>,
    /// With `If-None-Match`, the request is held for up to this many seconds, until its answer
    /// changes.
    #[param(inline)]
    wait: Option<Wait>,
});

/// Show where a consumer's producers would fail over to
///
/// This counts the producers in the roster that have the consumer as their primary.
#[utoipa::path(get, path = "/v1/pools/{pool}/consumers/{id}/failover", tag = "pools", params(FailoverQuery), responses(
    (status = 200, description = "The second choices of the lists that start with this consumer.", body = Failover),
))]
pub async fn get_failover(
    State(app): State<AppRef>,
    InPool(pool, consumer): InPool<Id>,
    Query(query): Query<FailoverQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let when = query.when()?;
    if query.running.is_some_and(|Flag(running)| running) {
        if when != When::NOW || query.wait.is_some() {
            let cure = "check-ins tell only of the present; leave `version`, `at` and `wait` out";
            return Err(Code::InvalidParameter.because(cure).at("running"));
        }
        let asked = consumer.clone();
        let render =
            move |fleet: &FleetView, renderer: Renderer| renderer.json(&fleet.failover(&asked)?);
        return answer_from_check_ins(app, &pool, Question::Failover(&consumer), reader, render)
            .await;
    }
    let render = |snapshot: Arc<Snapshot>| {
        let consumer = consumer.clone();
        app.render(snapshot.cost(), move |renderer| renderer.json(&snapshot.failover(&consumer)?))
    };
    reader.read(Resource::json(&pool, when, query.wait), render).await
}
