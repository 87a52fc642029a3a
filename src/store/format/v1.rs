//! Format 1, which is only read. It is released: never change these types, only their conversions.

use serde::Deserialize;

use super::words::{Rebalance, Spread, Strategy, Unlisted};
use crate::pool::{self, Id, Weight, Zone};
use crate::store::content::{self, Delta, Edits, StateDelta, map_edits};

#[derive(Deserialize)]
pub struct Content {
    settings: Settings,
    consumers: Edits<Consumer>,
    names: Vec<Id>,
    listed: Producers,
    enrolled: Producers,
    removed: Vec<Id>,
}

#[derive(Deserialize)]
struct Settings {
    fanout: usize,
    strategy: Strategy,
    rebalance: Rebalance,
    spread: Spread,
    unlisted: Unlisted,
}

#[derive(Deserialize)]
struct Consumer {
    address: Option<Id>,
    #[serde(default)]
    weight: Weight,
    zone: Option<Zone>,
}

#[derive(Deserialize)]
struct Producers {
    ids: Vec<Id>,
    lists: Vec<u32>,
}

impl From<Content> for Delta {
    fn from(Content { settings, consumers, names, listed, enrolled, removed }: Content) -> Self {
        Self {
            settings: pool::Settings {
                fanout: settings.fanout,
                strategy: settings.strategy.into(),
                rebalance: settings.rebalance.into(),
                spread: settings.spread.into(),
                unlisted: settings.unlisted.into(),
                ..pool::Settings::default()
            },
            consumers: map_edits(consumers, |Consumer { address, weight, zone }| pool::Consumer {
                address: address.map(Into::into),
                weight,
                zone,
                ..pool::Consumer::default()
            }),
            names,
            listed: content::Producers { ids: listed.ids, lists: listed.lists },
            enrolled: content::Producers { ids: enrolled.ids, lists: enrolled.lists },
            removed,
            descriptions: Edits::new(),
            traffic: Edits::new(),
            state: StateDelta::default(),
        }
    }
}
