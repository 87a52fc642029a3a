//! The name of a pool, a member, an address, a zone or a label is validated once, when it is made.
//!
//! The doc comments of [`Id`] and [`PoolName`] are also their descriptions in the OpenAPI document.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, StrExt};
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::pool::error::{Flaw, Invalid, quoted};
use crate::pool::limits;

/// Defines a string type that holds only text which `$check` accepts.
macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $check:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "SmolStr")]
        #[cfg_attr(feature = "server", derive(utoipa::ToSchema), schema(value_type = String))]
        pub struct $name(SmolStr);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                $check(text).map(|()| Self(text.into()))
            }
        }

        impl TryFrom<SmolStr> for $name {
            type Error = Invalid;

            fn try_from(text: SmolStr) -> Result<Self, Invalid> {
                $check(&text).map(|()| Self(text))
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name!(
    /// The id of a producer or consumer.
    ///
    /// It needs no quoting in an env file and no escaping in JSON.
    Id, check_id
);
name!(
    /// An address is what producers connect to. It is like an id, but may hold a URL's query.
    Address, check_address
);
name!(
    /// The name of a pool.
    PoolName, check_pool_name
);
name!(
    /// A zone is a failure domain, such as a rack or an availability zone.
    Zone, check_zone
);
name!(
    /// A label's name follows Prometheus's rules, so that it can be a target's label as it is.
    LabelName, check_label_name
);
name!(
    /// A label's value is any printable text.
    LabelValue, check_label_value
);

impl From<Id> for Address {
    fn from(id: Id) -> Self {
        Self(id.0)
    }
}

impl Id {
    /// Returns whether `other` is this name with a domain after it.
    pub fn is_short_for(&self, other: &Self) -> bool {
        other.host().is_some_and(|host| folded(host) == folded(&self.0))
    }

    /// Returns the name without its domain, or `None` if it has no domain. An IPv4 address has
    /// none.
    pub fn host(&self) -> Option<&str> {
        let (host, domain) = self.0.split_once('.')?;
        domain.starts_with(char::is_alphabetic).then_some(host)
    }
}

impl LabelName {
    /// Tells whether a scrape target has a label of this name already.
    pub fn is_reserved(name: &str) -> bool {
        name == "__address__" || name.starts_with("__meta_allot_")
    }

    /// Prometheus takes such a label as an order, for instance which path to scrape.
    pub fn steers_scrapes(&self) -> bool {
        self.0.starts_with("__")
    }
}

fn check_id(text: &str) -> Result<(), Invalid> {
    check_id_like("an id", "", text)
}

fn check_address(text: &str) -> Result<(), Invalid> {
    check_id_like("an address", "?&", text)
}

fn check_id_like(what: &str, extra_signs: &str, text: &str) -> Result<(), Invalid> {
    check_length(what, text, limits::ID_BYTES)?;
    let is_mark = |c: char| c.general_category_group() == GeneralCategoryGroup::Mark;
    let is_sign = |c| matches!(c, '.' | '_' | '-' | ':' | '/' | '@' | '%' | '+' | '=' | '[' | ']');
    let allowed =
        |c: char| c.is_alphanumeric() || is_sign(c) || is_mark(c) || extra_signs.contains(c);
    if let Some(stray) = text.chars().find(|&c| !allowed(c)) {
        return Err(Flaw::InvalidValue.because(format_args!(
            "{} holds {stray:?}; {what} takes letters, digits and ._-:/@%+=[]{extra_signs} only",
            quoted(text)
        )));
    }
    if !text.starts_with(|c: char| c.is_alphanumeric() || c == '_' || c == '[') {
        return Err(Flaw::InvalidValue.because(format_args!(
            "{} must start with a letter, a digit, `_` or `[`",
            quoted(text)
        )));
    }
    Ok(())
}

fn check_pool_name(text: &str) -> Result<(), Invalid> {
    check_length("a pool name", text, limits::POOL_NAME_BYTES)?;
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    if text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.chars().all(allowed) {
        return Ok(());
    }
    Err(Flaw::InvalidValue.because(format_args!(
        "{} is no pool name; use A-Z, a-z, 0-9 and ._- and start with a letter or digit",
        quoted(text)
    )))
}

fn check_zone(text: &str) -> Result<(), Invalid> {
    check_printable("a zone", text, limits::ZONE_BYTES)
}

fn check_label_name(text: &str) -> Result<(), Invalid> {
    check_length("a label's name", text, limits::LABEL_NAME_BYTES)?;
    let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let fault = if !is_word || text.starts_with(|c: char| c.is_ascii_digit()) {
        "use A-Z, a-z, 0-9 and _, and do not start with a digit"
    } else if LabelName::is_reserved(text) {
        "allot itself gives that to Prometheus"
    } else {
        return Ok(());
    };
    Err(Flaw::InvalidValue
        .because(format_args!("{} is no name for a label; {fault}", quoted(text))))
}

fn check_label_value(text: &str) -> Result<(), Invalid> {
    check_printable("a label's value", text, limits::LABEL_VALUE_BYTES)
}

fn check_printable(what: &str, text: &str, limit: usize) -> Result<(), Invalid> {
    use GeneralCategory::{Control, LineSeparator, ParagraphSeparator};
    check_length(what, text, limit)?;
    let unprintable =
        |c: &char| matches!(c.general_category(), Control | LineSeparator | ParagraphSeparator);
    match text.chars().find(unprintable) {
        Some(stray) => Err(Flaw::InvalidValue
            .because(format_args!("{} holds {stray:?}; {what} is printable text", quoted(text)))),
        None => Ok(()),
    }
}

fn check_length(what: &str, text: &str, limit: usize) -> Result<(), Invalid> {
    match text.len() {
        0 => Err(Flaw::InvalidValue.because(format_args!("{what} cannot be empty"))),
        length if length > limit => Err(Flaw::LimitExceeded.because(format_args!(
            "{} has {length} bytes; {what} may have at most {limit}",
            quoted(text)
        ))),
        _ => Ok(()),
    }
}

/// Folds an id: lowers its case, drops a final dot and normalizes its Unicode to NFC. Two ids that
/// fold alike almost surely name one host.
pub fn folded(id: &str) -> SmolStr {
    let id = id.strip_suffix('.').unwrap_or(id);
    if id.is_ascii() { id.to_ascii_lowercase_smolstr() } else { id.to_lowercase().nfc().collect() }
}

/// Returns a key that sorts `web-2` before `web-10`.
pub fn natural_key(name: &str) -> Vec<u8> {
    let mut key = Vec::new();
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            let leading_zeros = run.iter().take_while(|&&digit| digit == b'0').count();
            let digits = &run[leading_zeros..];
            // The 0 sorts a number before any text, and the length sorts it before a longer number.
            key.extend([0, digits.len() as u8]);
            key.extend(digits);
        } else {
            key.extend(run);
        }
    }
    key
}
