//! Takes the figures from an instant query, one for each series.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::Figure;
use super::options::Prometheus;
use crate::cli::shared::client::{read_token, tls_config};
use crate::cli::shared::http_api::Api;
use crate::cli::shared::terminal;
use crate::http::encoded;
use crate::pool::{Cases, quoted};

#[derive(Deserialize)]
struct Answer {
    data: Data,
    #[serde(default)]
    warnings: Vec<String>,
}

#[derive(Deserialize)]
struct Data {
    #[serde(rename = "resultType")]
    kind: String,
    result: Value,
}

#[derive(Deserialize)]
struct Series {
    metric: BTreeMap<String, String>,
    /// The time of the sample, and its value.
    value: (f64, String),
}

pub fn read(options: &Prometheus) -> Result<Vec<Figure>> {
    let Prometheus { label, .. } = options;
    let (mut figures, mut undefined) = (Vec::new(), Cases::default());
    for Series { mut metric, value: (_, value) } in query(options)? {
        let name = metric.remove(label).with_context(|| {
            let others = metric.keys().join(", ");
            format!("a series has no label `{label}`, but only these: [{others}]; change --label")
        })?;
        let figure: f64 =
            value.parse().with_context(|| format!("{} is no number", quoted(&value)))?;
        ensure!(
            figure >= 0.0 || figure.is_nan(),
            "the query gives {value} for {}, and traffic is never negative",
            quoted(&name)
        );
        // A ratio is NaN for an idle host, which must not keep all others from being weighed.
        match figure.is_finite() {
            true => figures.push((name, figure)),
            false => undefined.add(quoted(&name)),
        }
    }
    if let Some(names) = undefined.in_words() {
        terminal::warning(format_args!(
            "left out, because the query gives NaN or infinity: {names}"
        ));
    }
    ensure!(!figures.is_empty(), "the query gives no figure, which is never taken as the truth");
    Ok(figures)
}

fn query(options: &Prometheus) -> Result<Vec<Series>> {
    let api = Api {
        url: options.url.clone().unwrap_or_default(),
        token: options.prometheus_token_file.as_deref().map(read_token).transpose()?,
        tls: tls_config(options.prometheus_ca_cert.as_deref(), None)?,
    };
    let query = encoded(options.query.as_deref().unwrap_or_default());
    let (_, Answer { data, mut warnings }) = api.get(&format!("/api/v1/query?query={query}"))?;
    // Thanos and others warn like this when a store is missing from the answer. Prometheus's own
    // remarks on a query are no reason to doubt it.
    warnings.retain(|warning| !warning.starts_with("PromQL "));
    ensure!(warnings.is_empty(), "the answer may be incomplete: {}", warnings.join("; "));
    ensure!(
        data.kind == "vector",
        "the query gives a {}, and must give one number for each producer, as rate(…) does",
        data.kind
    );
    serde_json::from_value(data.result).context("its series are not understood")
}
