//! Generations in SQLite or PostgreSQL. All SQL is here.

mod audit;
mod backend;
mod delta;
mod queries;
mod record;
mod transfer;

use std::sync::Arc;

pub use audit::Extent;
pub use backend::{Opening, Store};
pub use record::{Action, Entry, FORMAT, Head, Origin, Record, State, Version};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A retry may succeed.
    #[error("the database is unavailable: {0}")]
    Unavailable(Arc<str>),
    #[error("the database failed: {0}")]
    Failed(Arc<str>),
    #[error(
        "generation {version} of pool `{pool}` is stored in format {format}, and this version of \
         allot knows formats up to {FORMAT}; upgrade allot"
    )]
    TooNew { pool: String, version: Version, format: i64 },
    #[error("generation {version} of pool `{pool}` is bad: {fault}")]
    Corrupt { pool: String, version: Version, fault: String },
}

impl Error {
    pub fn missing(pool: impl ToString, version: Version) -> Self {
        Self::Corrupt { pool: pool.to_string(), version, fault: "it is missing".into() }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{ColumnDecode, ColumnNotFound, Configuration, Database, Decode, Encode};
        let is_lasting = match &error {
            // SQLSTATE classes for bad data, constraints, and syntax or rights; and SQLITE_ERROR.
            Database(error) => error.code().is_some_and(|code| {
                code == "1"
                    || code.len() == 5
                        && ["22", "23", "42"].iter().any(|class| code.starts_with(class))
            }),
            Configuration(_) | ColumnDecode { .. } | ColumnNotFound(_) | Decode(_) | Encode(_) => {
                true
            }
            _ => false,
        };
        let cause = error.to_string().into();
        if is_lasting { Self::Failed(cause) } else { Self::Unavailable(cause) }
    }
}
