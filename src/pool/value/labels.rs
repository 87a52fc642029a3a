//! Labels say things about a member that play no part in a plan, such as its rack or its owner.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize, Serializer};

use super::name::{LabelName, LabelValue};
use crate::pool::error::{Flaw, Invalid, quoted};
use crate::pool::limits;

/// One label, which is written `rack=r3` outside a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub name: LabelName,
    pub value: LabelValue,
}

impl FromStr for Label {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let Some((name, value)) = text.split_once('=') else {
            let detail = format!("{} is no label; write NAME=VALUE, as in rack=r3", quoted(text));
            return Err(Flaw::InvalidValue.because(detail));
        };
        Ok(Self { name: name.trim().parse()?, value: value.trim().parse()? })
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value)
    }
}

/// A member's labels, sorted by name. The members of one range share them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<LabelName, LabelValue>")]
pub struct Labels(Option<Arc<[Label]>>);

impl Labels {
    pub const NONE: Self = Self(None);

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Label> {
        self.0.as_deref().unwrap_or_default().iter()
    }

    pub fn contains(&self, label: &Label) -> bool {
        self.iter().contains(label)
    }

    pub fn get(&self, name: &str) -> Option<&LabelValue> {
        self.iter().find(|label| label.name.as_str() == name).map(|label| &label.value)
    }

    /// Returns these labels after some `edits`. An edit without a value removes its label.
    pub fn edited(&self, edits: impl IntoIterator<Item = (LabelName, Option<LabelValue>)>) -> Self {
        let present = self.iter().cloned().map(|Label { name, value }| (name, Some(value)));
        let mut all = BTreeMap::from_iter(present);
        all.extend(edits);
        BTreeMap::from_iter(all.into_iter().filter_map(|(name, value)| Some((name, value?)))).into()
    }

    /// Returns these labels together with those of `base` that have other names.
    pub fn over(&self, base: &Self) -> Self {
        base.edited(self.iter().cloned().map(|Label { name, value }| (name, Some(value))))
    }

    pub fn check_size(&self) -> Result<(), Invalid> {
        let (count, bytes) = (self.iter().len(), self.text_bytes());
        if count <= limits::LABELS && bytes <= limits::LABELS_BYTES {
            return Ok(());
        }
        Err(Flaw::LimitExceeded.because(format_args!(
            "these are {count} labels of {bytes} bytes; a member may have {}, of {} bytes in all",
            limits::LABELS,
            limits::LABELS_BYTES
        )))
    }

    /// Returns their length as JSON, if nothing in them needs an escape.
    pub fn json_bytes(&self) -> usize {
        self.text_bytes() + self.iter().len() * r#""":"","#.len()
    }

    fn text_bytes(&self) -> usize {
        self.iter().map(|label| label.name.as_str().len() + label.value.as_str().len()).sum()
    }
}

impl From<BTreeMap<LabelName, LabelValue>> for Labels {
    fn from(labels: BTreeMap<LabelName, LabelValue>) -> Self {
        let labels = labels.into_iter().map(|(name, value)| Label { name, value });
        Self((labels.len() > 0).then(|| labels.collect()))
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|Label { name, value }| (name, value)))
    }
}

/// Labels read as one line, such as `owner=ops, rack=r3`.
impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().format(", ").fmt(f)
    }
}
