//! A part of something, as people write it: `20%`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use super::{Flaw, Invalid, quoted};

/// From 0 to 100%, in hundredths of a percent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Percent(u16);

impl Percent {
    pub const WHOLE: i128 = 10_000;

    pub const fn new(percent: u16) -> Self {
        Self(percent * 100)
    }

    /// Of [`Self::WHOLE`].
    pub fn parts(self) -> i128 {
        self.0.into()
    }

    pub fn of(self, amount: i64) -> i64 {
        (i128::from(amount) * self.parts() / Self::WHOLE) as i64
    }
}

impl FromStr for Percent {
    type Err = Invalid;

    /// A bare `1` could mean 1% or all, so only 0 may go without the sign.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let number = text.strip_suffix('%').or((text == "0").then_some(text));
        let hundredths = number
            .and_then(|number| number.trim().parse::<f64>().ok())
            .map(|number| number * 100.0);
        match hundredths {
            Some(hundredths @ 0.0..=10_000.0) if (hundredths - hundredths.round()).abs() < 1e-6 => {
                Ok(Self(hundredths.round() as u16))
            }
            _ => Err(Flaw::InvalidValue.because(format_args!(
                r#"expected from "0%" to "100%", with the sign and at most two decimals, found {}"#,
                quoted(text)
            ))),
        }
    }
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
