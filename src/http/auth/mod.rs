//! Who is asking, and whether they may.

pub mod origin;
pub mod policy;
pub mod tokens;
