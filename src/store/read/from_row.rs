//! Reads a generation from either database's row.
//!
//! sqlx could derive this, but its macros would have SQLite and the TLS library compiled twice.

use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{FromRow, Row};

use crate::store::{Entry, Record};

macro_rules! impl_from_row {
    ($row:ty) => {
        impl FromRow<'_, $row> for Entry {
            fn from_row(row: &$row) -> sqlx::Result<Self> {
                Ok(Self {
                    pool: row.try_get("pool")?,
                    version: row.try_get("version")?,
                    format: row.try_get("format")?,
                    created_at: row.try_get("created_at")?,
                    actor: row.try_get("actor")?,
                    reason: row.try_get("reason")?,
                    action: row.try_get("action")?,
                    planner: row.try_get("planner")?,
                    mass_removal: row.try_get("mass_removal")?,
                    checkpoint: row.try_get("checkpoint")?,
                    digest: row.try_get("digest")?,
                    parent_digest: row.try_get("parent_digest")?,
                    changes: row.try_get("changes")?,
                })
            }
        }

        impl FromRow<'_, $row> for Record {
            fn from_row(row: &$row) -> sqlx::Result<Self> {
                Ok(Self { entry: Entry::from_row(row)?, content: row.try_get("content")? })
            }
        }
    };
}

impl_from_row!(SqliteRow);
impl_from_row!(PgRow);
