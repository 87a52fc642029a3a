//! A member's weight has at most three decimals, so that it can be held exactly.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize, Serializer};

use crate::pool::error::{Flaw, Invalid, quoted};
use crate::pool::limits;

/// A weight is held in thousandths. A weight of 0 takes a consumer out of every list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "f64")]
pub struct Weight(u32);

impl Weight {
    pub const ONE: Self = Self(1000);

    pub const fn thousandths(self) -> u64 {
        self.0 as u64
    }

    pub fn is_default(&self) -> bool {
        *self == Self::ONE
    }

    /// Returns the weight above 0 that is nearest to a number.
    pub fn nearest_to(number: f64) -> Self {
        Self(((number * 1000.0).round() as u32).clamp(1, limits::WEIGHT * 1000))
    }

    pub fn as_f64(self) -> f64 {
        f64::from(self.0) / 1000.0
    }
}

impl Default for Weight {
    fn default() -> Self {
        Self::ONE
    }
}

impl TryFrom<f64> for Weight {
    type Error = Invalid;

    fn try_from(number: f64) -> Result<Self, Invalid> {
        if !(0.0..=f64::from(limits::WEIGHT)).contains(&number) {
            return Err(Flaw::LimitExceeded
                .because(format_args!("a weight goes from 0 to {}", limits::WEIGHT)));
        }
        let weight = Self((number * 1000.0).round() as u32);
        if weight.as_f64() != number {
            // The message must not suggest 0, which would take the consumer out of every list.
            let suggestion = weight.max(Self(1));
            return Err(Flaw::InvalidValue.because(format_args!(
                "a weight has at most three decimals; round it to {suggestion}"
            )));
        }
        Ok(weight)
    }
}

impl FromStr for Weight {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let number: f64 = text.parse().map_err(|_| {
            Flaw::InvalidValue.because(format_args!(
                "{} is no weight; write a number such as 2 or 0.5",
                quoted(text)
            ))
        })?;
        number.try_into()
    }
}

impl fmt::Display for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_f64().fmt(f)
    }
}

impl Serialize for Weight {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_multiple_of(1000) {
            serializer.serialize_u32(self.0 / 1000)
        } else {
            serializer.serialize_f64(self.as_f64())
        }
    }
}
