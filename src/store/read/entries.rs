//! Reads the audit trail: generations without their content, by version or by time.

use std::ops::RangeInclusive;

use futures_util::TryStreamExt;
use itertools::Itertools;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

use crate::plan::Breaks;
use crate::pool::PoolName;
use crate::store::connection::{TransactionMode, transact};
use crate::store::{Entry, Error, Lane, State, Store, Version, rfc_3339};

/// A page of entries ends once their changes pass this size.
const MOST_BYTES: usize = 32 << 20;

const ENTRY_COLUMNS: &str = "pool, version, format, created_at, actor, reason, action, planner,
    mass_removal, checkpoint, digest, parent_digest, changes";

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
            "SELECT {ENTRY_COLUMNS} FROM pool_generations WHERE pool = $1 AND version IN (
                 SELECT version FROM (
                     SELECT version, SUM(size) OVER (ORDER BY version DESC) - size AS before FROM (
                         SELECT version, octet_length(changes) AS size FROM pool_generations
                         WHERE pool = $1 AND version IN ({})) page) sized
                 WHERE before < {MOST_BYTES})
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

    /// Reads a pool's breaks up to a version.
    pub async fn breaks(
        &self,
        lane: Lane,
        pool: &PoolName,
        last: Version,
    ) -> Result<Breaks, Error> {
        // A retirement's changes name every member, and are not needed.
        let columns = ENTRY_COLUMNS
            .replace("changes", "CASE action WHEN 'restore' THEN changes ELSE '' END AS changes");
        let sql = format!(
            "SELECT {columns} FROM pool_generations
             WHERE pool = $1 AND version <= $2 AND action IN ('restore', 'retire') ORDER BY version + 0"
        );
        let entries = transact!(self, lane, TransactionMode::READ, |connection| async {
            let query = sqlx::query_as::<_, Entry>(AssertSqlSafe(&*sql)).bind(pool.as_str());
            Ok(query.bind(last).fetch_all(connection).await?)
        });
        let mut breaks = Breaks::default();
        for entry in entries.map_err(|error| error.at(pool, last))? {
            entry.add_to(&mut breaks);
        }
        Ok(breaks)
    }

    /// Returns the version that a pool had at a time: the one before the first that was made later.
    /// If all of those `among` were, it is the one before them, which may be 0.
    pub async fn version_at(
        &self,
        pool: &PoolName,
        breaks: &Breaks,
        time: Timestamp,
        among: RangeInclusive<Version>,
    ) -> Result<Version, Error> {
        let (oldest, newest) = among.into_inner();
        // The sum keeps the database from going through all rows in the order of their versions.
        let first_later = "SELECT MIN(version + 0) FROM pool_generations
             WHERE pool = $1 AND created_at > $2 AND format < 3";
        let created_at = "SELECT created_at FROM pool_generations WHERE pool = $1 AND version = $2";
        transact!(self, Lane::Read, TransactionMode::LONG_READ, |connection| async {
            let query = sqlx::query_scalar::<_, Option<Version>>(first_later).bind(pool.as_str());
            let query = query.bind(rfc_3339(time.as_millisecond()));
            if let Some(later) = query.fetch_one(&mut *connection).await? {
                return Ok(breaks.at_or_before(newest.min(later - 1)));
            }
            // From format 3 on, times rise with the versions, so the key serves as their index.
            let (mut made, mut last) = (breaks.count_up_to(oldest - 1), breaks.count_up_to(newest));
            while made < last {
                let middle = last - (last - made) / 2;
                let version = breaks.nth(middle);
                let query = sqlx::query_scalar::<_, String>(created_at).bind(pool.as_str());
                let created = query.bind(version).fetch_optional(&mut *connection).await?;
                let created = created.and_then(|text| text.parse::<Timestamp>().ok());
                if created.ok_or_else(|| Error::missing(pool, version))? <= time {
                    made = middle;
                } else {
                    last = middle - 1;
                }
            }
            Ok(breaks.nth(made).min(newest))
        })
    }

    /// Returns a version from before the rollout of a pool's `newest` state, if one is under way.
    pub async fn version_before_rollout(
        &self,
        pool: &PoolName,
        newest: &State,
        first_kept: Version,
    ) -> Result<Option<Version>, Error> {
        let Some(plan) = newest.plan.as_ref().filter(|plan| plan.remaining() > 0) else {
            return Ok(None);
        };
        let time = Timestamp::from_millisecond(plan.rollout().timing.began - 1).unwrap_or_default();
        self.version_at(pool, &newest.breaks, time, first_kept..=newest.version).await.map(Some)
    }
}
