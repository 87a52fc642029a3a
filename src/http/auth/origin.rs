//! Where a request comes from, as far as its headers tell.

use std::net::IpAddr;

use axum::extract::Request;
use axum::http::Version;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;

/// Returns whether a host, with or without a port, is this machine.
pub fn is_loopback(host: &str) -> bool {
    let name = match host.rsplit_once(':') {
        Some((name, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => host,
    };
    let address = name.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>();
    address.map_or_else(
        |_| name.trim_end_matches('.').eq_ignore_ascii_case("localhost"),
        |address| address.is_loopback(),
    )
}

/// Returns whether a request's `Host` is this machine, or is absent. A hostile page can point its
/// own name at 127.0.0.1, but it cannot change the `Host` that the browser sends.
pub fn names_loopback_host(request: &Request) -> bool {
    request.headers().get(HOST).is_none_or(|host| host.to_str().is_ok_and(is_loopback))
}

/// Returns whether a page of another origin made this request. Browsers tell that in
/// `Sec-Fetch-Site` or `Origin`, and other clients send neither header.
pub fn is_cross_origin(request: &Request) -> bool {
    let header =
        |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    if let Some(site) = header("sec-fetch-site") {
        return !matches!(site, "same-origin" | "none");
    }
    let authority = |text: &str| text.parse::<Authority>().ok();
    header(ORIGIN.as_str()).is_some_and(|origin| {
        let origin = origin.split_once("://").and_then(|(_, rest)| authority(rest));
        origin.is_none() || origin != header(HOST.as_str()).and_then(authority)
    })
}

/// Returns whether a request seems to have come through a proxy. A proxy connects from loopback and
/// may rewrite `Host`, so it would let in whoever reaches it.
pub fn is_forwarded(request: &Request) -> bool {
    let is_proxy_header = |name: &str| {
        name.starts_with("x-forwarded-")
            || name.starts_with("x-envoy-")
            || matches!(name, "forwarded" | "via" | "x-real-ip" | "cdn-loop")
    };
    // By default nginx adds no header, but it speaks HTTP/1.0, which nobody else still does.
    request.version() == Version::HTTP_10
        || request.headers().keys().any(|name| is_proxy_header(name.as_str()))
}
