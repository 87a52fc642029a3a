//! The setting `rollout`: how many lists may change at a time, and how often.

use std::num::NonZeroU32;
use std::str::FromStr;

use serde::Serialize;

use super::{Flaw, Invalid, Percent, Period, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Pacing {
    pub batch: Batch,
    #[serde(skip_serializing_if = "is_usual")]
    pub interval: Period,
}

impl Pacing {
    pub const USUAL_INTERVAL: Period = Period::seconds(30);
}

fn is_usual(interval: &Period) -> bool {
    *interval == Pacing::USUAL_INTERVAL
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Batch {
    Lists(NonZeroU32),
    OfRoster(Percent),
}

impl Batch {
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
        let lists = text.strip_suffix(".0").unwrap_or(text).parse().ok().map(Self::Lists);
        let part = || text.parse().ok().filter(|&part| part != Percent::new(0)).map(Self::OfRoster);
        lists.or_else(part).ok_or_else(|| {
            Flaw::InvalidValue.because(format_args!(
                r#"expected a number of lists from 1 up, or a part of the roster such as "5%", found {}"#,
                quoted(text)
            ))
        })
    }
}
