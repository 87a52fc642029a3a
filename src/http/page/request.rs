//! A browser's request for a page, and the frame around whatever it gets.

use std::convert::Infallible;
use std::fmt::Display;

use axum::extract::{FromRequestParts, Request};
use axum::http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, Uri, request::Parts};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::parts::prose;
use crate::http::extract::query::Query;
use crate::http::respond::conditional::header_items;
use crate::http::respond::problem::{Code, Problem};
use crate::http::{AppRef, encoded};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'";

pub struct PageRequest {
    /// The way back to the index. Links are relative, so that they work under a path prefix.
    pub root: String,
    path: String,
    /// Without empty values, which a form sends for the fields that were left alone.
    query: Vec<(String, String)>,
    pub token: Option<String>,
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
            token: app.access.token_name(headers),
        }
    }

    /// The API is left out, because some HTTP libraries ask for HTML too.
    pub fn from_browser(app: AppRef, request: &Request) -> Option<Self> {
        let wants_html =
            || header_items(request.headers(), ACCEPT).any(|it| it.starts_with("text/html"));
        (!request.uri().path().starts_with("/v1/") && wants_html())
            .then(|| Self::new(app, request.uri(), request.headers()))
    }

    /// Unlike the API, a page skips what it does not know: links pick up parameters on their way.
    pub fn parameters<T: DeserializeOwned + IntoParams>(&self) -> Result<T, Problem> {
        let known = T::into_params(|| None);
        let pairs = self.query.iter().filter(|(name, _)| known.iter().any(|it| it.name == *name));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        Query::parse(&query).map(|Query(parameters)| parameters)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(known, _)| known == name).map(|(_, value)| value.trim())
    }

    /// A link to this page with other values for some parameters. An empty one is left out.
    pub fn link_with(&self, changes: &[(&str, &str)]) -> String {
        let kept = self.query.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let kept = kept.filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        let pairs = kept.chain(changes.iter().copied()).filter(|(_, value)| !value.is_empty());
        form_urlencoded::Serializer::for_suffix("?".to_owned(), 1).extend_pairs(pairs).finish()
    }

    pub fn page(&self, title: impl Display, breadcrumbs: Markup, content: Markup) -> Response {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · allot" }
                    link rel="icon" href="data:,";
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    header {
                        nav.trail { a.brand href=(self.root) { "allot" } (breadcrumbs) }
                        nav {
                            @if let Some(name) = &self.token {
                                span.quiet { "Token " bdi { (name) } } (self.other_token("change"))
                            }
                            a href={ (self.root) "docs" } { "API" }
                        }
                    }
                    main { (content) }
                }
            }
        };
        let headers = [(CONTENT_SECURITY_POLICY, POLICY), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        (headers, Html(page.into_string())).into_response()
    }

    fn other_token(&self, label: &str) -> Markup {
        let name = encoded(self.token.as_deref().unwrap_or_default());
        html! { a href={ (self.root) "token?from=" (name) } { (label) } }
    }

    /// Gives an error as a page, with the same status and headers.
    pub fn explain_error(self, mut response: Response) -> Response {
        let Some(problem) = response.extensions_mut().remove::<Problem>() else { return response };
        let (code, status, title) = problem.code().describe();
        let trimmed = self.path.trim_matches('/');
        let pool = trimmed.strip_prefix("pools/").and_then(|rest| Some(rest.split_once('/')?.0));
        let content = html! {
            h1 { (title) }
            @match problem.code() {
                Code::Unauthorized => p {
                    "Load this page again, and give the browser your token as the password. "
                    "The user name can be anything."
                },
                Code::RouteNotFound => p { "There is no page at " code { (self.path) } "." },
                _ => p { (prose(problem.detail())) },
            }
            nav.pager {
                @if problem.code() == Code::RouteNotFound && self.path.ends_with('/') {
                    a href={ (self.root) "./" (trimmed) (self.link_with(&[])) } { "Leave out the last slash" }
                }
                @if problem.code() == Code::Forbidden { (self.other_token("Use another token")) }
                @if status.is_server_error() { a href=(self.link_with(&[])) { "Try again" } }
                @if let Some(pool) = pool.filter(|_| problem.code() != Code::PoolNotFound) {
                    a href={ (self.root) "pools/" (pool) } { "Back to " (pool) }
                }
                a href=(self.root) { "All pools" }
            }
            p.quiet { (status.as_u16()) " " (code) }
        };
        let (mut head, _) = response.into_parts();
        let (page, body) = self.page(title, html! {}, content).into_parts();
        head.headers.remove(CONTENT_LENGTH);
        head.headers.extend(page.headers);
        Response::from_parts(head, body)
    }
}
