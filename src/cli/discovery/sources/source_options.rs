//! The options that may follow a source's name, as in `consul:db?tag=prod&dc=ams`.

use percent_encoding::percent_decode_str;

use crate::pool::quoted;

/// Only these options may be given more than once.
const REPEATABLE: [&str; 2] = ["label", "tag"];

#[derive(Clone, Default)]
pub struct SourceOptions(Vec<(&'static str, String)>);

impl SourceOptions {
    /// Parses options whose names are among the `known`. A `+` stays as it is, unlike in a form.
    pub fn parse(text: &str, known: &[&'static str]) -> Result<Self, String> {
        let mut options = Self::default();
        for option in text.split('&').filter(|option| !option.is_empty()) {
            let parsed = option.split_once('=').and_then(|(name, value)| {
                Some((*known.iter().find(|known| known.eq_ignore_ascii_case(name.trim()))?, value))
            });
            let Some((name, value)) = parsed else {
                let (option, known) = (quoted(option), known.join(", "));
                return Err(format!(
                    "{option} is no option; write NAME=VALUE, where NAME is one of: {known}. \
                     Write an & in a value as %26"
                ));
            };
            if options.get(name).is_some() && !REPEATABLE.contains(&name) {
                return Err(format!("the option `{name}` is given twice; keep one"));
            }
            // An unset variable must not turn `tag=$STAGE` into every instance.
            let value = percent_decode_str(value).decode_utf8_lossy().trim().to_owned();
            if value.is_empty() {
                return Err(format!(
                    "the option `{name}` is empty; give it a value, or leave it out"
                ));
            }
            options.0.push((name, value));
        }
        Ok(options)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (*name, value.as_str()))
    }

    pub fn all(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.iter().filter(move |&(name, _)| name == wanted).map(|(_, value)| value)
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.all(wanted).next()
    }
}

/// Splits a file's path from its options. A `?` starts them only if `NAME=` follows it, since a path
/// may have one too.
pub fn split_path(text: &str) -> Option<(&str, &str)> {
    let mut splits = text.match_indices('?').map(|(at, _)| (&text[..at], &text[at + 1..]));
    splits.find(|(_, rest)| rest.trim_start_matches(char::is_alphabetic).starts_with('='))
}
