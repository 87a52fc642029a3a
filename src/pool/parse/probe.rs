//! In a report, a reporter says which consumers of one version are down. The others are up.

use std::collections::{BTreeMap, BTreeSet};

use super::check_in::{read_number, read_text};
use super::syntax::{self, Node, Shape};
use crate::pool::error::{Flaw, Invalid};
use crate::pool::limits;
use crate::pool::value::Id;

/// What a reporter says.
pub struct ProbeBody {
    pub version: i64,
    /// Each consumer that is down has what the reporter saw.
    pub down: BTreeMap<Id, String>,
    /// The reporter cannot tell whether these are up.
    pub unchecked: BTreeSet<Id>,
}

pub fn read_probe(bytes: &[u8]) -> Result<ProbeBody, Invalid> {
    let (mut version, mut down, mut unchecked) = (None, BTreeMap::new(), BTreeMap::new());
    syntax::with_root(bytes, |root| {
        root.fields(&["version", "down", "unchecked"], |field, value| {
            match field {
                _ if value.is_empty() => {}
                "version" => version = Some(read_number(value, "a version number")?),
                "down" => down = read_consumers(value)?,
                _ => unchecked = read_consumers(value)?,
            }
            Ok(())
        })
    })?;
    let detail =
        "a report needs the version whose consumers it is about, from the header Allot-Version";
    let version = version.ok_or_else(|| Flaw::InvalidValue.because(detail).at("version"))?;
    let unchecked = unchecked.into_keys().filter(|id| !down.contains_key(id)).collect();
    Ok(ProbeBody { version, down, unchecked })
}

/// Reads a map from each consumer to what was seen, or a list of consumers.
fn read_consumers(value: Node) -> Result<BTreeMap<Id, String>, Invalid> {
    let mut consumers = BTreeMap::new();
    let mut add = |id: &str, symptom: Option<String>| {
        consumers.insert(id.parse()?, symptom.unwrap_or_else(|| "no reason given".into()));
        if consumers.len() > limits::CONSUMERS {
            return Err(Flaw::LimitExceeded.because("no pool has so many consumers"));
        }
        Ok(())
    };
    match value.shape() {
        Shape::Map => value.entries(|id, symptom| {
            let symptom = (!symptom.is_empty()).then(|| read_text(symptom, limits::SYMPTOM_BYTES));
            add(id, symptom.transpose()?)
        })?,
        Shape::List => value.items(|id| add(&id.text()?, None))?,
        Shape::Null | Shape::Scalar => return Err(value.expected("a map or a list of consumers")),
    }
    Ok(consumers)
}
