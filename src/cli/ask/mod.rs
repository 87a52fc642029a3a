//! The commands that answer a question, and change nothing.

mod diff;
mod history;
mod member;
mod pools;
mod show;
mod status;

pub use diff::Diff;
pub use history::History;
pub use member::Holders;
pub use pools::Pools;
pub use show::Show;
pub use status::Status;
