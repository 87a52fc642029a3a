//! Authentication and authorisation: who sends a request, and whether they may.

pub mod access;
pub mod caller;
pub mod origin;
pub mod policy;
pub mod tokens;
