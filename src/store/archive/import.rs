//! Stores exports, and joins the archives of a pruned pool to what was kept of it.

use std::collections::BTreeMap;
use std::io::BufRead;

use anyhow::{Result, ensure};
use sqlx::AssertSqlSafe;

use super::line::Line;
use crate::store::connection::{Connection, TransactionMode, either};
use crate::store::restores::FLAGGED;
use crate::store::write::commit::append;
use crate::store::{Error, Record, Store, Version};

/// What an import did.
#[derive(Default)]
pub struct Imported {
    /// The number of generations that the database lacked.
    pub generations: u64,
    /// The pools that now end where the export does, and did not before.
    pub restored: Vec<String>,
    /// The pools of which the database has later generations than the export.
    pub ahead: Vec<String>,
}

/// What the input had of one pool.
#[derive(Default)]
struct Span {
    /// The last generation, and whether the database lacked it.
    version: Version,
    digest: String,
    is_new: bool,
    /// The versions that came without the generations before them.
    cuts: Vec<Version>,
}

impl Store {
    /// Checks and stores all of the input or none of it. `progress` is told how many lines remain.
    pub async fn import(&self, input: impl BufRead, progress: impl Fn(u64)) -> Result<Imported> {
        let (mut spans, mut imported) = (BTreeMap::<String, Span>::new(), Imported::default());
        let mut connection =
            self.database.connect(TransactionMode::WRITE.without_deadline()).await?;
        for line in Line::read_all(input) {
            let Line { remaining, pruned, record } = line?;
            let is_new = store_unless_there(&mut connection, &record, pruned).await?;
            imported.generations += u64::from(is_new);
            let (version, span) =
                (record.entry.version, spans.entry(record.entry.pool).or_default());
            span.cuts.extend(pruned.then_some(version));
            if version > span.version {
                (span.version, span.digest, span.is_new) = (version, record.entry.digest, is_new);
            }
            progress(remaining.unsigned_abs());
        }
        for (pool, span) in spans {
            self.settle_head(&mut connection, pool, span, &mut imported).await?;
        }
        connection.commit().await?;
        connection.close().await;
        Ok(imported)
    }

    /// Makes the end of the input its pool's head, unless the database is further on.
    async fn settle_head(
        &self,
        connection: &mut Connection,
        pool: String,
        Span { version, digest, is_new, mut cuts }: Span,
        imported: &mut Imported,
    ) -> Result<()> {
        let ends =
            "SELECT MIN(version), MAX(version), (SELECT version FROM pool_heads WHERE pool = $1),
                 COALESCE((SELECT first_kept FROM pool_heads WHERE pool = $1), 1)
             FROM pool_generations WHERE pool = $1";
        let (first_row, last_row, head, old_cut): (Version, Version, Option<Version>, Version) =
            either!(&mut *connection, |connection| {
                sqlx::query_as(ends).bind(&pool).fetch_one(connection).await
            })
            .map_err(Error::from)?;
        cuts.push(old_cut);
        for &cut in cuts.iter().filter(|&&cut| cut > first_row) {
            check_is_joined(connection, &pool, cut).await?;
        }
        let first_kept = if cuts.contains(&first_row) { first_row } else { 1 };

        if last_row > version || head > Some(version) && !is_new {
            imported.ahead.extend((first_kept >= old_cut).then(|| pool.clone()));
        } else {
            // To put back a lost head, or the lost row that the head names, is a repair and no restore.
            let is_restored = is_new && head != Some(version);
            let set_head = format!(
                "INSERT INTO pool_heads AS old (pool, version, digest, database_id)
                 VALUES ($1, $2, $3, COALESCE($4, {}))
                 ON CONFLICT (pool) DO UPDATE SET version = $2, digest = $3, database_id = COALESCE($4, old.database_id)",
                self.database.id()
            );
            either!(&mut *connection, |connection| {
                let query =
                    sqlx::query(AssertSqlSafe(set_head)).bind(&pool).bind(version).bind(digest);
                query.bind(is_restored.then_some(FLAGGED)).execute(connection).await.map(drop)
            })
            .map_err(Error::from)?;
            imported.restored.extend(is_restored.then(|| pool.clone()));
        }
        let set_first =
            "UPDATE pool_heads SET first_kept = $2 WHERE pool = $1 AND first_kept <> $2";
        let set = either!(connection, |connection| {
            sqlx::query(set_first).bind(&pool).bind(first_kept).execute(connection).await.map(drop)
        });
        Ok(set.map_err(Error::from)?)
    }
}

/// Fails unless the generation at which a pool was once cut follows the one before it.
async fn check_is_joined(connection: &mut Connection, pool: &str, cut: Version) -> Result<()> {
    let sql = "SELECT EXISTS (SELECT 1 FROM pool_generations parent JOIN pool_generations child
             ON child.pool = $1 AND child.version = $2 AND child.parent_digest = parent.digest
         WHERE parent.pool = $1 AND parent.version = $2 - 1)";
    let is_joined: bool = either!(connection, |connection| {
        sqlx::query_scalar(sql).bind(pool).bind(cut).fetch_one(connection).await
    })
    .map_err(Error::from)?;
    ensure!(
        is_joined,
        "`{pool}` would lack the generation that {cut} follows; join all the archives up to there, \
         as with `cat`, and import them together"
    );
    Ok(())
}

/// Returns whether the generation was new. It fails if the database has another history there. One
/// that follows `pruned` generations is stored without them.
async fn store_unless_there(
    connection: &mut Connection,
    record: &Record,
    pruned: bool,
) -> Result<bool> {
    let next =
        "SELECT * FROM pool_generations WHERE pool = $1 AND version > $2 ORDER BY version LIMIT 1";
    let (entry, parent) = (&record.entry, record.entry.parent_version());
    either!(connection, |connection| {
        let query = sqlx::query_as::<_, Record>(next).bind(&entry.pool).bind(parent);
        let next = query.fetch_optional(&mut *connection).await?;
        if next.as_ref() == Some(record) {
            return Ok(false);
        }
        let has_room = next.is_none_or(|next| next.entry.parent_version() >= entry.version);
        ensure!(
            has_room
                && append!(connection, record, parent: if pruned { 0 } else { parent }, fills_gaps: true),
            "the database has another generation {} of `{}`, or has gone on without it; \
             import into an empty one",
            entry.version,
            entry.pool
        );
    });
    Ok(true)
}
