//! Reads the ready endpoints of a Kubernetes service, from all of its EndpointSlices.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Deserialize;

use super::member::Discovered;
use crate::cli::shared::client::read_token;
use crate::cli::shared::environment::variable;
use crate::cli::shared::http_api::Api;
use crate::http::encoded;

pub const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

#[derive(Deserialize)]
struct Slices {
    items: Vec<Slice>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Slice {
    address_type: String,
    endpoints: Option<Vec<Endpoint>>,
    ports: Option<Vec<Port>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Endpoint {
    addresses: Vec<String>,
    #[serde(default)]
    conditions: Conditions,
    hostname: Option<String>,
    target_ref: Option<Reference>,
    zone: Option<String>,
}

#[derive(Default, Deserialize)]
struct Conditions {
    /// An endpoint without this condition counts as ready.
    ready: Option<bool>,
}

#[derive(Deserialize)]
struct Reference {
    name: Option<String>,
}

#[derive(Deserialize)]
struct Port {
    #[serde(default)]
    name: String,
    port: Option<u16>,
}

/// Reads the endpoints of `service`, which may end in a colon and a port's name or number.
pub fn read(
    namespace: &str,
    service: &str,
    proxy_url: Option<&str>,
    service_account: &Path,
) -> Result<Vec<Discovered>> {
    let (service, wanted_port) =
        service.split_once(':').map_or((service, None), |(name, port)| (name, Some(port)));
    let (_, Slices { mut items }) = api(proxy_url, service_account)?.get(&format!(
        "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices?labelSelector=kubernetes.io/service-name%3D{}",
        encoded(namespace),
        encoded(service)
    ))?;
    // An endpoint may be in several slices, and the first counts. Sorting puts IPv4 before IPv6.
    items.sort_by(|a, b| a.address_type.cmp(&b.address_type));
    let mut found = BTreeMap::new();
    for slice in &items {
        for endpoint in slice.endpoints.iter().flatten() {
            if endpoint.conditions.ready == Some(false) {
                continue;
            }
            let Some(address) = endpoint.addresses.first() else { continue };
            let pod = endpoint.target_ref.as_ref().and_then(|target| target.name.as_ref());
            let name = endpoint.hostname.as_ref().or(pod).unwrap_or(address);
            // An id cannot start with a colon, as an IPv6 address may.
            let id = if name.contains(':') { format!("[{name}]") } else { name.clone() };
            let mut member = Discovered::new(id.parse()?);
            member.long_id = pod.map(|pod| pod.parse()).transpose()?;
            member.set_endpoint(address, slice.port(wanted_port)?)?;
            if let Some(zone) = &endpoint.zone {
                member.set("zone", zone)?;
            }
            found.entry(pod.unwrap_or(name)).or_insert(member);
        }
    }
    Ok(found.into_values().collect())
}

impl Slice {
    /// Returns the `wanted` port, or the slice's only one if none is named.
    fn port(&self, wanted: Option<&str>) -> Result<Option<u16>> {
        let ports = self.ports.as_deref().unwrap_or_default();
        let is_wanted = |port: &&Port| {
            wanted.is_none_or(|wanted| port.name == wanted || port.port == wanted.parse().ok())
        };
        match ports.iter().filter(is_wanted).at_most_one() {
            Ok(Some(port)) => Ok(port.port),
            Ok(None) if wanted.is_none() => Ok(None),
            _ => bail!(
                "its ports are [{}]; name one after the service, with a colon",
                ports.iter().map(|port| &port.name).join(", ")
            ),
        }
    }
}

/// Finds the API. In a pod that is the cluster's server, unless `proxy_url` names another way.
fn api(proxy_url: Option<&str>, service_account: &Path) -> Result<Api> {
    let (None, Some(host)) = (proxy_url, variable("KUBERNETES_SERVICE_HOST")) else {
        let url = proxy_url.unwrap_or("http://127.0.0.1:8001").to_owned();
        return Ok(Api { url, token: None, authorities: None });
    };
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let port = variable("KUBERNETES_SERVICE_PORT").unwrap_or_else(|| "443".to_owned());
    Ok(Api {
        url: format!("https://{host}:{port}"),
        token: Some(read_token(&service_account.join("token"))?),
        authorities: Some(service_account.join("ca.crt")),
    })
}
