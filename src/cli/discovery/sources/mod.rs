//! The systems that members come from. Each source gives all of its members or an error, and never
//! a part of them.

mod ansible;
mod consul;
mod csv;
mod file_sd;
mod hosts;
mod kubernetes;
mod labels;
mod member;
mod reading;
mod source_options;
mod srv;

use std::cell::OnceCell;
use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use clap::Args;
pub use member::Discovered;
pub use reading::Reading;
use source_options::{SourceOptions, split_path};
use strum::VariantNames;

use crate::cli::shared::client::mirrors::Document;
use crate::cli::shared::pool_file::read_document;
use crate::pool::Role;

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

/// A source as the command line names it, such as `consul:tsdb`.
#[derive(Clone)]
pub struct Source {
    kind: Kind,
    /// The name is a file's path, or the name of a service.
    name: String,
    /// The scope is Ansible's group or Kubernetes' namespace. It is empty for the other kinds.
    scope: String,
    options: SourceOptions,
    /// Messages name the source as it was typed.
    typed: String,
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.split_once(':').and_then(|(kind, name)| Some((kind.parse().ok()?, name)));
        let (kind, name) = parts.filter(|(_, name)| !name.is_empty()).ok_or_else(|| {
            format!("expected KIND:NAME, where KIND is one of: {}", Kind::VARIANTS.join(", "))
        })?;
        let (name, options) = match kind {
            Kind::Csv if let Some((path, options)) = split_path(name) => {
                (path, SourceOptions::parse(options, csv::OPTIONS)?)
            }
            Kind::Consul if let Some((service, options)) = name.split_once('?') => {
                (service, SourceOptions::parse(options, consul::OPTIONS)?)
            }
            Kind::Srv | Kind::Kubernetes if name.contains('?') => {
                return Err(format!("{kind}: takes no options after a `?`"));
            }
            _ => (name, SourceOptions::default()),
        };
        let has_both = |(first, second): &(&str, &str)| !first.is_empty() && !second.is_empty();
        let (name, scope) = match kind {
            Kind::Ansible => {
                name.rsplit_once('#').filter(has_both).ok_or("expected ansible:FILE#GROUP")?
            }
            Kind::Kubernetes => {
                let parts = name.split_once('/').filter(has_both);
                let (namespace, service) = parts.ok_or("expected kubernetes:NAMESPACE/SERVICE")?;
                (service, namespace)
            }
            _ => (name, ""),
        };
        Ok(Self {
            kind,
            name: name.to_owned(),
            scope: scope.to_owned(),
            options,
            typed: text.to_owned(),
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

/// The flags that say where a source is, if it is not in its usual place.
#[derive(Args)]
pub struct Locations {
    /// For srv: ask this server instead of the system's
    #[arg(long, env = "ALLOT_DNS_SERVER", value_name = "IP[:PORT]", value_parser = srv::parse_server)]
    dns_server: Option<SocketAddr>,
    /// For kubernetes: where `kubectl proxy` listens [default: in a pod its API server, else http://127.0.0.1:8001]
    #[arg(long, env = "ALLOT_KUBERNETES_URL", value_name = "URL")]
    kubernetes_url: Option<String>,
    /// For kubernetes, in a pod: the folder with `token` and `ca.crt`
    #[arg(long, env = "ALLOT_SERVICE_ACCOUNT", value_name = "FOLDER", default_value = kubernetes::SERVICE_ACCOUNT)]
    service_account: PathBuf,
    /// Standard input is kept, because it can be read only once and both sources may name it.
    #[arg(skip)]
    standard_input: OnceCell<Vec<u8>>,
}

impl Locations {
    fn read(&self, file: &str) -> Result<Vec<u8>> {
        if file != "-" {
            return read_document(Path::new(file));
        }
        if let Some(bytes) = self.standard_input.get() {
            return Ok(bytes.clone());
        }
        let bytes = read_document(Path::new(file))?;
        Ok(self.standard_input.get_or_init(|| bytes).clone())
    }
}

impl Source {
    pub fn is_standard_input(&self) -> bool {
        self.name == "-"
    }

    /// Returns true if a member may be absent from this source just because it is switched off.
    pub fn follows_health(&self) -> bool {
        matches!(self.kind, Kind::Srv | Kind::Consul | Kind::Kubernetes)
    }

    /// Reads the members of one role. Where the source can be read in two ways, the `pool` decides.
    pub fn read(&self, locations: &Locations, role: Role, pool: &Document) -> Result<Reading> {
        let Self { kind, name, scope, options, .. } = self;
        match kind {
            Kind::Hosts => hosts::read(&locations.read(name)?),
            Kind::Csv => csv::read(&locations.read(name)?, options),
            Kind::Ansible => ansible::read(&locations.read(name)?, scope, role, &pool.consumers),
            Kind::FileSd => file_sd::read(&locations.read(name)?, role, pool.members(role)),
            Kind::Srv => srv::read(name, locations.dns_server, pool.members(role)),
            Kind::Consul => consul::read(name, options, role),
            Kind::Kubernetes => {
                let url = locations.kubernetes_url.as_deref();
                let api = kubernetes::api(url, &locations.service_account)?;
                kubernetes::read(&api, scope, name, pool.members(role))
            }
        }
    }
}
