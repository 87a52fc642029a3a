//! How a row's `content` and `changes` are spelled.
//!
//! Every row is written in the newest format, and read in the format that it names. Each format has
//! types of its own, frozen at its release, so that a new field elsewhere cannot change what an old
//! row means.

mod changes;
mod v1;
mod v2;
mod v3;
mod words;

pub use changes::{NamedConsumers, Removals, StoredChanges};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::content::Delta;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i64)]
pub enum Format {
    V1 = 1,
    V2 = 2,
    V3 = 3,
}

impl Format {
    pub const NEWEST: Self = Self::V3;

    pub fn number(self) -> i64 {
        self as i64
    }

    /// The content of a retirement or a restore is `None`.
    pub fn decode_content(self, json: &str) -> serde_json::Result<Option<Delta>> {
        match self {
            Self::V1 => Ok(serde_json::from_str::<Option<v1::Content>>(json)?.map(Delta::from)),
            Self::V2 => Ok(serde_json::from_str::<Option<v2::Content>>(json)?.map(Delta::from)),
            Self::V3 => {
                serde_json::from_str::<Option<v3::Content>>(json)?.map(Delta::try_from).transpose()
            }
        }
    }

    pub fn decode_changes<T: DeserializeOwned>(self, json: &str) -> serde_json::Result<T> {
        match self {
            Self::V1 | Self::V2 | Self::V3 => serde_json::from_str(json),
        }
    }
}

pub fn encode_content(content: Option<Delta>) -> String {
    to_json(&content.map(v3::Content::from))
}

pub fn encode_changes(changes: &StoredChanges) -> String {
    to_json(changes)
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys and no fallible fields")
}
