//! The parts of a request, validated, as handlers take them.

pub mod body;
pub mod etags;
pub mod header_list;
pub mod limiter;
pub mod path;
pub mod query;
pub mod query_values;
pub mod read_query;
pub mod write_headers;
pub mod write_query;
