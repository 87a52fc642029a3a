//! The ways to make lists. Each knows the model, and none knows another.

pub mod balanced;
pub mod hash;
mod interrupt;
pub mod rotation;

pub use interrupt::Interrupt;
