//! Query values that are a number, or a word in place of one.

use std::time::Duration;

use utoipa::openapi::ObjectBuilder;

use super::value::{QueryValue, integer, query_fields, string};
use crate::service::At;
use crate::store::Version;

query_fields!(Number, At, Wait, Limit, ListsShown);

#[derive(Clone, Copy)]
pub struct Number(pub Version);

impl Number {
    pub fn get(self) -> Version {
        self.0
    }
}

impl QueryValue for Number {
    const EXPECTED: &str = "a whole number from 0 up";

    /// A trailing `.0` is accepted, because templates often turn 3 into `3.0`.
    fn parse(text: &str) -> Option<Self> {
        text.strip_suffix(".0").unwrap_or(text).parse().ok().filter(|&number| number >= 0).map(Self)
    }

    fn schema() -> ObjectBuilder {
        integer(0)
    }
}

impl QueryValue for At {
    const EXPECTED: &str = "a version number or `latest`";

    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("latest") {
            Some(Self::Latest)
        } else {
            Number::parse(text).map(Number::get).map(Self::Pinned)
        }
    }

    fn schema() -> ObjectBuilder {
        string().pattern(Some("^([0-9]{1,18}|latest)$"))
    }
}

pub struct Wait(pub Duration);

impl QueryValue for Wait {
    const EXPECTED: &str = "a whole number of seconds from 0 to 300";

    fn parse(text: &str) -> Option<Self> {
        let seconds = Number::parse(text).map(Number::get).filter(|&seconds| seconds <= 300)?;
        Some(Self(Duration::from_secs(seconds.unsigned_abs())))
    }

    fn schema() -> ObjectBuilder {
        integer(0).maximum(Some(300))
    }
}

pub struct Limit(pub usize);

impl QueryValue for Limit {
    const EXPECTED: &str = "a whole number from 1 to 1000";

    fn parse(text: &str) -> Option<Self> {
        let limit = Number::parse(text)?.get().try_into().ok();
        limit.filter(|limit| (1..=1000).contains(limit)).map(Self)
    }

    fn schema() -> ObjectBuilder {
        integer(1).maximum(Some(1000))
    }
}

/// The choice of lists that an answer shows.
#[derive(Clone, Copy, Default)]
pub enum ListsShown {
    #[default]
    All,
    /// The answer shows at most this many of the new lists, and as many of the changed ones.
    Changed(usize),
}

impl QueryValue for ListsShown {
    const EXPECTED: &str = "`all`, `changed` or a whole number from 0 up";

    fn parse(text: &str) -> Option<Self> {
        match &*text.to_ascii_lowercase() {
            "all" => Some(Self::All),
            "changed" => Some(Self::Changed(usize::MAX)),
            number => Number::parse(number)?.get().try_into().ok().map(Self::Changed),
        }
    }

    fn schema() -> ObjectBuilder {
        string().pattern(Some("^([0-9]{1,9}|all|changed)$"))
    }
}
