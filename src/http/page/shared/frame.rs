//! The frame around every page: its head, its style and the bar at its top.

use std::fmt::Display;

use axum::http::header::{CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::request::PageRequest;
use crate::http::extract::path::encoded;

const SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'";

impl PageRequest {
    /// Puts `content` in the frame, and makes the response.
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
                            @if let Some(token) = &self.token {
                                span.quiet { "Token " bdi { (token.name) } } (self.change_token_link("change"))
                            }
                            a href={ (self.root) "docs" } { "API" }
                        }
                    }
                    main { (content) }
                }
            }
        };
        let headers =
            [(CONTENT_SECURITY_POLICY, SECURITY_POLICY), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        (headers, Html(page.into_string())).into_response()
    }

    pub(super) fn change_token_link(&self, label: &str) -> Markup {
        let from = self.token.as_ref().map_or("", |token| &token.fingerprint);
        let here = self.path.trim_start_matches('/').to_owned() + &self.link_with(&[]);
        html! { a href={ (self.root) "token?from=" (from) "&to=" (encoded(here.trim_end_matches('?'))) } { (label) } }
    }
}
