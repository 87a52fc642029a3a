//! The strategies that are fixed formulas.

mod rendezvous;
mod rotation;
