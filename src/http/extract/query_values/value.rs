//! The trait that every query value implements, and the pieces that its schema is built from.

use serde::de::{Deserialize, Deserializer, Error};
use smol_str::SmolStr;
use utoipa::openapi::{ObjectBuilder, Type};

use crate::pool::quoted;

pub trait QueryValue: Sized {
    /// A phrase that describes the valid values. In an error, it follows "must be".
    const EXPECTED: &str;

    fn parse(text: &str) -> Option<Self>;

    fn schema() -> ObjectBuilder;
}

/// Lets each of these [`QueryValue`]s be a field of a query's struct, by implementing the traits
/// that serde and utoipa ask for.
macro_rules! query_fields {
    ($($value:ty),+) => {$(
        impl<'de> serde::Deserialize<'de> for $value {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $crate::http::extract::query_values::value::deserialize(deserializer)
            }
        }

        impl utoipa::PartialSchema for $value {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                <Self as $crate::http::extract::query_values::value::QueryValue>::schema().into()
            }
        }

        impl utoipa::ToSchema for $value {}
    )+};
}

pub(in crate::http) use query_fields;

pub fn deserialize<'de, T: QueryValue, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    let text = SmolStr::deserialize(input)?;
    T::parse(text.trim()).ok_or_else(|| {
        Error::custom(format_args!("must be {}, not {}", T::EXPECTED, quoted(&text)))
    })
}

pub fn string() -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::String)
}

pub fn integer(minimum: i64) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(Type::Integer).minimum(Some(minimum))
}

pub fn one_of(words: &[impl ToString]) -> ObjectBuilder {
    string().enum_values(Some(words.iter().map(ToString::to_string)))
}
