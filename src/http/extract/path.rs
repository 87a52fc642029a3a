//! The names in a route's path are validated here.

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::query_values::value::QueryValue;
use crate::http::respond::problem::{Code, Problem};
use crate::pool::{Id, PoolName, Zone, quoted};
use crate::service::At;

/// Percent-encodes a name for a URL. An ordinary name stays as it is, and so can take the fast
/// path.
pub fn encoded(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// The pool that a path names, and the segment after it if the route has one.
pub struct InPool<T = ()>(pub PoolName, pub T);

/// A value that can follow the pool in a path. `name` is what the route calls it, for use in
/// errors.
pub trait Segment: Sized {
    fn parse(name: &str, text: &str) -> Result<Self, Problem>;
}

impl Segment for () {
    fn parse(_name: &str, _text: &str) -> Result<Self, Problem> {
        Ok(())
    }
}

impl Segment for Id {
    fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        Ok(text.parse::<Self>().map_err(|invalid| invalid.at(name))?)
    }
}

impl Segment for Zone {
    fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        Ok(text.parse::<Self>().map_err(|invalid| invalid.at(name))?)
    }
}

impl Segment for At {
    fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        QueryValue::parse(text).ok_or_else(|| {
            Code::InvalidParameter
                .because(format_args!("{} is not {}", quoted(text), Self::EXPECTED))
                .at(name)
        })
    }
}

impl<S: Send + Sync, T: Segment> FromRequestParts<S> for InPool<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let segments = (RawPathParams::from_request_parts(parts, state).await).map_err(|_| {
            Code::InvalidParameter.because("the path is not UTF-8; percent-encode its UTF-8 bytes")
        })?;
        let mut segments = segments.iter();
        let [(_, pool), (name, text)] = [(); 2].map(|()| segments.next().unwrap_or_default());
        Ok(Self(
            pool.parse::<PoolName>().map_err(|invalid| invalid.at("pool"))?,
            T::parse(name, text)?,
        ))
    }
}
