//! Finds Consul through the variables that its own client reads.
//!
//! Each is either honoured as that client does, or refused. To pass over one could send the token in
//! the clear, or find another service of the same name.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use ureq::tls::TlsConfig;

use crate::cli::shared::client::{read_identity, read_token, tls_config};
use crate::cli::shared::environment::variable;
use crate::cli::shared::http_api::Api;
use crate::pool::quoted;

pub fn api() -> Result<Api> {
    refuse("CONSUL_HTTP_AUTH", "allot sends Consul a token and no password")?;
    let address = variable("CONSUL_HTTP_ADDR").unwrap_or_else(|| "127.0.0.1:8500".to_owned());
    let (scheme, address) = address.split_once("://").unwrap_or(("http", &address));
    ensure!(
        ["http", "https"].contains(&scheme),
        "CONSUL_HTTP_ADDR starts with {}, and allot speaks only http and https; give a host and a port",
        quoted(scheme)
    );
    let (scheme, tls) = if boolean("CONSUL_HTTP_SSL")? == Some(true) || scheme == "https" {
        ("https", tls()?)
    } else {
        ("http", tls_config(None, None)?)
    };
    let from_file = variable("CONSUL_HTTP_TOKEN_FILE").map(|path| read_token(path.as_ref()));
    let from_file = from_file.transpose()?.filter(|token| !token.is_empty());
    let token = from_file.or_else(|| variable("CONSUL_HTTP_TOKEN"));
    Ok(Api { url: format!("{scheme}://{address}"), token, tls })
}

/// Returns the query parameters that choose a namespace and a partition.
pub fn scope() -> Vec<(&'static str, String)> {
    let parameters = [("ns", "CONSUL_NAMESPACE"), ("partition", "CONSUL_PARTITION")].into_iter();
    parameters.filter_map(|(parameter, name)| Some((parameter, variable(name)?))).collect()
}

fn tls() -> Result<TlsConfig> {
    ensure!(
        boolean("CONSUL_HTTP_SSL_VERIFY")? != Some(false),
        "CONSUL_HTTP_SSL_VERIFY is false, but allot always verifies; unset it, and set CONSUL_CACERT"
    );
    refuse("CONSUL_TLS_SERVER_NAME", "the certificate must name the host in CONSUL_HTTP_ADDR")?;
    let authorities = variable("CONSUL_CACERT");
    if authorities.is_none() {
        refuse("CONSUL_CAPATH", "allot takes the certificates in one file, CONSUL_CACERT")?;
    }
    let identity = match (variable("CONSUL_CLIENT_CERT"), variable("CONSUL_CLIENT_KEY")) {
        (Some(certificate), Some(key)) => Some(read_identity(certificate.as_ref(), key.as_ref())?),
        (None, None) => None,
        _ => bail!("set both CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY, or neither"),
    };
    tls_config(authorities.as_deref().map(Path::new), identity)
}

fn refuse(name: &str, reason: &str) -> Result<()> {
    ensure!(variable(name).is_none(), "{name} is set, but {reason}; unset it for `sync`");
    Ok(())
}

/// Reads a variable in the spellings that Go takes for a boolean.
fn boolean(name: &str) -> Result<Option<bool>> {
    let Some(value) = variable(name) else { return Ok(None) };
    match value.to_ascii_lowercase().as_str() {
        "1" | "t" | "true" => Ok(Some(true)),
        "0" | "f" | "false" => Ok(Some(false)),
        _ => bail!("{name} is {}; write true or false", quoted(&value)),
    }
}
