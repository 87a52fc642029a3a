//! Reads the ready endpoints of a Kubernetes service, from all of its EndpointSlices.

mod ports;
mod slices;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::Path;

use anyhow::{Result, ensure};
use ports::PortChoice;
use slices::{Endpoint, Family, Slice, Slices};

use super::member::{Discovered, Field};
use super::reading::Reading;
use crate::cli::shared::client::mirrors::{Member, Members};
use crate::cli::shared::client::{read_token, tls_config};
use crate::cli::shared::endpoint::bracketed;
use crate::cli::shared::environment::variable;
use crate::cli::shared::http_api::Api;
use crate::http::encoded;
use crate::pool::{Address, Cases};

pub const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Reads the endpoints of `service`, which may end in a colon and a port's name or number.
pub fn read(api: &Api, namespace: &str, service: &str, present: &Members) -> Result<Reading> {
    let (service, wanted_port) =
        service.split_once(':').map_or((service, None), |(name, port)| (name, Some(port)));
    let (_, Slices { items: slices }) = api.get(&format!(
        "/apis/discovery.k8s.io/v1/namespaces/{}/endpointslices?labelSelector=kubernetes.io/service-name%3D{}",
        encoded(namespace),
        encoded(service)
    ))?;
    members_of(&slices, PortChoice::new(&slices, wanted_port)?, present)
}

fn members_of(slices: &[Slice], ports: PortChoice, present: &Members) -> Result<Reading> {
    let service_has_ipv4 = slices.iter().any(|slice| slice.address_type == Family::IPv4);
    let pool_is_ipv4 = !present.is_empty() && present.values().all(has_ipv4_address);
    let needs_ipv4 = |it: &Discovered| it.known_in(present).map_or(pool_is_ipv4, has_ipv4_address);

    let (mut reading, mut portless, mut ipv6_only) = <(Reading, Cases, Cases)>::default();
    for (pod, family, entries) in serving_pods(slices) {
        let with_port =
            entries.iter().filter_map(|&(slice, it)| Some((it, ports.in_slice(slice)?)));
        let Some((endpoint, port)) = with_port.min_by_key(|&(it, port)| (it.address(), port))
        else {
            portless.add(format_args!("`{pod}`"));
            continue;
        };
        // The slices of the two families change one after the other, so a pod that only IPv6 has is
        // most likely half-way in or out.
        let is_half_way = service_has_ipv4 && family == Family::IPv6;
        match member(endpoint, port) {
            Ok(member) if is_half_way && needs_ipv4(&member) => {
                ipv6_only.add(format_args!("`{pod}`"));
                if member.known_in(present).is_some() {
                    reading.members.push(Discovered { address: None, ..member });
                }
            }
            member => reading.add(member),
        }
    }
    if matches!(ports, PortChoice::NoPorts) {
        refuse_bystanders(&reading.members, present)?;
    }
    reading.note("these pods lack the port, and are left out", portless);
    reading.note("these pods have no IPv4 address now, and stay as the pool has them", ipv6_only);
    Ok(reading)
}

type Entries<'a> = Vec<(&'a Slice, &'a Endpoint)>;

/// Returns each pod that takes traffic, with its first family and its entries in the slices of that.
/// It has several while it moves from one slice to another.
fn serving_pods(slices: &[Slice]) -> impl Iterator<Item = (&str, Family, Entries<'_>)> {
    let mut by_pod = BTreeMap::<_, Entries>::new();
    for slice in slices {
        for endpoint in slice.endpoints() {
            let pod = endpoint.pod().unwrap_or(endpoint.name());
            by_pod.entry(pod).or_default().push((slice, endpoint));
        }
    }
    by_pod.into_iter().filter_map(|(pod, mut entries)| {
        let family = entries.iter().map(|(slice, _)| slice.address_type).min()?;
        entries
            .retain(|(slice, endpoint)| slice.address_type == family && endpoint.takes_traffic());
        (!entries.is_empty()).then_some((pod, family, entries))
    })
}

fn member(endpoint: &Endpoint, port: Option<u16>) -> Result<Discovered> {
    // An id cannot start with a colon, as an IPv6 address may.
    let id = bracketed(endpoint.name());
    Ok(Discovered::described(id.parse()?, |member| {
        member.long_id = endpoint.pod().map(str::parse).transpose()?;
        member.set_endpoint(endpoint.address(), port)?;
        endpoint.zone.as_ref().map_or(Ok(()), |zone| member.set(Field::Zone, zone))
    }))
}

/// A service of which only a pod without the port is left looks like one that has no ports. The
/// pool tells them apart.
fn refuse_bystanders(found: &[Discovered], present: &Members) -> Result<()> {
    let has_port = |member| address_of(member).parse::<SocketAddr>().is_ok();
    let are_all_new = !found.is_empty() && found.iter().all(|it| it.known_in(present).is_none());
    ensure!(
        !(are_all_new && present.values().any(has_port)),
        "the pool's members have a port, and the only pods that the service has now lack it: {}",
        Cases::of_names(found.iter().map(|member| &member.id)).in_words().unwrap_or_default()
    );
    Ok(())
}

fn has_ipv4_address(member: &Member) -> bool {
    let address = address_of(member);
    address.parse::<SocketAddrV4>().is_ok() || address.parse::<Ipv4Addr>().is_ok()
}

fn address_of(member: &Member) -> &str {
    member.address.as_ref().map_or("", Address::as_str)
}

/// Finds the API. In a pod that is the cluster's server, unless `proxy_url` names another way.
pub fn api(proxy_url: Option<&str>, service_account: &Path) -> Result<Api> {
    let (None, Some(host)) = (proxy_url, variable("KUBERNETES_SERVICE_HOST")) else {
        let url = proxy_url.unwrap_or("http://127.0.0.1:8001").to_owned();
        return Ok(Api { url, token: None, tls: tls_config(None, None)? });
    };
    let port = variable("KUBERNETES_SERVICE_PORT").unwrap_or_else(|| "443".to_owned());
    Ok(Api {
        url: format!("https://{}:{port}", bracketed(&host)),
        token: Some(read_token(&service_account.join("token"))?),
        tls: tls_config(Some(&service_account.join("ca.crt")), None)?,
    })
}
