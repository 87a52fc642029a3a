//! Query values that are one of a few fixed words.

use strum::VariantArray;
use utoipa::openapi::{ObjectBuilder, Type};

use super::value::{QueryValue, one_of, query_fields, string};
use crate::http::respond::list::Format;
use crate::service::ProducerState;

query_fields!(Flag, Allow, RolloutOverride, WriterKind, StateFilter, Format);

#[derive(Clone, Copy)]
pub struct Flag(pub bool);

impl QueryValue for Flag {
    const EXPECTED: &str = "true or false";

    fn parse(text: &str) -> Option<Self> {
        text.to_ascii_lowercase().parse().ok().map(Self)
    }

    fn schema() -> ObjectBuilder {
        ObjectBuilder::new().schema_type(Type::Boolean)
    }
}

pub struct Allow {
    pub mass_removal: bool,
}

impl QueryValue for Allow {
    const EXPECTED: &str = "`mass_removal` or empty";

    fn parse(text: &str) -> Option<Self> {
        let mass_removal = text.eq_ignore_ascii_case("mass_removal");
        (mass_removal || text.is_empty()).then_some(Self { mass_removal })
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(["mass_removal", ""]))
    }
}

pub struct RolloutOverride {
    pub at_once: bool,
}

impl QueryValue for RolloutOverride {
    const EXPECTED: &str = "`now` or empty";

    fn parse(text: &str) -> Option<Self> {
        let at_once = text.eq_ignore_ascii_case("now");
        (at_once || text.is_empty()).then_some(Self { at_once })
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(["now", ""]))
    }
}

#[derive(Clone, Copy)]
pub struct WriterKind {
    pub is_sync: bool,
}

impl QueryValue for WriterKind {
    const EXPECTED: &str = "`sync` or empty";

    fn parse(text: &str) -> Option<Self> {
        let is_sync = text.eq_ignore_ascii_case("sync");
        (is_sync || text.is_empty()).then_some(Self { is_sync })
    }

    fn schema() -> ObjectBuilder {
        string().enum_values(Some(["sync", ""]))
    }
}

pub struct StateFilter(pub ProducerState);

impl QueryValue for StateFilter {
    const EXPECTED: &str = "current, behind, failed or unknown";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }

    fn schema() -> ObjectBuilder {
        one_of(ProducerState::VARIANTS)
    }
}

impl QueryValue for Format {
    const EXPECTED: &str = "json, lines, csv or env";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn schema() -> ObjectBuilder {
        one_of(Self::VARIANTS)
    }
}
