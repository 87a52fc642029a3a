//! Chooses the port of each slice.
//!
//! Pods share a slice only if they have the same ports. So a pod that lacks one, such as a backup
//! job with the service's labels, is in a slice of its own.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::slices::{Port, Slice};

#[derive(Clone, Copy)]
pub enum PortChoice<'a> {
    /// No slice has a port, as is allowed for a headless service.
    NoPorts,
    NameOrNumber(&'a str),
}

impl<'a> PortChoice<'a> {
    /// Chooses the `wanted` port, or else the service's only one.
    pub fn new(slices: &'a [Slice], wanted: Option<&'a str>) -> Result<Self> {
        let ports = BTreeSet::from_iter(slices.iter().flat_map(Slice::ports));
        let listing = || ports.iter().map(|port| port.in_words()).join(", ");
        let Some(wanted) = wanted else {
            let names = Vec::from_iter(ports.iter().map(|port| port.name.as_str()).dedup());
            ensure!(
                names.len() <= 1,
                "its ports are [{}]; name one after the service, with a colon. {WHOSE_NUMBER}",
                listing()
            );
            return Ok(names.first().map_or(Self::NoPorts, |name| Self::NameOrNumber(name)));
        };
        let has_pods = slices.iter().any(|slice| slice.endpoints().next().is_some());
        ensure!(
            !has_pods || ports.iter().any(|port| port.is_called(wanted)),
            "no pod has the port `{wanted}`; its ports are [{}]. {WHOSE_NUMBER}",
            listing()
        );
        Ok(Self::NameOrNumber(wanted))
    }

    /// Returns `None` if the slice's pods lack the port, and otherwise its number if it has one.
    pub fn in_slice(self, slice: &Slice) -> Option<Option<u16>> {
        match self {
            Self::NoPorts => Some(None),
            Self::NameOrNumber(wanted) => Some(slice.ports().find(|it| it.is_called(wanted))?.port),
        }
    }
}

const WHOSE_NUMBER: &str = "A number is the pod's own (the `targetPort`), not the service's";

impl Port {
    fn is_called(&self, wanted: &str) -> bool {
        self.name == wanted || self.port.is_some_and(|number| wanted.parse() == Ok(number))
    }

    fn in_words(&self) -> String {
        let number = self.port.map(|number| number.to_string()).unwrap_or_default();
        format!("{} {number}", self.name).trim().to_owned()
    }
}
