//! Reads the instances of a Consul service that have no critical check.

mod connection;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Deserialize;

use super::labels::{LabelSieve, LabelUpdate};
use super::member::{Discovered, Field};
use super::reading::Reading;
use super::source_options::SourceOptions;
use crate::http::encoded;
use crate::pool::{Role, Weight};

/// Consul's API has parameters of the same names.
pub const OPTIONS: &[&str] = &["tag", "dc"];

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
    warning: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Check {
    status: String,
}

pub fn read(service: &str, options: &SourceOptions, role: Role) -> Result<Reading> {
    let scope = connection::scope();
    let parameters = options.iter().chain(scope.iter().map(|(name, value)| (*name, &**value)));
    let query = parameters.map(|(name, value)| format!("{name}={}", encoded(value))).join("&");
    let path = format!("/v1/health/service/{}?{query}", encoded(service));
    let (headers, instances): (_, Vec<Instance>) =
        connection::api()?.get(path.trim_end_matches('?'))?;
    ensure!(
        headers.get("x-consul-results-filtered-by-acls").is_none_or(|value| value != "true"),
        "the token hides some instances; let it read the service and all its nodes"
    );
    let (mut reading, mut sieve) = (Reading::default(), LabelSieve::default());
    for instance in instances.iter().filter(|instance| !instance.has_check("critical")) {
        reading.add(instance.member(role, &mut sieve));
    }
    sieve.note_dropped(&mut reading);
    Ok(reading)
}

impl Instance {
    fn has_check(&self, status: &str) -> bool {
        self.checks.iter().flatten().any(|check| check.status == status)
    }

    fn member(&self, role: Role, sieve: &mut LabelSieve) -> Result<Discovered> {
        let Self { node, service, .. } = self;
        Ok(Discovered::described(node.node.parse()?, |member| {
            member.long_id = format!("{}/{}", node.node, service.id).parse().ok();
            let host = if service.address.is_empty() { &node.address } else { &service.address };
            member.set_endpoint(host, service.port)?;
            member.weight = self.weight(role)?;
            let mut meta = BTreeMap::from_iter(node.meta.iter().chain(&service.meta).flatten());
            if let Some(zone) = meta.remove(&Field::Zone.to_string()) {
                member.set(Field::Zone, zone)?;
            }
            // Consul keeps this prefix for itself, as for the version of a node's agent.
            meta.retain(|name, _| !name.starts_with("consul-"));
            member.labels = LabelUpdate::All(sieve.sift(meta.into_iter()));
            Ok(())
        }))
    }

    fn weight(&self, role: Role) -> Result<Option<Weight>> {
        let Some(Weights { passing, warning }) = self.service.weights else { return Ok(None) };
        let weight = match warning {
            // Consul refuses a passing weight of 0, so that is one which was never set.
            _ if passing == 0 => 1,
            Some(warning) if self.has_check("warning") => warning,
            _ => passing,
        };
        Ok(Some(match role {
            Role::Consumer => f64::from(weight).try_into()?,
            // A producer needs its list, however little it weighs.
            Role::Producer => Weight::nearest_to(weight.into()),
        }))
    }
}
