//! The API's description in OpenAPI, and a page to browse it.

pub mod bodies;
pub mod browser;
pub mod document;

#[cfg(test)]
mod tests;

/// The description as it is committed, which a test of the service holds to the one that is served.
/// Unit tests read this copy, because making the description would compile every handler into them.
#[cfg(test)]
pub const COMMITTED: &str = include_str!("../../../openapi/openapi.json");
