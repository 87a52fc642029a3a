//! The command line.

mod everyday;
mod fetch;
mod on_call;
mod sync;
mod two_writers;
mod weigh;
