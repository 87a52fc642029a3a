//! This module turns JSON or YAML into a [`Node`], so that no other reader has to tell them apart.

mod merge_keys;
mod node;
mod root;
mod yaml;

pub use merge_keys::MERGE_KEY;
pub use node::{Node, Shape};
pub use root::{decode, to_json, with_root, with_root_of_text};
