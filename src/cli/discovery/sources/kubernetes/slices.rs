//! What allot reads of an EndpointSlice.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Slices {
    pub items: Vec<Slice>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Slice {
    pub address_type: Family,
    endpoints: Option<Vec<Endpoint>>,
    ports: Option<Vec<Port>>,
}

/// Of an endpoint's families, the one that comes first here counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub enum Family {
    #[serde(rename = "FQDN")]
    Name,
    IPv4,
    IPv6,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    addresses: Vec<String>,
    #[serde(default)]
    conditions: Conditions,
    hostname: Option<String>,
    target_ref: Option<Reference>,
    pub zone: Option<String>,
}

/// A condition that is absent is no reason to doubt the endpoint.
#[derive(Default, Deserialize)]
struct Conditions {
    ready: Option<bool>,
    serving: Option<bool>,
    terminating: Option<bool>,
}

#[derive(Deserialize)]
struct Reference {
    name: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Port {
    #[serde(default)]
    pub name: String,
    pub port: Option<u16>,
}

impl Slice {
    pub fn endpoints(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().flatten().filter(|endpoint| !endpoint.addresses.is_empty())
    }

    pub fn ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().flatten()
    }
}

impl Endpoint {
    /// `publishNotReadyAddresses` makes every endpoint ready, so the other conditions count too.
    pub fn takes_traffic(&self) -> bool {
        let Conditions { ready, serving, terminating } = self.conditions;
        ready.unwrap_or(true) && serving.unwrap_or(true) && !terminating.unwrap_or(false)
    }

    pub fn address(&self) -> &str {
        self.addresses.first().map_or("", String::as_str)
    }

    pub fn pod(&self) -> Option<&str> {
        self.target_ref.as_ref()?.name.as_deref()
    }

    pub fn name(&self) -> &str {
        self.hostname.as_deref().or(self.pod()).unwrap_or(self.address())
    }
}
