//! Turns a source's own labels into those of a member.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::member::unless_empty;
use super::reading::Reading;
use crate::pool::{Cases, Invalid, LabelName, LabelValue, Labels, quoted};

/// What a source says about a member's labels.
#[derive(Clone)]
pub enum LabelUpdate {
    /// The source speaks of these labels alone. One without a value is removed.
    Some(Vec<(LabelName, Option<LabelValue>)>),
    All(Labels),
}

impl Default for LabelUpdate {
    fn default() -> Self {
        Self::Some(Vec::new())
    }
}

impl LabelUpdate {
    pub fn applied_to(&self, present: &Labels) -> Labels {
        match self {
            Self::Some(edits) if edits.is_empty() => present.clone(),
            Self::Some(edits) => present.edited(edits.iter().cloned()),
            Self::All(labels) => labels.clone(),
        }
    }
}

/// Makes a label's name of any text as Prometheus does, with `_` for each sign that it cannot have.
pub fn label_name(text: &str) -> Result<LabelName, Invalid> {
    text.replace(|c: char| !c.is_ascii_alphanumeric(), "_").parse()
}

/// Takes every label under its own name, or fails. An empty value is no label.
pub fn exact_labels(pairs: &BTreeMap<String, String>) -> Result<Labels> {
    let label = |(name, value): (&String, &String)| {
        let parsed = || anyhow::Ok((name.parse()?, unless_empty(value)?));
        parsed().with_context(|| format!("the label {}", quoted(name)))
    };
    Ok(Labels::NONE.edited(pairs.iter().map(label).collect::<Result<Vec<_>>>()?))
}

/// Takes labels that only inform, where one that does not fit must not keep its member out.
#[derive(Default)]
pub struct LabelSieve {
    dropped: BTreeSet<String>,
}

impl LabelSieve {
    /// Returns the labels that fit. Of two with one name, the later wins.
    pub fn sift<'a>(&mut self, pairs: impl Iterator<Item = (&'a String, &'a String)>) -> Labels {
        let mut labels = Labels::NONE;
        for (name, value) in pairs.filter(|(_, value)| !value.trim().is_empty()) {
            let label = label_name(name).ok().zip(unless_empty(value).ok());
            let with_it = label.map(|label| labels.edited([label]));
            match with_it.filter(|all| all.check_size().is_ok()) {
                Some(all) => labels = all,
                None => drop(self.dropped.insert(quoted(name))),
            }
        }
        labels
    }

    pub fn note_dropped(self, reading: &mut Reading) {
        let mut names = Cases::default();
        self.dropped.iter().for_each(|name| names.add(name));
        reading.note("these labels are left out where they pass the limits", names);
    }
}
