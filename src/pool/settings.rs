//! A pool's settings say how its lists are made, and when they may change.
//!
//! The doc comments of these types and their fields are also their descriptions in the OpenAPI
//! document.

use serde::Serialize;
use strum::{Display, EnumString, VariantNames};

use super::error::{Flaw, Invalid, quoted};
use super::value::{Health, Pacing, Percent, Period};

/// Defines an enum that is written as one of a fixed set of words, in any letter case.
macro_rules! keyword_enum {
    ($(#[$doc:meta])* $name:ident $variants:tt) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Display, EnumString, VariantNames)]
        #[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
        #[serde(rename_all = "kebab-case")]
        #[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
        #[strum(parse_err_ty = Invalid, parse_err_fn = not_one_of::<Self>)]
        pub enum $name $variants
    };
}

fn not_one_of<Enum: VariantNames>(text: &str) -> Invalid {
    let choices = Enum::VARIANTS.join(", ");
    Flaw::InvalidValue.because(format_args!("{} is not one of: {choices}", quoted(text)))
}

keyword_enum!(
    /// How lists are made.
    Strategy { #[default] Balanced, Hash, Rotation }
);
keyword_enum!(
    /// When valid lists may be changed for the sake of balance.
    Rebalance { #[default] OnConsumerChange, Always, Never }
);
keyword_enum!(
    /// Whether a list is spread over zones.
    Spread { #[default] Zone, None }
);
keyword_enum!(
    /// Whether a host that is both producer and consumer may be in its own list.
    SelfInList { #[default] Allow, Avoid }
);
keyword_enum!(
    /// What a producer outside the roster gets.
    Unlisted { #[default] Reject, Hash }
);

impl SelfInList {
    fn is_allowed(&self) -> bool {
        *self == Self::Allow
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Settings {
    /// Consumers per producer.
    pub fanout: usize,
    pub strategy: Strategy,
    pub rebalance: Rebalance,
    pub spread: Spread,
    pub unlisted: Unlisted,
    /// Left out, it is `allow`.
    #[serde(rename = "self", default, skip_serializing_if = "SelfInList::is_allowed")]
    pub self_in_list: SelfInList,
    /// How far above its weight's part a consumer's primaries may go for the sake of locality.
    /// Left out, it is 20%.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>, example = "20%"))]
    pub overload: Option<Percent>,
    /// How far a load or a count of primaries may drift from its share before the pool rebalances.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>, example = "25%"))]
    pub tolerance: Option<Percent>,
    /// Changes go out `batch` lists at a time, at least `interval` apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<Object>, example = json!({"batch": 10})))]
    pub rollout: Option<Pacing>,
    /// An enrolment ends once its producer has been silent for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>, example = "15m"))]
    pub lease: Option<Period>,
    /// A consumer that reporters see down is taken out, and comes back by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<Object>, example = json!({
        "after": "10s", "back": "1m", "reporters": 1, "max_down": "35%"
    })))]
    pub health: Option<Health>,
}

impl Settings {
    pub const DEFAULT_OVERLOAD: Percent = Percent::new(20);
    pub const SHORTEST_LEASE: Period = Period::seconds(5);

    /// Returns whether check-ins and the clock decide anything, as they do in a rollout or a lease.
    pub fn is_live(self) -> bool {
        self.rollout.is_some() || self.lease.is_some()
    }

    /// Returns whether the pool has a setting under which servers make writes of their own.
    pub fn changes_by_itself(self) -> bool {
        self.is_live() || self.health.is_some()
    }

    pub fn avoids_self(self) -> bool {
        self.self_in_list == SelfInList::Avoid
    }

    /// Returns how many consumers must be active for every list to be filled.
    pub fn fewest_consumers(self) -> usize {
        self.fanout + usize::from(self.avoids_self())
    }

    /// Says why a pool needs its [fewest consumers](Self::fewest_consumers), as in `fanout is 3`.
    pub fn need_for_consumers(self) -> String {
        let one_more = if self.avoids_self() { " and `self: avoid` needs one more" } else { "" };
        format!("fanout is {}{one_more}", self.fanout)
    }

    /// Returns whether a producer outside the roster gets a hashed list.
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
            self_in_list: SelfInList::default(),
            overload: None,
            tolerance: None,
            rollout: None,
            lease: None,
            health: None,
        }
    }
}
