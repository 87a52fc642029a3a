//! The stored words for a setting. A word is never renamed or taken away.

use serde::{Deserialize, Serialize};

use crate::pool;

/// Defines each stored enum, with its conversions to and from today's.
macro_rules! words {
    ($($name:ident { $($variant:ident),+ })+) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        pub enum $name { $($variant),+ }

        impl From<pool::$name> for $name {
            fn from(word: pool::$name) -> Self {
                match word { $(pool::$name::$variant => Self::$variant),+ }
            }
        }

        impl From<$name> for pool::$name {
            fn from(word: $name) -> Self {
                match word { $($name::$variant => Self::$variant),+ }
            }
        }
    )+};
}

words! {
    Strategy { Balanced, Hash, Rotation }
    Rebalance { OnConsumerChange, Always, Never }
    Spread { Zone, None }
    Unlisted { Reject, Hash }
}
