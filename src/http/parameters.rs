//! The kinds of value that query parameters hold, and the queries that several routes share.

use std::time::Duration;

use clap::ValueEnum;
use utoipa::openapi::{ObjectBuilder, Type};

use super::Format;
use super::query::{Parameter, query};
use crate::pool::Id;
use crate::service::At;
use crate::store::Version;

pub const VERSION: &str = "The generation to read: a number, or `latest`, which is the default.";
pub const WAIT: &str =
    "With `If-None-Match`: seconds to hold the request until this answer changes.";
pub const FORMAT: &str = "`json`, the default; `lines`, one address a line; `csv`, the addresses joined by \
    commas; or `env`, with `ALLOT_CONSUMERS` and `ALLOT_PRIMARY`.";
pub const DRY_RUN: &str = "Store nothing, and show what the write would give.";
pub const REASON: &str = "Why; kept in the generation.";
pub const ALLOW: &str = "`mass_removal` permits removing or draining more than half of the active \
    consumers, removing more than half of the listed producers, and retiring a pool.";
pub const IF_VERSION: &str = "Refuse unless the pool is at this version; 0 means never created.";

query! {
    pub struct ReadQuery { version: At = VERSION, wait: Wait = WAIT }
}

query! {
    pub struct VersionQuery { version: At = VERSION }
}

query! {
    pub struct WriteQuery {
        dry_run: bool = DRY_RUN,
        reason: Reason = REASON,
        allow: Allow = ALLOW,
        if_version: Version = IF_VERSION,
    }
}

fn string() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

fn integer(minimum: i64) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(minimum))
}

impl Parameter for bool {
    const EXPECTED: &str = "true or false";

    fn parse(text: &str) -> Option<Self> {
        text.to_ascii_lowercase().parse().ok()
    }

    fn schema() -> ObjectBuilder {
        ObjectBuilder::new().schema_type(Type::Boolean)
    }
}

impl Parameter for Version {
    const EXPECTED: &str = "a whole number from 0 up";

    /// Templates often turn 3 into `3.0`.
    fn parse(text: &str) -> Option<Self> {
        text.strip_suffix(".0").unwrap_or(text).parse().ok().filter(|&number| number >= 0)
    }

    fn schema() -> ObjectBuilder {
        integer(0)
    }
}

impl Parameter for At {
    const EXPECTED: &str = "a version number or `latest`";

    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("latest") {
            Some(Self::Latest)
        } else {
            Version::parse(text).map(Self::Pinned)
        }
    }

    fn schema() -> ObjectBuilder {
        string().pattern(Some("^([0-9]{1,18}|latest)$"))
    }
}

pub struct Wait(pub Duration);

impl Parameter for Wait {
    const EXPECTED: &str = "a whole number of seconds from 0 to 300";

    fn parse(text: &str) -> Option<Self> {
        let seconds = Version::parse(text).filter(|&seconds| seconds <= 300)?;
        Some(Self(Duration::from_secs(seconds.unsigned_abs())))
    }

    fn schema() -> ObjectBuilder {
        integer(0).maximum(Some(300))
    }
}

pub struct Limit(pub i64);

impl Parameter for Limit {
    const EXPECTED: &str = "a whole number from 1 to 1000";

    fn parse(text: &str) -> Option<Self> {
        Version::parse(text).filter(|limit| (1..=1000).contains(limit)).map(Self)
    }

    fn schema() -> ObjectBuilder {
        integer(1).maximum(Some(1000))
    }
}

/// `None` if it was sent empty.
pub struct Reason(pub Option<String>);

impl Parameter for Reason {
    const EXPECTED: &str = "UTF-8 text of at most 1024 bytes, without control characters";

    fn parse(text: &str) -> Option<Self> {
        let is_stray = |c: char| {
            c.is_control() && !c.is_ascii_whitespace() || c == char::REPLACEMENT_CHARACTER
        };
        (text.len() <= 1024 && !text.contains(is_stray))
            .then(|| Self((!text.is_empty()).then(|| text.to_owned())))
    }

    fn schema() -> ObjectBuilder {
        string().max_length(Some(1024))
    }
}

pub struct Allow {
    pub mass_removal: bool,
}

impl Parameter for Allow {
    const EXPECTED: &str = "`mass_removal` or empty";

    fn parse(text: &str) -> Option<Self> {
        let mass_removal = text.eq_ignore_ascii_case("mass_removal");
        (mass_removal || text.is_empty()).then_some(Self { mass_removal })
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(["mass_removal", ""]))
    }
}

impl Parameter for Format {
    const EXPECTED: &str = "json, lines, csv or env";

    fn parse(text: &str) -> Option<Self> {
        Self::value_variants()
            .iter()
            .copied()
            .find(|format| text.eq_ignore_ascii_case(format.as_str()))
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(Self::NAMES))
    }
}

pub struct DiffFormat(pub Format);

impl Parameter for DiffFormat {
    const EXPECTED: &str = "json or lines";

    fn parse(text: &str) -> Option<Self> {
        Format::parse(text)
            .filter(|format| matches!(format, Format::Json | Format::Lines))
            .map(Self)
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(["json", "lines"]))
    }
}

/// Whatever was typed into a search box.
pub struct Search(pub String);

impl Search {
    pub fn as_id(&self) -> Option<Id> {
        self.0.parse().ok()
    }
}

impl Parameter for Search {
    const EXPECTED: &str = "text";

    fn parse(text: &str) -> Option<Self> {
        Some(Self(text.to_owned()))
    }

    fn schema() -> ObjectBuilder {
        string()
    }
}
