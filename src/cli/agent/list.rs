//! A producer's list or a consumer's producers, as they are written to the output.

use std::fmt;

use anyhow::{Context, Result};
use clap::ValueEnum;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::http::{ConsumerFormat, Format};
use crate::pool::{Address, counted};

#[derive(Clone, Copy, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum FormatFlag {
    /// The producer, its consumers and their addresses; or a consumer's load and producers
    Json,
    /// One address a line; or one id of a consumer's producers
    Lines,
    /// The addresses on one line, joined by commas
    Csv,
    /// ALLOT_CONSUMERS and ALLOT_PRIMARY, for a shell, systemd or Docker
    Env,
    /// With --consumer: its producers as targets, for file_sd_configs
    Prometheus,
}

#[derive(Clone, Copy)]
pub enum Kind {
    OfProducer(Format),
    OfConsumer(ConsumerFormat),
}

impl Kind {
    pub fn new(format: FormatFlag, is_for_a_consumer: bool) -> Result<Self> {
        let name = format.to_string();
        let (kind, fault) = match is_for_a_consumer {
            true => (name.parse().map(Self::OfConsumer), "does not go with"),
            false => (name.parse().map(Self::OfProducer), "needs"),
        };
        kind.ok().with_context(|| format!("--format {name} {fault} --consumer"))
    }
}

#[derive(Clone)]
pub struct List {
    pub bytes: Vec<u8>,
    /// A file that is no list of its kind, as after an edit, has none and still counts as a copy.
    pub content: Option<Content>,
    /// Unknown for one that was read from the file.
    pub version: Option<u64>,
}

#[derive(Clone)]
pub enum Content {
    Addresses(Vec<Address>),
    Producers(usize),
}

impl List {
    pub fn new(bytes: Vec<u8>, kind: Kind, version: Option<u64>) -> Self {
        let content = match kind {
            Kind::OfProducer(format) => format.addresses(&bytes).map(Content::Addresses),
            Kind::OfConsumer(format) => format.count(&bytes).map(Content::Producers),
        };
        Self { bytes, content, version }
    }

    pub fn checksum(&self) -> String {
        hex::encode(Sha256::digest(&self.bytes))
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.content {
            Some(Content::Addresses(addresses)) => addresses.iter().format(",").fmt(f),
            Some(Content::Producers(count)) => f.write_str(&counted(*count, "producer")),
            None => f.write_str("no list"),
        }
    }
}
