//! A member as a source describes it.

use std::str::FromStr;

use anyhow::{Context, Result, bail};
use serde_json::Value;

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
}

impl Discovered {
    pub(super) fn new(id: Id) -> Self {
        Self { id, long_id: None, address: None, weight: None, zone: None }
    }

    /// Parses `text` into the field `address`, `weight` or `zone`. An empty text means the default.
    pub(super) fn set(&mut self, field: &str, text: &str) -> Result<()> {
        fn unless_empty<T: FromStr<Err = Invalid>>(text: &str) -> Result<Option<T>, Invalid> {
            Some(text.trim()).filter(|text| !text.is_empty()).map(str::parse).transpose()
        }
        let outcome = match field {
            "address" => unless_empty(text).map(|address| self.address = Some(address)),
            "weight" => {
                unless_empty(text).map(|weight| self.weight = Some(weight.unwrap_or_default()))
            }
            _ => unless_empty(text).map(|zone| self.zone = Some(zone)),
        };
        outcome.with_context(|| format!("the {field} of `{}`", self.id))
    }

    /// Sets the address to `host`, with the port unless that is absent or 0.
    pub(super) fn set_endpoint(&mut self, host: &str, port: Option<u16>) -> Result<()> {
        match port.filter(|&port| port > 0) {
            Some(port) if host.contains(':') => self.set("address", &format!("[{host}]:{port}")),
            Some(port) => self.set("address", &format!("{host}:{port}")),
            None => self.set("address", host),
        }
    }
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
