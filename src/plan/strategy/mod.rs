//! The ways to make lists. Each knows the model, and none knows another.

pub mod balanced;
pub mod hash;
pub mod rotation;
