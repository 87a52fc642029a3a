//! A measurement says how much each producer sends, in any unit.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use super::syntax::{self, Node, Shape};
use crate::pool::error::{Flaw, Invalid};
use crate::pool::limits;

/// A figure for each name. No figure is negative or infinite, but a name may be no producer's.
#[derive(Clone, Debug, Default)]
pub struct Measurement(BTreeMap<SmolStr, f64>);

impl Measurement {
    /// Reads a map from JSON or YAML. A name whose value is empty has no figure.
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let mut measurement = Self::default();
        syntax::with_root(bytes, |root| {
            if root.shape() != Shape::Map {
                return Err(root.expected(r#"a figure for each producer, as in {"web-1": 1200}"#));
            }
            root.entries(|name, value| match value.is_empty() {
                true => Ok(()),
                false => measurement.add(name, read_figure(value)?),
            })
        })?;
        Ok(measurement)
    }

    fn add(&mut self, name: &str, figure: f64) -> Result<(), Invalid> {
        if self.0.insert(name.into(), figure).is_some_and(|first| first != figure) {
            return Err(Flaw::InvalidValue.because("given twice with different figures; keep one"));
        }
        // A query may well find hosts besides the producers.
        if self.0.len() > 2 * limits::PRODUCERS {
            return Err(Flaw::LimitExceeded.because("no pool has so many producers"));
        }
        Ok(())
    }

    /// Returns the figures, sorted by name.
    pub fn figures(&self) -> impl ExactSizeIterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, &figure)| (name.as_str(), figure))
    }

    pub fn of(&self, name: &str) -> Option<f64> {
        self.0.get(name).copied()
    }
}

fn read_figure(value: Node) -> Result<f64, Invalid> {
    let figure = value.text()?.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    figure.ok_or_else(|| value.expected("a number from 0 up"))
}
