//! Query values that are free text, or a list of names: times, ids, labels, actions and reasons.

use std::collections::BTreeSet;
use std::str::FromStr;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use strum::VariantArray;
use utoipa::openapi::{KnownFormat, ObjectBuilder, SchemaFormat};

use super::value::{QueryValue, one_of, query_fields, string};
use crate::pool::{Id, Kept, Label, limits, read_names};
use crate::store::Action;

query_fields!(Time, EndTime, MemberId, MemberIds, MemberLabel, KeptParts, Actions, Reason);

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

/// The end of a range of times. Without a fraction it includes its whole second, so that a range
/// which ends at a time as it is shown has what was shown there.
pub struct EndTime(pub Timestamp);

impl QueryValue for EndTime {
    const EXPECTED: &str = Time::EXPECTED;

    fn parse(text: &str) -> Option<Self> {
        let Time(time) = Time::parse(text)?;
        let rest = if text.contains(['.', ',']) { 0 } else { 999 };
        Some(Self(time.checked_add(SignedDuration::from_millis(rest)).unwrap_or(time)))
    }

    fn schema() -> ObjectBuilder {
        Time::schema()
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
    const EXPECTED: &str = "ids, or ranges of at most 10,000 in all, separated by commas";

    fn parse(text: &str) -> Option<Self> {
        // A gap between commas is what an unset variable leaves, and `#` would start a comment.
        if text.contains('#') || text.split(',').any(|piece| piece.trim().is_empty()) {
            return None;
        }
        Some(Self(read_names(text, limits::DRAINED_BY_RANGE).ok()?.into_iter().collect()))
    }

    fn schema() -> ObjectBuilder {
        string().min_length(Some(1))
    }
}

pub struct MemberLabel(pub Label);

impl QueryValue for MemberLabel {
    const EXPECTED: &str = "a label's name and value, as in rack=r3";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }

    fn schema() -> ObjectBuilder {
        string().pattern(Some("^[A-Za-z_][A-Za-z0-9_]*=.+$"))
    }
}

#[derive(Clone, Copy, Default)]
pub struct KeptParts(pub Kept);

impl QueryValue for KeptParts {
    const EXPECTED: &str = "`consumers`, `producers`, both with a comma between, or empty";

    fn parse(text: &str) -> Option<Self> {
        let mut kept = Kept::default();
        for part in text.to_ascii_lowercase().split_terminator(',') {
            match part.trim() {
                "consumers" => kept.consumers = true,
                "producers" => kept.producers = true,
                _ => return None,
            }
        }
        Some(Self(kept))
    }

    fn schema() -> ObjectBuilder {
        one_of(&["consumers", "producers", "consumers,producers", ""])
    }
}

pub struct Actions(pub Vec<Action>);

impl QueryValue for Actions {
    const EXPECTED: &str = "one or more of put, patch, enroll, unenroll, rollback, retire, drain, \
        undrain, rebalance, step, pause, resume, finish, expire, restore, down, up, weigh and \
        unweigh, separated by commas";

    fn parse(text: &str) -> Option<Self> {
        comma_separated(text).map(Self)
    }

    fn schema() -> ObjectBuilder {
        let one = Action::VARIANTS.iter().join("|");
        string().pattern(Some(format!("^({one})(,({one}))*$")))
    }
}

/// The reason for a write, or `None` if it was sent empty.
pub struct Reason(pub Option<String>);

impl QueryValue for Reason {
    const EXPECTED: &str = "UTF-8 text of at most 1024 bytes, without control characters";

    fn parse(text: &str) -> Option<Self> {
        // Decoding puts the replacement character where the bytes were not UTF-8.
        let is_forbidden = |c: char| {
            (c.is_control() && !c.is_ascii_whitespace()) || c == char::REPLACEMENT_CHARACTER
        };
        if text.len() > limits::REASON_BYTES || text.contains(is_forbidden) {
            return None;
        }
        Some(Self((!text.is_empty()).then(|| text.to_owned())))
    }

    fn schema() -> ObjectBuilder {
        string().max_length(Some(limits::REASON_BYTES))
    }
}
