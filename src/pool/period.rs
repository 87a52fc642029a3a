//! A length of time, as people write it: `30s`, `15m`, `1h 30m`.

use std::fmt;
use std::str::FromStr;

use jiff::{Span, SpanRelativeTo, Unit};
use serde::{Serialize, Serializer};

use super::{Flaw, Invalid, quoted};

/// Up to a year, in milliseconds.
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

    /// A bare number is in seconds.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let spelt_out = || {
            let span: Span = text.parse().ok()?;
            span.total((Unit::Second, SpanRelativeTo::days_are_24_hours())).ok()
        };
        let millis = text.parse().ok().or_else(spelt_out).map(|seconds| (seconds * 1000.0).round());
        let millis = millis.filter(|millis| (0.0..=Self::LONGEST.0 as f64).contains(millis));
        millis.map(|millis| Self(millis as i64)).ok_or_else(|| {
            let found = quoted(text);
            Flaw::InvalidValue
                .because(format_args!("expected up to a year, as in 30s or 15m, found {found}"))
        })
    }
}

/// In the largest unit that it is a whole number of.
impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut units = [(3_600_000, "h"), (60_000, "m"), (1000, "s")].into_iter();
        let whole = units.find(|&(size, _)| self.0 % size == 0 && self.0.max(1000) >= size);
        let (size, unit) = whole.unwrap_or((1, "ms"));
        write!(f, "{}{unit}", self.0 / size)
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
