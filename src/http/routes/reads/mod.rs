//! The routes that answer from a pool's generations, and change nothing.

pub mod assignments;
pub mod consumers;
pub mod diff;
pub mod history;
pub mod index;
pub mod out;
pub mod pool;
