//! The formats in which one producer's list is served.

use serde::Deserialize;

use super::representation::{Media, Representation};
use crate::plan::Assignment;
use crate::pool::{Address, Id};

#[derive(
    Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Format {
    /// A JSON object holds the producer, its consumers and their addresses.
    #[default]
    Json,
    /// Each address has a line of its own.
    Lines,
    /// The addresses stand on one line, joined by commas.
    Csv,
    /// Two lines set `ALLOT_CONSUMERS` and `ALLOT_PRIMARY`, for a shell, systemd or Docker.
    Env,
}

impl Format {
    pub(in crate::http) fn media(self) -> Media {
        if self == Self::Json { Media::Json } else { Media::Text }
    }

    pub(in crate::http) fn render(self, assignment: &Assignment) -> Representation {
        let (consumers, addresses) =
            (assignment.consumers().map(Id::as_str), assignment.addresses());
        // Measuring the names first sizes the buffer, and also lets the processor fetch all the
        // consumers from memory at once.
        let name_bytes: usize =
            consumers.clone().chain(addresses.clone()).map(|name| name.len() + 3).sum();
        let mut text = String::with_capacity(48 + assignment.producer.len() + name_bytes);
        match self {
            // The JSON is written by hand. Names never need escaping, and checking them for it
            // would take a twentieth of a look-up.
            Self::Json => {
                text.extend([r#"{"producer":""#, assignment.producer, r#"","consumers":[""#]);
                join(&mut text, consumers, r#"",""#);
                text.push_str(r#""],"addresses":[""#);
                join(&mut text, addresses, r#"",""#);
                text.push_str(r#""]}"#);
            }
            Self::Lines => join(&mut text, addresses, "\n"),
            Self::Csv => join(&mut text, addresses, ","),
            Self::Env => {
                assign(&mut text, "ALLOT_CONSUMERS=", addresses.clone());
                assign(&mut text, "\nALLOT_PRIMARY=", addresses.take(1));
            }
        }
        text.push('\n');
        Representation::small(text.into())
    }

    /// Reads the addresses back from a list in this format. Returns `None` if it is not such a
    /// list.
    pub fn addresses(self, list: &[u8]) -> Option<Vec<Address>> {
        #[derive(Deserialize)]
        struct Json {
            addresses: Vec<Address>,
        }
        let text = str::from_utf8(list).ok()?.trim_end();
        let joined = match self {
            Self::Json => {
                return serde_json::from_str(text).ok().map(|Json { addresses }| addresses);
            }
            Self::Lines | Self::Csv => text,
            Self::Env => text.lines().next()?.strip_prefix("ALLOT_CONSUMERS=")?.trim_matches('\''),
        };
        joined.split([',', '\n']).map(|address| address.parse().ok()).collect()
    }
}

/// Writes the assignment of one variable. Of all the characters that an address may hold, only `&`
/// means something to a shell here. The value is quoted only if it has one, because Docker would
/// keep the quotes.
fn assign<'a>(text: &mut String, variable: &str, addresses: impl Iterator<Item = &'a str> + Clone) {
    let quote = if addresses.clone().any(|address| address.contains('&')) { "'" } else { "" };
    text.extend([variable, quote]);
    join(text, addresses, ",");
    text.push_str(quote);
}

fn join<'a>(text: &mut String, names: impl Iterator<Item = &'a str>, separator: &str) {
    for (place, name) in names.enumerate() {
        if place > 0 {
            text.push_str(separator);
        }
        text.push_str(name);
    }
}
