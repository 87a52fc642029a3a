//! Generations in SQLite or PostgreSQL. All SQL is here.

mod appendix;
mod attendance;
mod commit;
mod connection;
mod delta;
mod entries;
mod error;
mod format;
mod from_row;
mod notes;
mod queries;
mod record;
mod replay;
mod schema;
mod timeline;
mod transfer;
mod verify;

pub use appendix::Appendix;
pub use attendance::Flush;
pub use commit::Commit;
pub use connection::{Database, Lane, Opening, Store};
pub use error::Error;
use format::Format;
pub use queries::Head;
pub use record::{Action, Entry, Origin, Record, State};
pub use timeline::{Cause, PastList, Run, Selection, Timeline};
pub use verify::{Archive, Extent};

pub use crate::plan::Version;
