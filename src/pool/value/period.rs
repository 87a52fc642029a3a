//! A length of time is read as people write it: `30s`, `15m` or `1h 30m`.

use std::fmt;
use std::str::FromStr;

use jiff::{Span, SpanRelativeTo, Unit};
use serde::{Serialize, Serializer};

use crate::pool::error::{Flaw, Invalid, quoted};

/// A period lasts up to a year, and is held in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(i64);

impl Period {
    const LONGEST: Self = Self::seconds(365 * 86_400);

    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * 1000)
    }

    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::LONGEST.0))
    }

    pub fn millis(self) -> i64 {
        self.0
    }
}

impl FromStr for Period {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let allowed = 0.0..=Self::LONGEST.0 as f64;
        match parse_seconds(text).map(|seconds| (seconds * 1000.0).round()) {
            Some(millis) if allowed.contains(&millis) => Ok(Self(millis as i64)),
            _ => Err(Flaw::InvalidValue.because(format_args!(
                "expected up to a year, as in 30s or 15m, found {}",
                quoted(text)
            ))),
        }
    }
}

/// Reads a time with units, or a bare number, which counts seconds.
fn parse_seconds(text: &str) -> Option<f64> {
    if let Ok(seconds) = text.parse() {
        return Some(seconds);
    }
    let span: Span = text.parse().ok()?;
    span.total((Unit::Second, SpanRelativeTo::days_are_24_hours())).ok()
}

/// A period is written in the largest unit that divides it, up to hours. Zero is written `0s`.
impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == 0 {
            return f.write_str("0s");
        }
        let units = [(3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let largest = units.into_iter().find(|(millis, _)| self.0 % millis == 0);
        let (millis, unit) = largest.unwrap_or((1, "ms"));
        write!(f, "{}{unit}", self.0 / millis)
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
