//! The places that members come from. Each gives all of them, or an error.

mod ansible;
mod consul;
mod csv;
mod file_sd;
mod hosts;
mod kubernetes;
mod srv;
mod web;

use std::cell::OnceCell;
use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::Value;
use strum::VariantNames;

use crate::cli::shared::pool_file::read_document;
use crate::pool::{Address, Id, Invalid, Weight, Zone};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Consumer,
    Producer,
}

/// A member as a source has it. A field is `None` if the source says nothing about it.
#[derive(Clone)]
pub struct Found {
    pub id: Id,
    /// For when several have the same `id`, as instances on one host do.
    pub long_id: Option<Id>,
    pub address: Option<Option<Address>>,
    pub weight: Option<Weight>,
    pub zone: Option<Option<Zone>>,
}

impl Found {
    fn new(id: Id) -> Self {
        Self { id, long_id: None, address: None, weight: None, zone: None }
    }

    /// Sets `address`, `weight` or `zone`. An empty text is the default.
    fn set(&mut self, field: &str, text: &str) -> Result<()> {
        fn unless_empty<T: FromStr<Err = Invalid>>(text: &str) -> Result<Option<T>, Invalid> {
            Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose()
        }
        let outcome = match field {
            "address" => unless_empty(text).map(|address| self.address = Some(address)),
            "weight" => {
                unless_empty(text).map(|weight| self.weight = Some(weight.unwrap_or_default()))
            }
            _ => unless_empty(text).map(|zone| self.zone = Some(zone)),
        };
        outcome.with_context(|| format!("the {field} of `{}`", self.id))
    }

    fn set_endpoint(&mut self, host: &str, port: Option<u16>) -> Result<()> {
        match port.filter(|&port| port > 0) {
            Some(port) if host.contains(':') => self.set("address", &format!("[{host}]:{port}")),
            Some(port) => self.set("address", &format!("{host}:{port}")),
            None => self.set("address", host),
        }
    }
}

/// A value that may have been written as a number.
fn as_text(value: &Value) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        Value::Array(_) | Value::Object(_) => bail!("expected text or a number, found {value}"),
    }
}

#[derive(Clone, Copy, strum::Display, strum::EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
enum Kind {
    Hosts,
    Csv,
    Ansible,
    FileSd,
    Srv,
    Consul,
    Kubernetes,
}

#[derive(Clone)]
pub struct Source {
    kind: Kind,
    /// A file, or the name of a service.
    name: String,
    /// Ansible's group, or Kubernetes' namespace.
    scope: String,
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once(':').and_then(|(kind, name)| Some((kind.parse().ok()?, name)));
        let (kind, name) = parts.filter(|(_, name)| !name.is_empty()).ok_or_else(|| {
            format!("expected KIND:NAME, where KIND is one of: {}", Kind::VARIANTS.join(", "))
        })?;
        let is_whole = |(first, second): &(&str, &str)| !first.is_empty() && !second.is_empty();
        let (name, scope) = match kind {
            Kind::Ansible => {
                name.rsplit_once('#').filter(is_whole).ok_or("expected ansible:FILE#GROUP")?
            }
            Kind::Kubernetes => {
                let parts = name.split_once('/').filter(is_whole);
                let (namespace, service) = parts.ok_or("expected kubernetes:NAMESPACE/SERVICE")?;
                (service, namespace)
            }
            _ => (name, ""),
        };
        Ok(Self { kind, name: name.to_owned(), scope: scope.to_owned() })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, name, scope } = self;
        match kind {
            Kind::Ansible => write!(f, "{kind}:{name}#{scope}"),
            Kind::Kubernetes => write!(f, "{kind}:{scope}/{name}"),
            _ => write!(f, "{kind}:{name}"),
        }
    }
}

/// Where the sources are, if not in their usual places.
#[derive(Args)]
pub struct Places {
    /// For srv: ask this server instead of the system's
    #[arg(long, env = "ALLOT_DNS_SERVER", value_name = "IP[:PORT]", value_parser = srv::parse_server)]
    dns_server: Option<SocketAddr>,
    /// For kubernetes: where `kubectl proxy` listens [default: in a pod its API server, else http://127.0.0.1:8001]
    #[arg(long, env = "ALLOT_KUBERNETES_URL", value_name = "URL")]
    kubernetes_url: Option<String>,
    /// For kubernetes, in a pod: the folder with `token` and `ca.crt`
    #[arg(long, env = "ALLOT_SERVICE_ACCOUNT", value_name = "FOLDER", default_value = kubernetes::SERVICE_ACCOUNT)]
    service_account: PathBuf,
    /// It can be read only once, and both sources may want it.
    #[arg(skip)]
    standard_input: OnceCell<Vec<u8>>,
}

impl Places {
    fn read(&self, file: &str) -> Result<Vec<u8>> {
        if let Some(bytes) = self.standard_input.get().filter(|_| file == "-") {
            return Ok(bytes.clone());
        }
        let bytes = read_document(Path::new(file))?;
        Ok(if file == "-" { self.standard_input.get_or_init(|| bytes).clone() } else { bytes })
    }
}

impl Source {
    pub fn is_standard_input(&self) -> bool {
        self.name == "-"
    }

    /// Whether a member may be absent just because it is switched off.
    pub fn follows_health(&self) -> bool {
        matches!(self.kind, Kind::Srv | Kind::Consul | Kind::Kubernetes)
    }

    pub fn read(
        &self,
        places: &Places,
        role: Role,
        is_consumer: &dyn Fn(&Id) -> bool,
    ) -> Result<Vec<Found>> {
        let Self { kind, name, scope } = self;
        match kind {
            Kind::Hosts => hosts::read(&places.read(name)?),
            Kind::Csv => csv::read(&places.read(name)?),
            Kind::Ansible => ansible::read(&places.read(name)?, scope, role, is_consumer),
            Kind::FileSd => file_sd::read(&places.read(name)?),
            Kind::Srv => srv::read(name, places.dns_server),
            Kind::Consul => consul::read(name),
            Kind::Kubernetes => kubernetes::read(scope, name, places),
        }
    }
}
