//! A browser's request for a page.

use std::convert::Infallible;

use axum::extract::{FromRequestParts, Request};
use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, Uri, request::Parts};
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use crate::http::app::AppRef;
use crate::http::auth::tokens::TokenLabel;
use crate::http::extract::header_list::header_items;
use crate::http::extract::query::Query;
use crate::http::respond::problem::Problem;

pub struct PageRequest {
    /// The relative URL of the front page. All links are relative, so that they work under a path
    /// prefix.
    pub root: String,
    pub(super) path: String,
    /// The query parameters, without the empty ones that a form sends for fields that were left
    /// alone.
    query: Vec<(String, String)>,
    /// The token that the browser sent.
    pub token: Option<TokenLabel>,
}

impl FromRequestParts<AppRef> for PageRequest {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &AppRef) -> Result<Self, Infallible> {
        Ok(Self::new(app, &parts.uri, &parts.headers))
    }
}

impl PageRequest {
    fn new(app: AppRef, uri: &Uri, headers: &HeaderMap) -> Self {
        let depth = uri.path().matches('/').count().saturating_sub(1);
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Self {
            root: if depth == 0 { "./".to_owned() } else { "../".repeat(depth) },
            path: uri.path().to_owned(),
            query: query.into_owned().filter(|(_, value)| !value.trim().is_empty()).collect(),
            token: app.access.token_label(headers),
        }
    }

    /// Returns `None` unless the request is from a browser. Requests to the API never count,
    /// because some HTTP libraries ask for HTML too.
    pub fn from_browser(app: AppRef, request: &Request) -> Option<Self> {
        let wants_html =
            || header_items(request.headers(), ACCEPT).any(|it| it.starts_with("text/html"));
        if request.uri().path().starts_with("/v1/") || !wants_html() {
            return None;
        }
        Some(Self::new(app, request.uri(), request.headers()))
    }

    /// Parses the query. Unlike the API, a page skips parameters that it does not know, because
    /// links pick those up on their way.
    pub fn parameters<T: DeserializeOwned + IntoParams>(&self) -> Result<T, Problem> {
        let known = T::into_params(|| None);
        let pairs = self.query.iter().filter(|(name, _)| known.iter().any(|it| it.name == *name));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        Query::parse(&query).map(|Query(parameters)| parameters)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(known, _)| known == name).map(|(_, value)| value.trim())
    }

    /// Returns a link to this page with other values for some parameters. An empty value removes
    /// its parameter.
    pub fn link_with(&self, changes: &[(&str, &str)]) -> String {
        let kept = self.query.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = kept.filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        let pairs = kept.chain(changes.iter().copied()).filter(|(_, value)| !value.is_empty());
        form_urlencoded::Serializer::for_suffix("?".to_owned(), 1).extend_pairs(pairs).finish()
    }
}
