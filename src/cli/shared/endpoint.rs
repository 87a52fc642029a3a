//! The host and the port in a member's address.

use std::fmt;
use std::net::Ipv6Addr;

use ureq::http::Uri;

use super::client::host_and_port;

#[derive(Debug)]
pub struct Endpoint {
    /// An IPv6 address has no brackets here.
    pub host: String,
    pub port: Option<u16>,
}

impl Endpoint {
    /// Reads `HOST`, `HOST:PORT` or a URL. Returns `None` if the address is none of these.
    pub fn of(address: &str, port: Option<u16>) -> Option<Self> {
        if address.parse::<Ipv6Addr>().is_ok() {
            return Some(Self { host: address.to_owned(), port });
        }
        let url = if address.contains("://") { address.into() } else { format!("tcp://{address}") };
        let url: Uri = url.parse().ok()?;
        let usual_port = match url.scheme_str() {
            Some("http") => Some(80),
            Some("https") => Some(443),
            _ => None,
        };
        let host = url.host().filter(|host| !host.is_empty())?;
        // `Uri` passes over a port that is no number, and the usual one must not take its place.
        let own_port = match host_and_port(&url)?.strip_prefix(host)?.strip_prefix(':') {
            Some(digits) => digits.parse().ok(),
            None => usual_port,
        };
        Some(Self { host: host.trim_matches(['[', ']']).to_owned(), port: port.or(own_port) })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&bracketed(&self.host))?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

/// Puts an IPv6 address in brackets, and leaves any other host as it is.
pub fn bracketed(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.to_owned() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_usual_form_of_address_gives_its_host_and_port() {
        for (address, port, endpoint) in [
            ("db-1", None, Some("db-1")),
            ("db-1", Some(9), Some("db-1:9")),
            ("db-1:4242", None, Some("db-1:4242")),
            ("db-1:4242", Some(9), Some("db-1:9")),
            ("db-1:4242/write", None, Some("db-1:4242")),
            ("2001:db8::1", Some(9), Some("[2001:db8::1]:9")),
            ("[2001:db8::1]:514", None, Some("[2001:db8::1]:514")),
            ("amqp://user:secret@db-1:5672/a", None, Some("db-1:5672")),
            ("https://db-1/write?db=a&b", None, Some("db-1:443")),
            ("http://db-1:99999", None, Some("db-1")),
            ("unix:///run/db.sock", None, None),
        ] {
            let found = super::Endpoint::of(address, port).map(|it| it.to_string());
            assert_eq!(found.as_deref(), endpoint, "{address}");
        }
    }
}
