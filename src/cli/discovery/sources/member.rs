//! A member as a source describes it.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::labels::LabelUpdate;
use crate::cli::shared::client::mirrors::{Member, Members};
use crate::cli::shared::endpoint::bracketed;
use crate::pool::{Address, Id, Invalid, Weight, Zone};

/// A member that a source has found. A field is `None` if the source says nothing about it, and
/// `Some(None)` if the source says that the member has no such value.
#[derive(Clone)]
pub struct Discovered {
    pub id: Id,
    /// The long id tells members apart that have the same `id`, as instances on one host do.
    pub long_id: Option<Id>,
    pub address: Option<Option<Address>>,
    pub weight: Option<Weight>,
    pub zone: Option<Option<Zone>>,
    pub labels: LabelUpdate,
    /// The member is in the source, but for this reason its fields cannot be used.
    pub fault: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Field {
    Address,
    Weight,
    Zone,
}

impl Field {
    pub const ALL: [Self; 3] = [Self::Address, Self::Weight, Self::Zone];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Discovered {
    pub(super) fn new(id: Id) -> Self {
        let labels = LabelUpdate::default();
        Self { id, long_id: None, address: None, weight: None, zone: None, labels, fault: None }
    }

    /// Makes a member, and has `describe` set its fields. An error of that is the member's fault.
    pub(super) fn described(id: Id, describe: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        let mut member = Self::new(id);
        member.fault = describe(&mut member).err().map(|error| format!("{error:#}"));
        member
    }

    /// Returns what the pool has under either of this member's ids.
    pub fn known_in<'a>(&self, members: &'a Members) -> Option<&'a Member> {
        self.long_id.iter().chain([&self.id]).find_map(|id| members.get(id))
    }

    /// Parses `text` into a field. An empty text means the default.
    pub(super) fn set(&mut self, field: Field, text: &str) -> Result<()> {
        let outcome = match field {
            Field::Address => unless_empty(text).map(|address| self.address = Some(address)),
            Field::Weight => {
                unless_empty(text).map(|weight| self.weight = Some(weight.unwrap_or_default()))
            }
            Field::Zone => unless_empty(text).map(|zone| self.zone = Some(zone)),
        };
        outcome.with_context(|| format!("the {field} of `{}`", self.id))
    }

    /// Sets the address to `host`, with the port unless that is absent or 0.
    pub(super) fn set_endpoint(&mut self, host: &str, port: Option<u16>) -> Result<()> {
        let address = match port.filter(|&port| port > 0) {
            Some(port) => format!("{}:{port}", bracketed(host)),
            None => host.to_owned(),
        };
        self.set(Field::Address, &address)
    }
}

/// Parses a value without the space around it, which the server would drop too.
pub fn unless_empty<T: FromStr<Err = Invalid>>(text: &str) -> Result<Option<T>, Invalid> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose()
}

/// Returns a scalar as text, since a name or a weight may have been written as a number.
pub fn as_text(value: &Value) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        Value::Array(_) | Value::Object(_) => bail!("expected text or a number, found {value}"),
    }
}
