//! A PostgreSQL URL, read as libpq reads it.
//!
//! The driver takes one host, ignores a key that it does not know, and checks no certificate under
//! `sslmode=require`. So each host gets a URL of its own here, with only what the driver honours.
//! No error quotes a value, which could be a password.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;

use super::postgres::Postgres;
use crate::pool::{nearest, quoted};

const MALFORMED: &str = "the database URL is malformed; write postgres://USER:PASSWORD@HOST/DATABASE, \
    with special characters percent-encoded";

const HONOURED: &[&str] = &[
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

/// These tune a connection that allot manages itself, or change nothing about its safety.
const IGNORED: &[&str] = &[
    "client_encoding",
    "connect_timeout",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "krbsrvname",
    "load_balance_hosts",
    "passfile",
    "ssl_max_protocol_version",
    "sslcompression",
    "sslnegotiation",
    "sslpassword",
    "sslsni",
    "statement-cache-capacity",
    "tcp_user_timeout",
];

/// What libpq would enforce and the driver cannot: each key, its variable, and the values that ask
/// for nothing more than we do.
const UNENFORCEABLE: &[(&str, &str, &[&str])] = &[
    ("channel_binding", "PGCHANNELBINDING", &["disable", "prefer"]),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    ("service", "", &[]),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    ("target_session_attrs", "", &["any", "primary", "read-write"]),
];

type Keys = BTreeMap<String, String>;

impl FromStr for Postgres {
    type Err = anyhow::Error;

    fn from_str(url: &str) -> Result<Self> {
        let (_, rest) = url.split_once("://").context(MALFORMED)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (login, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));

        let mut keys = read_keys(query)?;
        let root_certificates = settle_tls(&mut keys)?;
        let hosts = split_hosts(hosts, &mut keys)?.into_iter().map(|(authority, own_keys)| {
            let mut query = form_urlencoded::Serializer::new(String::new());
            let query = query.extend_pairs(&keys).extend_pairs(&own_keys).finish();
            let options: PgConnectOptions =
                (format!("postgres://{login}{authority}{path}?{query}").parse())
                    .map_err(|_| anyhow!(MALFORMED))?;
            // PgBouncer knows neither named statements nor that start-up parameter.
            Ok(options
                .statement_cache_capacity(0)
                .extra_float_digits(None)
                .disable_statement_logging())
        });
        Ok(Self {
            hosts: hosts.collect::<Result<_>>()?,
            root_certificates,
            primary: Default::default(),
        })
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Reads the keys that the driver gets, under libpq's names.
fn read_keys(query: &str) -> Result<Keys> {
    let mut keys = Keys::new();
    // A `+` stands for a space in a form, and for itself in libpq.
    let query = query.replace('+', "%2B");
    for (key, value) in form_urlencoded::parse(query.as_bytes()) {
        let (key, value) = match (&*key, &*value) {
            ("ssl", "true") | ("requiressl", "1") => ("sslmode", "require"),
            ("requiressl", _) => continue,
            ("ssl-mode", value) => ("sslmode", value),
            ("ssl-root-cert" | "ssl-ca", value) => ("sslrootcert", value),
            ("ssl-cert", value) => ("sslcert", value),
            ("ssl-key", value) => ("sslkey", value),
            pair => pair,
        };
        keys.insert(key.to_owned(), value.to_owned());
    }
    for &(key, name, harmless) in UNENFORCEABLE {
        let value = keys.remove(key).or_else(|| variable(name));
        ensure!(
            value.is_none_or(|value| value.is_empty() || harmless.contains(&&*value)),
            "allot cannot enforce this `{key}`, and will not connect without it; \
             leave it out, and use sslmode=verify-full"
        );
    }
    keys.retain(|key, _| !IGNORED.contains(&&**key));
    match keys.keys().find(|key| !HONOURED.contains(&key.as_str()) && !key.starts_with("options["))
    {
        // What does not look like a key may be the rest of a password with a `?` in it.
        Some(key) if !key.chars().all(|c| c.is_ascii_alphabetic() || "-_".contains(c)) => {
            bail!(MALFORMED)
        }
        Some(key) => {
            let cure = nearest(key, HONOURED)
                .map_or("remove it".into(), |near| format!("did you mean `{near}`?"));
            bail!("the database URL has the unknown key {}; {cure}", quoted(key))
        }
        None => Ok(keys),
    }
}

/// Sets the `sslmode` that libpq would really use, and gives the root certificates that it needs.
fn settle_tls(keys: &mut Keys) -> Result<Option<PathBuf>> {
    let mut take =
        |key, name| keys.remove(key).filter(|value| !value.is_empty()).or_else(|| variable(name));
    let (mode, root) = (take("sslmode", "PGSSLMODE"), take("sslrootcert", "PGSSLROOTCERT"));
    let mode = mode.map(|mode| mode.to_ascii_lowercase());
    let is_system = root.as_deref() == Some("system");
    let default_root = std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
    let root = root.map(PathBuf::from).or(default_root.filter(|root| root.exists()));
    let (mode, root) = match (mode.as_deref(), root) {
        (None | Some("verify-full"), _) if is_system => ("verify-full", None),
        _ if is_system => bail!("sslrootcert=system needs sslmode=verify-full"),
        (None, _) => ("prefer", None),
        (Some(mode @ ("disable" | "allow" | "prefer")), _) => (mode, None),
        (Some("require" | "verify-ca"), Some(root)) => ("verify-ca", Some(root)),
        (Some("verify-ca"), None) => {
            bail!("sslmode=verify-ca needs sslrootcert, or anyone's public certificate would pass")
        }
        (Some(mode @ ("require" | "verify-full")), root) => (mode, root),
        _ => bail!("sslmode must be disable, allow, prefer, require, verify-ca or verify-full"),
    };
    keys.insert("sslmode".into(), mode.into());
    if let Some(root) = &root {
        ensure!(root.is_file(), "sslrootcert names {}, and there is no such file", root.display());
        keys.insert("sslrootcert".into(), root.to_string_lossy().into());
    }
    Ok(root)
}

/// Returns for each host its part of the authority, and its own `host`, `hostaddr` and `port`.
fn split_hosts<'a>(authority: &'a str, keys: &mut Keys) -> Result<Vec<(&'a str, Keys)>> {
    let authorities: Vec<_> = authority.split(',').collect();
    let mut lists = Vec::new();
    for (key, name) in [("host", "PGHOST"), ("hostaddr", "PGHOSTADDR"), ("port", "PGPORT")] {
        let list = keys.remove(key).or_else(|| variable(name).filter(|_| authority.is_empty()));
        lists.extend(list.map(|list| (key, Vec::from_iter(list.split(',').map(str::to_owned)))));
    }
    let lengths = lists.iter().map(|(_, list)| list.len()).chain([authorities.len()]);
    let count = lengths.clone().max().unwrap_or(1);
    ensure!(
        lengths.into_iter().all(|length| length == 1 || length == count),
        "the database URL names {count} hosts or ports; give one port for all hosts, or one for each"
    );
    let host = |index: usize| {
        let own =
            lists.iter().map(|(key, list)| (key.to_string(), list[index % list.len()].clone()));
        let own: Keys = own.filter(|(_, value)| !value.is_empty()).collect();
        // A user's name cannot stand before an empty host, and the key `host` wins anyway.
        let authority = authorities[index % authorities.len()];
        (
            if authority.is_empty() && own.contains_key("host") { "localhost" } else { authority },
            own,
        )
    };
    Ok((0..count).map(host).collect())
}
