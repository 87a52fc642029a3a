//! What goes through a whole history: `verify`, `export`, `import` and `prune`.

mod cut;
mod export;
mod import;
mod line;
mod prune;
mod verify;

pub use cut::{Cut, Hold};
pub use import::Imported;
pub use verify::{Archive, Extent};
