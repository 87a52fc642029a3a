//! What goes through a whole history: `verify`, `export` and `import`.

mod transfer;
mod verify;

pub use transfer::Imported;
pub use verify::{Archive, Extent};
