//! The sender of a request that was admitted, as handlers see it.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::tokens::{Grant, TokenHash};
use crate::pool::PoolName;

/// A caller is known by the token that admitted it. If it needed none, no pool is hidden from it.
#[derive(Clone)]
pub struct Caller(Option<(TokenHash, Arc<Grant>)>);

impl Caller {
    pub const ANONYMOUS: Self = Self(None);

    pub fn with_token(hash: TokenHash, grant: Arc<Grant>) -> Self {
        Self(Some((hash, grant)))
    }

    /// Returns the caller that the middleware has left in a request.
    pub fn of(parts: &Parts) -> &Self {
        parts.extensions.get().unwrap_or(&Self(None))
    }

    pub fn has_token(&self) -> bool {
        self.0.is_some()
    }

    pub fn token_hash(&self) -> Option<&TokenHash> {
        self.0.as_ref().map(|(hash, _)| hash)
    }

    /// Returns the name under which the audit trail records this caller.
    pub fn actor(&self) -> &str {
        self.0.as_ref().map_or("anonymous", |(_, grant)| grant.name.as_str())
    }

    pub fn sees(&self, pool: &PoolName) -> bool {
        self.0.as_ref().is_none_or(|(_, grant)| grant.covers_pool(pool.as_str()))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts).clone())
    }
}
