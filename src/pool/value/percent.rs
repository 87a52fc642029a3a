//! A percentage is read and written with its sign, as in `20%`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use crate::pool::error::{Flaw, Invalid, quoted};

/// A percentage goes from 0 to 100%, and is held exactly, in hundredths of a percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Percent(u16);

impl Percent {
    pub const WHOLE: i128 = 10_000;

    pub const fn new(percent: u16) -> Self {
        Self(percent * 100)
    }

    /// Returns the percentage in hundredths of a percent, of which [`Self::WHOLE`] make 100%.
    pub fn parts(self) -> i128 {
        self.0.into()
    }

    /// Returns this percentage of `amount`, rounded towards zero.
    pub fn of(self, amount: i64) -> i64 {
        (i128::from(amount) * self.parts() / Self::WHOLE) as i64
    }
}

impl FromStr for Percent {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        parse_hundredths(text).map(Self).ok_or_else(|| {
            Flaw::InvalidValue.because(format_args!(
                r#"expected from "0%" to "100%", with the sign and at most two decimals, found {}"#,
                quoted(text)
            ))
        })
    }
}

fn parse_hundredths(text: &str) -> Option<u16> {
    // A bare `1` could mean 1% or 100%, so only 0 may go without the sign.
    let number = if text == "0" { text } else { text.strip_suffix('%')? };
    let hundredths = number.trim().parse::<f64>().ok()? * 100.0;
    let is_in_range = (0.0..=Percent::WHOLE as f64).contains(&hundredths);
    let is_whole = (hundredths - hundredths.round()).abs() < 1e-6;
    (is_in_range && is_whole).then_some(hundredths.round() as u16)
}

impl TryFrom<String> for Percent {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl fmt::Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.0) / 100.0)
    }
}

impl Serialize for Percent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
