//! A whole pool document is read in two steps: first as an [`Outline`], then as a [`Submission`].

use super::adoption::{Adoption, read_adopt};
use super::members::Listing;
use super::partial::{Kept, PartialSubmission};
use super::syntax::{self, Node};
use super::{foreign, settings};
use crate::pool::document::Document;
use crate::pool::error::{Flaw, Invalid};
use crate::pool::fields;
use crate::pool::member::{Consumer, Producer};
use crate::pool::settings::Settings;
use crate::pool::value::Id;
use crate::pool::warning::Warning;

/// A submission is a valid pool document, together with any lists that it offers to start from.
#[derive(Clone, Debug)]
pub struct Submission {
    pub(crate) document: Document,
    pub(crate) adopt: Vec<(Id, Adoption)>,
    /// These are the lints that were found as the document was read.
    pub(crate) lints: Vec<Warning>,
}

impl Submission {
    /// Reads a pool document from JSON or YAML.
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        Outline::read(bytes)?.expand()
    }
}

/// An outline is a submission whose ranges are not expanded yet, so that a server can first make
/// room for them.
#[derive(Default)]
pub struct Outline {
    settings: Settings,
    consumers: Listing<Consumer>,
    producers: Listing<Producer>,
    adopt: Vec<(Id, Adoption)>,
}

impl Outline {
    pub fn read(bytes: &[u8]) -> Result<Self, Invalid> {
        let text = syntax::decode(bytes)?;
        // The outer result reports bad syntax, and the inner one bad content.
        let parsed = syntax::with_root_of_text(&text, |root| {
            Ok(Self::from_root(root).map_err(|error| foreign::explain(error, &text, Some(root))))
        });
        parsed.unwrap_or_else(|error| Err(foreign::explain(error, &text, None)))
    }

    fn from_root(root: Node) -> Result<Self, Invalid> {
        if root.is_empty() {
            let detail = "the document is empty; it needs at least `consumers`. \
                          With curl, send a file with -T: -d drops its line breaks";
            return Err(Flaw::TooFewConsumers.because(detail).at("consumers"));
        }
        let mut outline = Self::default();
        root.fields(fields::DOCUMENT, |field, value| {
            match field {
                "consumers" => outline.consumers = Listing::read(value)?,
                "producers" => outline.producers = Listing::read(value)?,
                "adopt" => outline.adopt = read_adopt(value)?,
                _ => settings::set(&mut outline.settings, field, value)?,
            }
            Ok(())
        })?;
        Ok(outline)
    }

    /// Estimates how many bytes the ranges would take if they were written out.
    pub fn range_bytes(&self) -> usize {
        self.consumers.range_bytes() + self.producers.range_bytes()
    }

    /// Expands the ranges, and then checks and lints the document.
    pub fn expand(self) -> Result<Submission, Invalid> {
        self.keeping(Kept::default())?.completed_by(None)
    }

    /// Expands the ranges of a document that leaves some parts of a pool as they are.
    pub fn keeping(self, kept: Kept) -> Result<PartialSubmission, Invalid> {
        let consumers = self.consumers.expand().map_err(|error| error.at("consumers"))?;
        let producers = self.producers.expand().map_err(|error| error.at("producers"))?;
        Ok(PartialSubmission {
            settings: self.settings,
            consumers,
            producers,
            adopt: self.adopt,
            kept,
        })
    }
}
