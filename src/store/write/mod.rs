//! Makes the rows of a write, and commits them.

pub(super) mod commit;
mod record_batch;

pub use commit::Commit;
pub use record_batch::RecordBatch;
