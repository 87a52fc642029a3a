//! What more than one of the programs needs. Nothing here imports any of them.

pub mod client;
pub mod comparison;
pub mod display;
pub mod endpoint;
pub mod environment;
pub mod exit_code;
pub mod http_api;
pub mod pool_file;
pub mod rounds;
pub mod runtime;
pub mod shell;
pub mod signals;
pub mod spreadsheet;
pub mod terminal;
pub mod time;
pub mod write;
