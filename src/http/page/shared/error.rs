//! The page that a browser gets in place of a problem document.

use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::response::Response;
use maud::html;

use super::request::PageRequest;
use super::widgets::prose;
use crate::http::respond::problem::{Code, Problem};

impl PageRequest {
    /// Turns an error into a page with the same status and headers. Any other response passes
    /// unchanged.
    pub fn explain_error(self, mut response: Response) -> Response {
        let Some(problem) = response.extensions_mut().remove::<Problem>() else { return response };
        let (code, status, title) = problem.code().describe();
        let trimmed = self.path.trim_matches('/');
        let pool = trimmed.strip_prefix("pools/").and_then(|rest| Some(rest.split_once('/')?.0));
        // No link leads to a page that would be refused as well.
        let is_refused = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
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
                @if problem.code() == Code::Forbidden { (self.change_token_link("Use another token")) }
                @if status.is_server_error() { a href=(self.link_with(&[])) { "Try again" } }
                @if let Some(pool) = pool.filter(|_| problem.code() != Code::PoolNotFound && !is_refused) {
                    a href={ (self.root) "pools/" (pool) } { "Back to " (pool) }
                }
                @if !is_refused || self.token.is_some() { a href=(self.root) { "All pools" } }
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
