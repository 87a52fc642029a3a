//! The five settings of a pool.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Flaw, Invalid, quoted};

/// An enum that is written as one of a fixed set of words. The first is the default.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($variant),+ }

        impl Default for $name {
            fn default() -> Self {
                [$(Self::$variant),+][0]
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                $(if text.eq_ignore_ascii_case($word) { return Ok(Self::$variant); })+
                let choices = [$($word),+].join(", ");
                Err(Flaw::InvalidValue.because(format_args!("{} is not one of: {choices}", quoted(text))))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word),+ })
            }
        }
    };
}

words!(
    /// How lists are made.
    Strategy { Balanced = "balanced", Hash = "hash", Rotation = "rotation" }
);
words!(
    /// When valid lists may be changed for the sake of balance.
    Rebalance { OnConsumerChange = "on-consumer-change", Always = "always", Never = "never" }
);
words!(
    /// Whether a list is spread over zones.
    Spread { Zone = "zone", None = "none" }
);
words!(
    /// What a producer outside the roster gets.
    Unlisted { Reject = "reject", Hash = "hash" }
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Settings {
    /// Consumers per producer.
    pub fanout: usize,
    pub strategy: Strategy,
    pub rebalance: Rebalance,
    pub spread: Spread,
    pub unlisted: Unlisted,
}

impl Settings {
    /// Whether a producer outside the roster gets a hashed list.
    pub fn answers_any_id(self) -> bool {
        self.strategy == Strategy::Hash || self.unlisted == Unlisted::Hash
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            fanout: 3,
            strategy: Strategy::default(),
            rebalance: Rebalance::default(),
            spread: Spread::default(),
            unlisted: Unlisted::default(),
        }
    }
}
