//! Extractors, which validate the parts of a request and hand them to its handler.

pub mod body;
pub mod etags;
pub mod header_list;
pub mod limiter;
pub mod path;
pub mod query;
pub mod query_values;
pub mod read_query;
pub mod typed_time;
pub mod write_headers;
pub mod write_query;
