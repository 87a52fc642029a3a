//! The kinds of value that query parameters hold, each with its parser and its schema.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use serde::de::{Deserialize, Deserializer, Error};
use smol_str::SmolStr;
use strum::VariantArray;
use utoipa::openapi::{KnownFormat, ObjectBuilder, RefOr, Schema, SchemaFormat, Type};
use utoipa::{PartialSchema, ToSchema};

use crate::http::{ConsumerFormat, Format};
use crate::pool::{Id, limits, quoted};
use crate::service::{At, ProducerState};
use crate::store::{Action, Version};

pub trait QueryValue: Sized {
    /// Completes "must be".
    const EXPECTED: &str;

    fn parse(text: &str) -> Option<Self>;

    fn schema() -> ObjectBuilder;
}

/// Lets a [`QueryValue`] be a field of a query's struct.
macro_rules! fields {
    ($($value:ty),+) => {$(
        impl<'de> Deserialize<'de> for $value {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = SmolStr::deserialize(deserializer)?;
                Self::parse(text.trim()).ok_or_else(|| {
                    Error::custom(format_args!("must be {}, not {}", Self::EXPECTED, quoted(&text)))
                })
            }
        }

        impl PartialSchema for $value {
            fn schema() -> RefOr<Schema> {
                <Self as QueryValue>::schema().into()
            }
        }

        impl ToSchema for $value {}
    )+};
}

fields!(
    Flag,
    Number,
    At,
    Wait,
    Limit,
    ListsShown,
    Reason,
    Allow,
    RolloutOverride,
    Format,
    DiffFormat,
    ConsumerFormat,
    StateFilter,
    Time,
    MemberId,
    MemberIds,
    Actions
);

fn string() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

fn integer(minimum: i64) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(minimum))
}

#[derive(Clone, Copy)]
pub struct Flag(pub bool);

impl QueryValue for Flag {
    const EXPECTED: &str = "true or false";

    fn parse(text: &str) -> Option<Self> {
        text.to_ascii_lowercase().parse().ok().map(Self)
    }

    fn schema() -> ObjectBuilder {
        ObjectBuilder::new().schema_type(Type::Boolean)
    }
}

#[derive(Clone, Copy)]
pub struct Number(pub Version);

impl Number {
    pub fn get(self) -> Version {
        self.0
    }
}

impl QueryValue for Number {
    const EXPECTED: &str = "a whole number from 0 up";

    /// Templates often turn 3 into `3.0`.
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

#[derive(Clone, Copy)]
pub struct Time(pub Timestamp);

impl QueryValue for Time {
    const EXPECTED: &str = "a time with its offset, as in 2026-01-31T14:00:00Z";

    /// An offset's `+` arrives as a space unless it was percent-encoded.
    fn parse(text: &str) -> Option<Self> {
        let with_plus = || text.rsplit_once(' ').and_then(|(a, b)| format!("{a}+{b}").parse().ok());
        text.parse().ok().or_else(with_plus).map(Self)
    }

    fn schema() -> ObjectBuilder {
        string().format(Some(SchemaFormat::KnownFormat(KnownFormat::DateTime)))
    }
}

pub struct MemberId(pub Id);

impl QueryValue for MemberId {
    const EXPECTED: &str = "an id";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }

    fn schema() -> ObjectBuilder {
        string().min_length(Some(1))
    }
}

fn comma_separated<T: FromStr, All: FromIterator<T>>(text: &str) -> Option<All> {
    text.split(',').map(|item| item.trim().parse().ok()).collect()
}

pub struct MemberIds(pub BTreeSet<Id>);

impl QueryValue for MemberIds {
    const EXPECTED: &str = "ids, separated by commas";

    fn parse(text: &str) -> Option<Self> {
        comma_separated(text).map(Self)
    }

    fn schema() -> ObjectBuilder {
        string().min_length(Some(1))
    }
}

pub struct Actions(pub Vec<Action>);

impl QueryValue for Actions {
    const EXPECTED: &str = "one or more of put, patch, enroll, unenroll, rollback, retire, drain, \
        undrain, rebalance, step, pause, resume, finish and expire, separated by commas";

    fn parse(text: &str) -> Option<Self> {
        comma_separated(text).map(Self)
    }

    fn schema() -> ObjectBuilder {
        let one = Action::VARIANTS.iter().join("|");
        string().pattern(Some(format!("^({one})(,({one}))*$")))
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

/// Which lists an answer shows.
#[derive(Clone, Copy, Default)]
pub enum ListsShown {
    #[default]
    All,
    /// At most so many of those that are new, and of those that change.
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

/// `None` if it was sent empty.
pub struct Reason(pub Option<String>);

impl QueryValue for Reason {
    const EXPECTED: &str = "UTF-8 text of at most 1024 bytes, without control characters";

    fn parse(text: &str) -> Option<Self> {
        let is_stray = |c: char| {
            c.is_control() && !c.is_ascii_whitespace() || c == char::REPLACEMENT_CHARACTER
        };
        (text.len() <= limits::REASON_BYTES && !text.contains(is_stray))
            .then(|| Self((!text.is_empty()).then(|| text.to_owned())))
    }

    fn schema() -> ObjectBuilder {
        string().max_length(Some(limits::REASON_BYTES))
    }
}

pub struct Allow {
    pub mass_removal: bool,
}

impl QueryValue for Allow {
    const EXPECTED: &str = "`mass_removal` or empty";

    fn parse(text: &str) -> Option<Self> {
        let mass_removal = text.eq_ignore_ascii_case("mass_removal");
        (mass_removal || text.is_empty()).then_some(Self { mass_removal })
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(["mass_removal", ""]))
    }
}

pub struct RolloutOverride {
    pub at_once: bool,
}

impl QueryValue for RolloutOverride {
    const EXPECTED: &str = "`now` or empty";

    fn parse(text: &str) -> Option<Self> {
        let at_once = text.eq_ignore_ascii_case("now");
        (at_once || text.is_empty()).then_some(Self { at_once })
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(["now", ""]))
    }
}

pub struct StateFilter(pub ProducerState);

impl QueryValue for StateFilter {
    const EXPECTED: &str = "current, behind, failed or unknown";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(ProducerState::VARIANTS.iter().map(ToString::to_string)))
    }
}

impl QueryValue for Format {
    const EXPECTED: &str = "json, lines, csv or env";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(Self::VARIANTS.iter().map(Self::to_string)))
    }
}

impl QueryValue for ConsumerFormat {
    const EXPECTED: &str = "json, lines or prometheus";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(Self::VARIANTS.iter().map(Self::to_string)))
    }
}

#[derive(Clone, Copy, Default, PartialEq, strum::Display, strum::EnumString, VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum DiffFormat {
    #[default]
    Json,
    Lines,
    Summary,
}

impl QueryValue for DiffFormat {
    const EXPECTED: &str = "json, lines or summary";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(Self::VARIANTS.iter().map(Self::to_string)))
    }
}
