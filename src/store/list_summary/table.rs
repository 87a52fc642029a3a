//! The table `pool_list_summaries`, which is outside the audit chain.

use crate::pool::PoolName;
use crate::store::connection::{TransactionMode, transact};
use crate::store::{Error, Lane, Store};

impl Store {
    /// Returns the length of a pool's stored summary, if it has one.
    pub async fn list_summary_size(&self, pool: &PoolName) -> Result<Option<usize>, Error> {
        let sql =
            "SELECT CAST(octet_length(summary) AS BIGINT) FROM pool_list_summaries WHERE pool = $1";
        transact!(self, Lane::Read, TransactionMode::LONG_READ, |connection| async {
            let query = sqlx::query_scalar::<_, i64>(sql).bind(pool.as_str());
            Ok(query.fetch_optional(connection).await?.map(|bytes| bytes as usize))
        })
    }

    /// Reads a summary of about this many `bytes`.
    pub async fn list_summary(&self, pool: &PoolName, bytes: usize) -> Result<String, Error> {
        let sql = "SELECT summary FROM pool_list_summaries WHERE pool = $1";
        transact!(self, Lane::Read, TransactionMode::READ.moving(bytes), |connection| async {
            let query = sqlx::query_scalar(sql).bind(pool.as_str());
            Ok(query.fetch_optional(connection).await?.unwrap_or_default())
        })
    }

    /// Replaces a pool's summary. Whichever replica comes last may win, since any summary will do.
    pub async fn store_list_summary(&self, pool: &PoolName, row: &str) -> Result<(), Error> {
        let sql = "INSERT INTO pool_list_summaries (pool, summary) VALUES ($1, $2)
             ON CONFLICT (pool) DO UPDATE SET summary = excluded.summary";
        transact!(self, Lane::Write, TransactionMode::WRITE.moving(row.len()), |connection| async {
            sqlx::query(sql).bind(pool.as_str()).bind(row).execute(connection).await?;
            Ok(())
        })
    }
}
