//! The parts that all pages are made from.

mod error;
mod frame;
pub mod links;
pub mod pager;
pub mod request;
pub mod view;
pub mod widgets;
