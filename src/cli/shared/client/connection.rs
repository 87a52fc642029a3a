//! The flags that say where the servers are, and the agents that reach them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::TlsConfig;

use super::credentials::Credentials;
use super::proxy::proxy_for;
use super::request::{Client, Server};
use super::tls::tls_config;
use crate::pool::PoolName;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MALFORMED_URL: &str = "--url must be like http://HOST:PORT or https://HOST";

#[derive(Args)]
pub struct Connection {
    /// The server. Repeat it, or separate several with commas, to try each in turn
    #[arg(
        long,
        env = "ALLOT_URL",
        hide_env_values = true,
        default_value = "http://127.0.0.1:7171"
    )]
    url: Vec<String>,
    #[command(flatten)]
    credentials: Credentials,
    /// Trust the PEM certificates in this file instead of the system's
    #[arg(long, env = "ALLOT_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
}

impl Connection {
    pub fn pool_client(&self, pool: &PoolName) -> Result<Client> {
        let servers = self.servers(&format!("/v1/pools/{pool}"))?;
        Ok(Client::new(servers, self.credentials.clone(), true))
    }

    pub fn tls_config(&self) -> Result<TlsConfig> {
        tls_config(self.ca_cert.as_deref(), None)
    }

    pub fn index_client(&self) -> Result<Client> {
        Ok(Client::new(self.servers("/v1/pools")?, self.credentials.clone(), false))
    }

    fn servers(&self, path: &str) -> Result<Vec<Server>> {
        let tls = self.tls_config()?;
        // Only a comma before `http` separates two URLs. Any other may be part of a password.
        let urls = self.url.join(" ").replace(",http", " http");
        let servers = urls
            .split_whitespace()
            .map(|url| server(url.trim_end_matches([',', '/']), path, &tls))
            .collect::<Result<Vec<_>>>()?;
        ensure!(!servers.is_empty(), MALFORMED_URL);
        Ok(servers)
    }
}

fn server(url: &str, path: &str, tls: &TlsConfig) -> Result<Server> {
    let is_base_url =
        |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
    let uri = url.parse().ok().filter(is_base_url).context(MALFORMED_URL)?;
    let name = host_and_port(&uri).context(MALFORMED_URL)?.to_owned();
    Ok(Server { agent: http_agent(&uri, tls)?, base_url: format!("{url}{path}"), name })
}

/// Returns the part of a URL that a message may show, which leaves out any user and password.
pub fn host_and_port(uri: &Uri) -> Option<&str> {
    uri.authority()?.as_str().rsplit('@').next()
}

/// Makes an agent for `uri`. It follows no redirect, so that a token goes only where it was sent.
pub fn http_agent(uri: &Uri, tls: &TlsConfig) -> Result<Agent> {
    let config = Agent::config_builder()
        .tls_config(tls.clone())
        .user_agent(concat!("allot/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(proxy_for(uri)?)
        .timeout_connect(Some(CONNECT_TIMEOUT));
    Ok(config.build().into())
}
