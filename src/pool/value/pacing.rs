//! The setting `rollout` says how many lists may change at a time, and how often.

use std::num::NonZeroU32;
use std::str::FromStr;

use serde::Serialize;

use super::percent::Percent;
use super::period::Period;
use crate::pool::error::{Flaw, Invalid, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Pacing {
    pub batch: Batch,
    #[serde(skip_serializing_if = "is_default_interval")]
    pub interval: Period,
}

impl Pacing {
    pub const DEFAULT_INTERVAL: Period = Period::seconds(30);
}

fn is_default_interval(interval: &Period) -> bool {
    *interval == Pacing::DEFAULT_INTERVAL
}

/// A batch is how many lists one step may change: a fixed number, or a part of the roster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Batch {
    Lists(NonZeroU32),
    OfRoster(Percent),
}

impl Batch {
    /// Returns the number of lists in a batch, which is at least 1, for a roster of this size.
    pub fn size(self, roster: usize) -> usize {
        match self {
            Self::Lists(count) => count.get() as usize,
            Self::OfRoster(part) => part.of(roster as i64).max(1) as usize,
        }
    }
}

impl FromStr for Batch {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if let Ok(count) = text.strip_suffix(".0").unwrap_or(text).parse() {
            return Ok(Self::Lists(count));
        }
        match text.parse() {
            Ok(part) if part != Percent::new(0) => Ok(Self::OfRoster(part)),
            _ => Err(Flaw::InvalidValue.because(format_args!(
                r#"expected a number of lists from 1 up, or a part of the roster such as "5%", found {}"#,
                quoted(text)
            ))),
        }
    }
}
