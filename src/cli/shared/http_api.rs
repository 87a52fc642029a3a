//! Asks another system's HTTP API.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use ureq::http::response::Parts;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::TlsConfig;

use super::client::{host_and_port, http_agent};
use crate::pool::quoted;

pub struct Api {
    pub url: String,
    pub token: Option<String>,
    pub tls: TlsConfig,
}

impl Api {
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<(HeaderMap, T)> {
        const MAX_BODY_BYTES: u64 = 1 << 30;
        let uri = format!("{}{path}", self.url.trim_end_matches('/')).parse::<Uri>().ok();
        let uri = uri.filter(|uri| uri.scheme().is_some()).context("its address is no HTTP URL")?;
        let server = host_and_port(&uri).unwrap_or_default();
        let mut request = http_agent(&uri, &self.tls)?.get(&uri);
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        let request = request.config().timeout_global(Some(Duration::from_secs(30))).build();
        let exchange = request.call().and_then(|answer| {
            let (head, body) = answer.into_parts();
            Ok((head, body.into_with_config().limit(MAX_BODY_BYTES).read_to_vec()?))
        });
        let (Parts { status, headers, .. }, body) =
            exchange.with_context(|| format!("cannot reach {server}"))?;
        ensure!(status == 200, "{server} answered {status}: {}", error_message(&body));
        let content = serde_json::from_slice(&body)
            .with_context(|| format!("the answer of {server} is not understood"))?;
        Ok((headers, content))
    }
}

/// Returns the text of a JSON error, as Kubernetes or Prometheus sends it, or else the quoted body.
fn error_message(body: &[u8]) -> String {
    let json = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
    match json["message"].as_str().or(json["error"].as_str()) {
        Some(message) => message.to_owned(),
        None => quoted(String::from_utf8_lossy(body).trim()).to_string(),
    }
}
