//! Reads the instances of a Consul service that have no critical check.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::member::Discovered;
use crate::cli::shared::client::read_token;
use crate::cli::shared::environment::variable;
use crate::cli::shared::http_api::Api;
use crate::http::encoded;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Instance {
    node: Node,
    service: Service,
    checks: Option<Vec<Check>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Node {
    node: String,
    address: String,
    meta: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Service {
    /// An instance's id is unique only on its own node.
    #[serde(rename = "ID")]
    id: String,
    /// If this address is empty, the instance has its node's.
    address: String,
    port: Option<u16>,
    meta: Option<BTreeMap<String, String>>,
    weights: Option<Weights>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Weights {
    passing: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Check {
    status: String,
}

pub fn read(service: &str) -> Result<Vec<Discovered>> {
    let (headers, instances): (_, Vec<Instance>) =
        api()?.get(&format!("/v1/health/service/{}", encoded(service)))?;
    ensure!(
        headers.get("x-consul-results-filtered-by-acls").is_none_or(|value| value != "true"),
        "the token hides some instances; let it read the service and all its nodes"
    );
    let is_up = |instance: &Instance| {
        instance.checks.iter().flatten().all(|check| check.status != "critical")
    };
    instances.into_iter().filter(is_up).map(member).collect()
}

fn member(Instance { node, service, .. }: Instance) -> Result<Discovered> {
    let mut member = Discovered::new(node.node.parse()?);
    member.long_id = format!("{}/{}", node.node, service.id).parse().ok();
    let host = if service.address.is_empty() { &node.address } else { &service.address };
    member.set_endpoint(host, service.port)?;
    if let Some(Weights { passing }) = service.weights {
        member.set("weight", &passing.max(1).to_string())?;
    }
    if let Some(zone) = service.meta.iter().chain(&node.meta).find_map(|meta| meta.get("zone")) {
        member.set("zone", zone)?;
    }
    Ok(member)
}

/// Finds Consul through the variables that its own command line reads.
fn api() -> Result<Api> {
    let address = variable("CONSUL_HTTP_ADDR").unwrap_or_else(|| "127.0.0.1:8500".to_owned());
    let has_tls = variable("CONSUL_HTTP_SSL")
        .is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"));
    let scheme = if has_tls { "https" } else { "http" };
    let url = if address.contains("://") { address } else { format!("{scheme}://{address}") };
    let from_file = variable("CONSUL_HTTP_TOKEN_FILE").map(|path| read_token(path.as_ref()));
    let token = from_file.transpose()?.or_else(|| variable("CONSUL_HTTP_TOKEN"));
    Ok(Api { url, token, authorities: variable("CONSUL_CACERT").map(Into::into) })
}
