//! How a row's `content` and `changes` are written down.
//!
//! Each format has types of its own, frozen at its release, so that a new field elsewhere cannot
//! change what an old row means. A row is read and judged by the format that it names.

mod v1;
mod v2;

use serde::{Deserialize, Serialize};

use super::delta::Delta;
use crate::plan::{Changes, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i64)]
pub enum Format {
    V1 = 1,
    V2 = 2,
}

/// Keys of `changes` that no plan depends on. Every release skips those that it does not know, so
/// they need no higher format.
#[derive(Serialize, Deserialize)]
struct Remarks {
    #[serde(skip_serializing_if = "Option::is_none")]
    rollback_to: Option<Version>,
}

#[derive(Serialize)]
struct Remarked<T> {
    #[serde(flatten)]
    changes: T,
    #[serde(flatten)]
    remarks: Remarks,
}

impl Format {
    /// This build reads every format up to this one.
    pub const NEWEST_READABLE: Self = Self::V2;

    /// The lowest format that can hold a row's content, so that older replicas can share any pool
    /// that uses nothing new. `None` is a retirement.
    pub fn lowest_for(content: Option<&Delta>) -> Self {
        if content.is_none_or(v1::Content::can_hold) { Self::V1 } else { Self::V2 }
    }

    pub fn number(self) -> i64 {
        self as i64
    }

    pub fn encode_content(self, content: Option<Delta>) -> String {
        match self {
            Self::V1 => to_json(&content.map(v1::Content::from)),
            Self::V2 => to_json(&content.map(v2::Content::from)),
        }
    }

    pub fn decode_content(self, json: &str) -> serde_json::Result<Option<Delta>> {
        match self {
            Self::V1 => Ok(serde_json::from_str::<Option<v1::Content>>(json)?.map(Delta::from)),
            Self::V2 => Ok(serde_json::from_str::<Option<v2::Content>>(json)?.map(Delta::from)),
        }
    }

    pub fn encode_changes(self, changes: &Changes, rollback_to: Option<Version>) -> String {
        let remarks = Remarks { rollback_to };
        match self {
            Self::V1 | Self::V2 => {
                to_json(&Remarked { changes: v1::Changes::from(changes), remarks })
            }
        }
    }

    pub fn decode_rollback_target(self, json: &str) -> Option<Version> {
        serde_json::from_str::<Remarks>(json).ok()?.rollback_to
    }

    pub fn decode_changes(self, json: &str) -> serde_json::Result<Changes> {
        match self {
            Self::V1 | Self::V2 => serde_json::from_str::<v1::Changes>(json).map(Changes::from),
        }
    }

    /// Whether `json` records these changes, as far as this format can tell of them.
    pub fn records(self, json: &str, changes: &Changes) -> serde_json::Result<bool> {
        match self {
            Self::V1 | Self::V2 => Ok(serde_json::from_str::<v1::Changes>(json)? == changes.into()),
        }
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys and no fallible fields")
}
