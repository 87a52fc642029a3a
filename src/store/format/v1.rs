//! Format 1. It is released: never change these types, only their conversions.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan;
use crate::pool::{self, Id, Weight, Zone};
use crate::store::delta::{self, Delta};

#[derive(Serialize, Deserialize)]
pub struct Content {
    settings: Settings,
    consumers: BTreeMap<Id, Option<Consumer>>,
    names: Vec<Id>,
    listed: Producers,
    enrolled: Producers,
    removed: Vec<Id>,
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    fanout: usize,
    strategy: Strategy,
    rebalance: Rebalance,
    spread: Spread,
    unlisted: Unlisted,
}

/// The words that a setting could be, converted to and from those that it can be today.
macro_rules! words {
    ($($name:ident { $($variant:ident),+ })+) => {$(
        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "kebab-case")]
        enum $name { $($variant),+ }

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

#[derive(Serialize, Deserialize)]
struct Consumer {
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<Id>,
    #[serde(default, skip_serializing_if = "Weight::is_default")]
    weight: Weight,
    #[serde(skip_serializing_if = "Option::is_none")]
    zone: Option<Zone>,
}

#[derive(Serialize, Deserialize)]
pub struct Producers {
    ids: Vec<Id>,
    lists: Vec<u32>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Changes<'a> {
    consumers_added: Cow<'a, [Id]>,
    consumers_removed: Cow<'a, [Id]>,
    consumers_changed: Cow<'a, [Id]>,
    producers_added: Cow<'a, [Id]>,
    producers_removed: Cow<'a, [Id]>,
    producers_changed: Cow<'a, [Id]>,
    moves: usize,
}

impl Content {
    /// Whether nothing of a delta would be lost in this format.
    pub fn can_hold(delta: &Delta) -> bool {
        let can_hold = |pool::Consumer { address, weight: _, zone: _, is_drained }: &_| {
            !is_drained && address.iter().all(|address| address.as_str().parse::<Id>().is_ok())
        };
        delta.consumers.values().flatten().all(can_hold)
            && delta.notes == Default::default()
            && delta.settings == Settings::from(delta.settings).into()
    }
}

// Today's members are taken apart field by field, so that a new field stops the build here.
impl From<Delta> for Content {
    fn from(
        Delta { settings, consumers, names, listed, enrolled, removed, notes: _ }: Delta,
    ) -> Self {
        let consumer = |pool::Consumer { address, weight, zone, is_drained: _ }| {
            let address = address.and_then(|address| address.as_str().parse().ok());
            Consumer { address, weight, zone }
        };
        Self {
            settings: settings.into(),
            consumers: consumers.into_iter().map(|(id, new)| (id, new.map(consumer))).collect(),
            names,
            listed: listed.into(),
            enrolled: enrolled.into(),
            removed,
        }
    }
}

impl From<Content> for Delta {
    fn from(Content { settings, consumers, names, listed, enrolled, removed }: Content) -> Self {
        let consumer = |Consumer { address, weight, zone }| pool::Consumer {
            address: address.map(Into::into),
            weight,
            zone,
            is_drained: false,
        };
        Self {
            settings: settings.into(),
            consumers: consumers.into_iter().map(|(id, new)| (id, new.map(consumer))).collect(),
            names,
            listed: listed.into(),
            enrolled: enrolled.into(),
            removed,
            notes: Default::default(),
        }
    }
}

impl From<pool::Settings> for Settings {
    fn from(
        pool::Settings { fanout, strategy, rebalance, spread, unlisted, .. }: pool::Settings,
    ) -> Self {
        Self {
            fanout,
            strategy: strategy.into(),
            rebalance: rebalance.into(),
            spread: spread.into(),
            unlisted: unlisted.into(),
        }
    }
}

impl From<Settings> for pool::Settings {
    fn from(Settings { fanout, strategy, rebalance, spread, unlisted }: Settings) -> Self {
        Self {
            fanout,
            strategy: strategy.into(),
            rebalance: rebalance.into(),
            spread: spread.into(),
            unlisted: unlisted.into(),
            ..Self::default()
        }
    }
}

impl From<delta::Producers> for Producers {
    fn from(delta::Producers { ids, lists }: delta::Producers) -> Self {
        Self { ids, lists }
    }
}

impl From<Producers> for delta::Producers {
    fn from(Producers { ids, lists }: Producers) -> Self {
        Self { ids, lists }
    }
}

impl<'a> From<&'a plan::Changes> for Changes<'a> {
    fn from(changes: &'a plan::Changes) -> Self {
        Self {
            consumers_added: Cow::from(&changes.consumers_added),
            consumers_removed: Cow::from(&changes.consumers_removed),
            consumers_changed: Cow::from(&changes.consumers_changed),
            producers_added: Cow::from(&changes.producers_added),
            producers_removed: Cow::from(&changes.producers_removed),
            producers_changed: Cow::from(&changes.producers_changed),
            moves: changes.moves,
        }
    }
}

impl From<Changes<'_>> for plan::Changes {
    fn from(changes: Changes) -> Self {
        Self {
            consumers_added: changes.consumers_added.into_owned(),
            consumers_removed: changes.consumers_removed.into_owned(),
            consumers_changed: changes.consumers_changed.into_owned(),
            producers_added: changes.producers_added.into_owned(),
            producers_removed: changes.producers_removed.into_owned(),
            producers_changed: changes.producers_changed.into_owned(),
            moves: changes.moves,
        }
    }
}
