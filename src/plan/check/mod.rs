//! Judges finished lists. No plan is stored or served before it has passed here.
//!
//! The checker uses neither the solver's bookkeeping nor the diff, so that a fault in those cannot
//! hide itself.

mod balance;
#[cfg(test)]
mod tests;
mod validity;
mod violation;

pub use balance::{check_even, check_undisturbed};
pub use validity::{check_change, check_valid, keeps_rules_for_lists};
pub use violation::Violation;
