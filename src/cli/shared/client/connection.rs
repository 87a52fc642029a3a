//! The flags that say where the servers are, and how to be let in.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hyper_util::client::proxy::matcher::Matcher;
use ureq::http::{HeaderValue, Uri};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Proxy, ProxyProtocol};

use super::{Client, Server};
use crate::http::is_loopback;
use crate::pool::{PoolName, decode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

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

#[derive(Args, Clone)]
pub(super) struct Credentials {
    /// A token from `allot token`. Prefer the variable or a file: other users can see arguments
    #[arg(long, env = "ALLOT_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Read the token from this file instead, anew for each request
    #[arg(long, env = "ALLOT_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl Credentials {
    pub fn authorization(&self) -> Result<Option<HeaderValue>> {
        let token = self.token_file.as_deref().map(read_token).transpose()?.or(self.token.clone());
        let token = token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let header = token.map(|token| HeaderValue::try_from(format!("Bearer {token}")));
        header.transpose().context("the token holds a control character, or has several lines")
    }
}

pub fn read_token(path: &Path) -> Result<String> {
    let token = || anyhow::Ok(decode(&std::fs::read(path)?)?.trim().to_owned());
    token().with_context(|| format!("cannot read the token in {}", path.display()))
}

impl Connection {
    pub fn to(&self, pool: &PoolName) -> Result<Client> {
        Ok(Client { is_for_a_pool: true, ..self.below(&format!("/v1/pools/{pool}"))? })
    }

    pub fn to_index(&self) -> Result<Client> {
        self.below("/v1/pools")
    }

    fn below(&self, path: &str) -> Result<Client> {
        let tls = trusting(self.ca_cert.as_deref())?;
        // Any other comma may be part of a password.
        let urls = self.url.join(" ").replace(",http", " http");
        let servers =
            urls.split_whitespace().map(|url| server(url.trim_end_matches([',', '/']), path, &tls));
        let servers: Vec<_> = servers.collect::<Result<_>>()?;
        ensure!(!servers.is_empty(), MALFORMED);
        Ok(Client {
            servers,
            credentials: self.credentials.clone(),
            is_for_a_pool: false,
            preferred: 0.into(),
        })
    }
}

/// Without a file, it trusts the system's certificates.
pub fn trusting(authorities: Option<&Path>) -> Result<TlsConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let roots = authorities.map_or(Ok(RootCerts::PlatformVerifier), read_roots)?;
    Ok(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots).build())
}

fn read_roots(path: &Path) -> Result<RootCerts> {
    let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let certificates: Vec<_> = (parse_pem(&pem).flatten())
        .filter_map(|item| {
            if let PemItem::Certificate(certificate) = item { Some(certificate) } else { None }
        })
        .collect();
    ensure!(!certificates.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(RootCerts::new_with_certs(&certificates))
}

const MALFORMED: &str = "--url must be like http://HOST:PORT or https://HOST";

fn server(url: &str, path: &str, tls: &TlsConfig) -> Result<Server> {
    let is_plain =
        |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
    let uri = url.parse().ok().filter(is_plain).context(MALFORMED)?;
    let name = uri
        .authority()
        .and_then(|authority| authority.as_str().rsplit('@').next())
        .context(MALFORMED)?;
    Ok(Server { agent: agent(&uri, tls), pool_url: format!("{url}{path}"), name: name.to_owned() })
}

/// It follows no redirect, so that a token goes only where it was sent.
pub fn agent(uri: &Uri, tls: &TlsConfig) -> Agent {
    let config = Agent::config_builder()
        .tls_config(tls.clone())
        .user_agent(concat!("allot/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(proxy_for(uri).filter(|_| !uri.host().is_some_and(is_loopback)))
        .timeout_connect(Some(CONNECT_TIMEOUT));
    config.build().into()
}

/// The proxy that curl would use.
fn proxy_for(uri: &Uri) -> Option<Proxy> {
    let variable = |name: &str| {
        let mut spellings = [name.to_owned(), name.to_uppercase()].into_iter();
        spellings.find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
    };
    let proxy =
        variable(&format!("{}_proxy", uri.scheme_str()?)).or_else(|| variable("all_proxy"))?;
    Matcher::builder()
        .all(&proxy)
        .no(variable("no_proxy").unwrap_or_default())
        .build()
        .intercept(uri)?;
    Proxy::new(&proxy)
        .ok()
        .filter(|proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https))
}
