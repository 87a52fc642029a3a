//! Reads the audit trail: generations without their content, by version or by time.

use futures_util::TryStreamExt;
use itertools::Itertools;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

use super::queries::PAGE_BYTES;
use crate::pool::PoolName;
use crate::store::connection::{TransactionMode, transact};
use crate::store::{Entry, Error, Lane, Store, Version};

impl Store {
    /// Reads the entries of some versions, which must be given newest first. It returns fewer if
    /// they are very large.
    pub async fn entries(
        &self,
        pool: &PoolName,
        versions: &[Version],
    ) -> Result<Vec<Entry>, Error> {
        let Some(&oldest) = versions.last() else { return Ok(Vec::new()) };
        // The database stops at the size, so that nothing is sent only to be dropped.
        let sql = format!(
            "SELECT pool, version, format, created_at, actor, reason, action, planner, mass_removal,
                 checkpoint, digest, parent_digest, changes
             FROM pool_generations WHERE pool = $1 AND version IN (
                 SELECT version FROM (
                     SELECT version, SUM(size) OVER (ORDER BY version DESC) - size AS before FROM (
                         SELECT version, octet_length(changes) AS size FROM pool_generations
                         WHERE pool = $1 AND version IN ({})) page) sized
                 WHERE before < {PAGE_BYTES})
             ORDER BY version DESC",
            versions.iter().format(",")
        );
        transact!(self, Lane::Read, TransactionMode::LONG_READ, |connection| async {
            let query = sqlx::query_as::<_, Entry>(AssertSqlSafe(&*sql)).persistent(false);
            let (mut rows, mut entries) = (query.bind(pool.as_str()).fetch(connection), Vec::new());
            loop {
                let due = versions.get(entries.len()).copied().unwrap_or(oldest);
                match rows.try_next().await.map_err(|error| Error::from(error).at(pool, due))? {
                    Some(entry) => entries.push(entry),
                    None => return Ok(entries),
                }
            }
        })
    }

    /// Returns the version that a pool had at a time, up to `newest`, or 0 if it had none yet.
    pub async fn version_at(
        &self,
        pool: &PoolName,
        time: Timestamp,
        newest: Version,
    ) -> Result<Version, Error> {
        let sql = "SELECT created_at FROM pool_generations WHERE pool = $1 AND version = $2";
        // Times rise with the versions, so the key serves as their index.
        transact!(self, Lane::Read, TransactionMode::LONG_READ, |connection| async {
            let (mut made, mut last) = (0, newest);
            while made < last {
                let middle = last - (last - made) / 2;
                let query = sqlx::query_scalar::<_, String>(sql).bind(pool.as_str()).bind(middle);
                let created = query.fetch_optional(&mut *connection).await?;
                let created = created.and_then(|text| text.parse::<Timestamp>().ok());
                if created.ok_or_else(|| Error::missing(pool, middle))? <= time {
                    made = middle;
                } else {
                    last = middle - 1;
                }
            }
            Ok(made)
        })
    }
}
