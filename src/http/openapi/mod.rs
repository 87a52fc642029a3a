//! The API's description in OpenAPI, and a page to browse it.

pub mod bodies;
pub mod browser;
pub mod document;

#[cfg(test)]
mod tests;
