//! The ready endpoints of a Kubernetes service, from all of its EndpointSlices.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Deserialize;

use super::web::{Api, variable};
use super::{Found, Places};
use crate::cli::shared::client::read_token;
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
    /// If it is left out, the endpoint is ready.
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

/// `service` may end in a colon, and a port's name or number.
pub fn read(namespace: &str, service: &str, places: &Places) -> Result<Vec<Found>> {
    let (service, wanted_port) =
        service.split_once(':').map_or((service, None), |(name, port)| (name, Some(port)));
    let (_, Slices { mut items }) = api(places)?.get(&format!(
        "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices?labelSelector=kubernetes.io/service-name%3D{}",
        encoded(namespace),
        encoded(service)
    ))?;
    // An endpoint may be in several slices. The first counts, and so IPv4 before IPv6.
    items.sort_by(|a, b| a.address_type.cmp(&b.address_type));
    let mut found = BTreeMap::new();
    for slice in &items {
        let ready =
            slice.endpoints.iter().flatten().filter(|it| it.conditions.ready != Some(false));
        for (endpoint, address) in ready.filter_map(|it| Some((it, it.addresses.first()?))) {
            let pod = endpoint.target_ref.as_ref().and_then(|target| target.name.as_ref());
            let name = endpoint.hostname.as_ref().or(pod).unwrap_or(address);
            // An id cannot start with a colon, as an IPv6 address may.
            let id = if name.contains(':') { format!("[{name}]") } else { name.clone() };
            let mut member = Found::new(id.parse()?);
            member.long_id = pod.map(|pod| pod.parse()).transpose()?;
            member.set_endpoint(address, slice.port(wanted_port)?)?;
            endpoint.zone.as_ref().map(|zone| member.set("zone", zone)).transpose()?;
            found.entry(pod.unwrap_or(name)).or_insert(member);
        }
    }
    Ok(found.into_values().collect())
}

impl Slice {
    fn port(&self, wanted: Option<&str>) -> Result<Option<u16>> {
        let ports = self.ports.as_deref().unwrap_or_default();
        let is_it = |port: &&Port| {
            wanted.is_none_or(|wanted| port.name == wanted || port.port == wanted.parse().ok())
        };
        match ports.iter().filter(is_it).at_most_one() {
            Ok(port) if port.is_some() || wanted.is_none() => Ok(port.and_then(|port| port.port)),
            _ => bail!(
                "its ports are [{}]; name one after the service, with a colon",
                ports.iter().map(|port| &port.name).join(", ")
            ),
        }
    }
}

fn api(Places { kubernetes_url, service_account, .. }: &Places) -> Result<Api> {
    let Some(host) = variable("KUBERNETES_SERVICE_HOST").filter(|_| kubernetes_url.is_none())
    else {
        let url = kubernetes_url.clone().unwrap_or_else(|| "http://127.0.0.1:8001".to_owned());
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
