//! One consumer: its load, its producers, and where its primaries would go.

use std::collections::BTreeMap;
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
use crate::http::extract::query_values::Wait;
use crate::http::extract::query_values::value::{QueryValue, one_of, query_fields};
use crate::http::extract::read_query::{ReadQuery, read_query};
use crate::http::respond::conditional::{Reader, Resource};
use crate::http::respond::problem::Problem;
use crate::http::respond::representation::{Media, Renderer, Representation};
use crate::plan::ConsumerReport;
use crate::pool::{Address, Id, PoolName, Zone};
use crate::service::{Snapshot, Topic};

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
    /// `json`, the default; `lines`, the ids of its producers; or `prometheus`, those as targets for `http_sd_configs`.
    #[param(inline)]
    format: Option<ConsumerFormat>,
    /// With `If-None-Match`: seconds to hold the request until this answer changes.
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
    /// Those whose list holds it.
    producers: Vec<&'a Id>,
}

/// One producer, as Prometheus's service discovery wants it.
#[derive(Serialize, ToSchema)]
struct Target<'a> {
    /// Its address, or else its id.
    #[schema(value_type = Vec<String>)]
    targets: [&'a str; 1],
    labels: Labels<'a>,
}

#[derive(Serialize, ToSchema)]
struct Labels<'a> {
    #[serde(rename = "__meta_allot_pool")]
    pool: &'a PoolName,
    #[serde(rename = "__meta_allot_producer")]
    producer: &'a Id,
    /// The consumer's place in the producer's list: 1 for a primary.
    #[serde(rename = "__meta_allot_rank")]
    rank: String,
    /// The producer's.
    #[serde(rename = "__meta_allot_zone", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    zone: Option<&'a Zone>,
}

/// One consumer
///
/// Its load, and the producers that a change to it would reach.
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
        app.render(snapshot.cost(), move |renderer| format.render(&snapshot, &consumer, renderer))
    };
    let media = if format == ConsumerFormat::Lines { Media::Text } else { Media::Json };
    // In JSON it has its share, which any change may move.
    let topic = &|| {
        if format == ConsumerFormat::Json { Topic::Pool } else { Topic::Holders(consumer.clone()) }
    };
    reader
        .read(Resource { media, topic, ..Resource::json(&pool, query.when()?, query.wait) }, render)
        .await
}

impl ConsumerFormat {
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
                ConsumerAnswer::Targets(Vec::from_iter(holders.map(|(producer, list)| {
                    let about = plan.description(producer);
                    let rank = (1 + list.iter().take_while(|&&other| other != position).count())
                        .to_string();
                    Target {
                        targets: [about
                            .address
                            .as_ref()
                            .map_or(producer.as_str(), Address::as_str)],
                        labels: Labels {
                            pool: &snapshot.pool,
                            producer,
                            rank,
                            zone: about.zone.as_ref(),
                        },
                    }
                })))
            }
        };
        renderer.json(&answer)
    }

    /// How many producers an answer in this format has; `None` if it is no such answer.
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

#[derive(Serialize, ToSchema)]
struct Failover<'a> {
    /// By consumer, how many of the primaries it takes over. With a fanout of 1 there is none.
    #[schema(value_type = BTreeMap<String, usize>)]
    heirs: BTreeMap<&'a Id, usize>,
}

/// Where a consumer's primaries go if it dies
///
/// Only producers in the roster are counted.
#[utoipa::path(get, path = "/v1/pools/{pool}/consumers/{id}/failover", tag = "pools", params(ReadQuery), responses(
    (status = 200, description = "The second choices of the lists that it leads.", body = Failover),
))]
pub async fn get_failover(
    State(app): State<AppRef>,
    InPool(pool, consumer): InPool<Id>,
    Query(query): Query<ReadQuery>,
    reader: Reader,
) -> Result<Response, Problem> {
    let render = |snapshot: Arc<Snapshot>| {
        let consumer = consumer.clone();
        app.render(snapshot.cost(), move |renderer| {
            let position = snapshot.consumer(&consumer)?;
            let heirs = snapshot.plan()?.heirs(position, snapshot.holders(position)?);
            renderer.json(&Failover { heirs: heirs.into_iter().collect() })
        })
    };
    reader.read(Resource::json(&pool, query.when()?, query.wait), render).await
}
