//! Judges the lists that planning makes, and those that a stored row gives.
//!
//! The checker uses none of the solver's bookkeeping, and compares two plans for itself. It trusts
//! only that a chunk of lists which they share holds the same consumers.

mod balance;
#[cfg(test)]
mod tests;
mod validity;
mod violation;

pub use balance::{check_even, check_undisturbed};
pub use validity::{ListChecker, check_change, check_drains, check_valid, keeps_rules_for_lists};
pub use violation::Violation;
