//! The ways to write one producer's list. Ids need no quoting or escaping in any of them.

use clap::ValueEnum;

use super::reading::Media;
use crate::plan::Assignment;
use crate::pool::Id;
use crate::service::Body;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// The producer, its consumers and their addresses
    #[default]
    Json,
    /// One address a line
    Lines,
    /// The addresses on one line, joined by commas
    Csv,
    /// ALLOT_CONSUMERS and ALLOT_PRIMARY, for a shell, systemd or Docker
    Env,
}

impl Format {
    pub(super) const NAMES: [&str; 4] = ["json", "lines", "csv", "env"];

    pub fn as_str(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub(super) fn media(self) -> Media {
        if self == Self::Json { Media::Json } else { Media::Text }
    }

    pub(super) fn render(self, assignment: &Assignment) -> Body {
        let (consumers, addresses) = (assignment.consumers(), assignment.addresses());
        // Measuring first also has the processor fetch all the consumers from memory at once.
        let names: usize =
            consumers.clone().chain(addresses.clone()).map(|id| id.as_str().len() + 3).sum();
        let mut text = String::with_capacity(48 + assignment.producer.len() + names);
        match self {
            Self::Json => {
                text.extend([r#"{"producer":""#, assignment.producer]);
                append(&mut text, r#"","consumers":[""#, consumers, r#"",""#);
                append(&mut text, r#""],"addresses":[""#, addresses, r#"",""#);
                text.push_str(r#""]}"#);
            }
            Self::Lines => append(&mut text, "", addresses, "\n"),
            Self::Csv => append(&mut text, "", addresses, ","),
            Self::Env => {
                append(&mut text, "ALLOT_CONSUMERS=", addresses.clone(), ",");
                append(&mut text, "\nALLOT_PRIMARY=", addresses.take(1), "");
            }
        }
        text.push('\n');
        Body::new(text.into())
    }
}

fn append<'a>(
    text: &mut String,
    opening: &str,
    ids: impl Iterator<Item = &'a Id>,
    separator: &str,
) {
    text.push_str(opening);
    for (place, id) in ids.enumerate() {
        if place > 0 {
            text.push_str(separator);
        }
        text.push_str(id.as_str());
    }
}
