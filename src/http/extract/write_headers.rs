//! A write's headers say who sends it, and on what condition.

use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::etags::{EntityTags, document_check};
use super::query_values::{Flag, Number, Reason};
use super::write_query::WriteQuery;
use crate::http::auth::caller::Caller;
use crate::pool::PoolName;
use crate::service::{DocumentCheck, Edit, WriteRequest};
use crate::store::Origin;

pub struct WriteHeaders {
    actor: String,
    if_match: Option<DocumentCheck>,
    /// The request says `If-None-Match: *`, which asks for the same as `if_version=0`.
    only_creates: bool,
}

impl<S: Sync> FromRequestParts<S> for WriteHeaders {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self {
            actor: Caller::of(parts).actor().to_owned(),
            if_match: document_check(&parts.headers),
            only_creates: EntityTags::of(&parts.headers).is_some_and(|tags| tags.is_any()),
        })
    }
}

impl WriteHeaders {
    pub fn into_request(self, pool: PoolName, edit: Edit, query: WriteQuery) -> WriteRequest {
        let origin = Origin {
            actor: self.actor,
            reason: query.reason.and_then(|Reason(reason)| reason),
            mass_removal: query.allow.is_some_and(|allow| allow.mass_removal),
        };
        WriteRequest {
            pool,
            edit,
            origin,
            dry_run: query.dry_run.is_some_and(|Flag(dry_run)| dry_run),
            if_version: query.if_version.map(Number::get),
            only_creates: self.only_creates,
            if_document: self.if_match,
            max_changed: query
                .max_changed
                .map(|Number(most)| most.try_into().unwrap_or(usize::MAX)),
            at_once: query.rollout.is_some_and(|rollout| rollout.at_once),
            is_sync: false,
        }
    }
}
