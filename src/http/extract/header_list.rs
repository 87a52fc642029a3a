//! Headers whose value is a comma-separated list, such as `Accept` and `Cache-Control`.

use axum::http::{HeaderMap, HeaderName};

/// Returns the items of every header with this name.
pub fn header_items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}
