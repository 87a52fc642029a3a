//! Keeps generations in SQLite or PostgreSQL. All SQL is here.
//!
//! A write's diff becomes a `content::Delta`, `format` spells that as JSON, and `write` commits the
//! row. `read` fetches rows, and `state` replays them into a plan.

mod archive;
mod check_ins;
mod connection;
mod content;
mod coverage;
mod error;
mod format;
mod last_failure;
mod list_summary;
mod probes;
mod read;
mod record;
mod restores;
mod schema;
mod state;
mod timeline;
mod write;

pub use archive::{Archive, Cut, Extent, Hold, Imported};
pub use check_ins::Flush;
pub use connection::{Database, Lane, Opening, Store};
pub use coverage::{Coverage, Reading};
pub use error::{Advice, Error};
use format::Format;
pub use last_failure::LastFailure;
pub use list_summary::ListSummary;
pub use probes::ReportRow;
pub use read::{Absence, Causes, Head};
pub use record::{Action, Entry, Origin, Record, rfc_3339};
pub use state::{Replayed, State};
pub use timeline::{Cause, Departure, Line, PastList, Run, Selection, Timeline, Work};
pub use write::{Commit, RecordBatch};

pub use crate::plan::Version;
