//! The whole audit trail as JSON Lines, out of one database and into another.

use std::io::{BufRead, Write};

use anyhow::{Context, Result, bail, ensure};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::verify::{Archive, ChainVerifier, Extent};
use crate::store::connection::{Connection, TransactionMode, either};
use crate::store::restores::FLAGGED;
use crate::store::write::commit::append;
use crate::store::{Error, Record, Store, Version};

#[derive(Serialize, Deserialize)]
struct Line {
    /// The number of lines that follow, so that an export that was cut short cannot pass for a
    /// whole one.
    remaining: i64,
    #[serde(flatten)]
    record: Record,
}

impl Archive {
    /// Writes out even a damaged trail, for what can be saved of it, and then fails.
    pub async fn export(
        &mut self,
        extents: &[Extent],
        mut output: impl Write,
        progress: impl Fn(),
    ) -> Result<()> {
        // A lost end counts as a line, so that an export without it cannot pass for a whole one.
        let lacks_end = |extent: &Extent| extent.head_version > extent.last_version;
        let mut remaining: i64 =
            extents.iter().map(|extent| extent.generations + i64::from(lacks_end(extent))).sum();
        let (mut missing, mut digests) = (None, Ok(()));
        for extent in extents {
            let (mut records, mut version) = (self.records(extent), 0);
            while let Some(record) = (records.try_next().await)
                .map_err(|error| Error::from(error).at(&extent.pool, version + 1))?
            {
                if record.entry.parent_version() != version {
                    missing.get_or_insert((&extent.pool, version + 1));
                }
                (remaining, version) = (remaining - 1, record.entry.version);
                digests = digests.and_then(|()| record.check_digest());
                serde_json::to_writer(&mut output, &Line { remaining, record })?;
                writeln!(output)?;
                progress();
            }
            if lacks_end(extent) {
                missing.get_or_insert((&extent.pool, extent.head_version));
            }
        }
        output.flush()?;
        if let Some((pool, version)) = missing {
            bail!(
                "generation {version} of `{pool}` is missing from the database; run `allot verify`"
            );
        }
        digests.context("the export cannot be imported by this allot")
    }
}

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

/// The last generation of a pool in an export.
struct End {
    pool: String,
    version: Version,
    digest: String,
    is_new: bool,
}

impl Store {
    /// Checks and stores all of an export or none of it. `progress` is told how many lines remain.
    pub async fn import(&self, input: impl BufRead, progress: impl Fn(u64)) -> Result<Imported> {
        let (mut verifier, mut imported) = (ChainVerifier::default(), Imported::default());
        let (mut ends, mut expected) = (Vec::<End>::new(), None);
        let mut connection =
            self.database.connect(TransactionMode::WRITE.without_deadline()).await?;
        for line in serde_json::Deserializer::from_reader(input).into_iter() {
            let Line { remaining, record } = line.context("the input is not an export of allot")?;
            verifier.judge(&record)?;
            let (pool, version) = (record.entry.pool.clone(), record.entry.version);
            let in_sequence = expected
                .replace(remaining)
                .is_none_or(|before| before.checked_sub(1) == Some(remaining));
            ensure!(in_sequence, "lines are missing before generation {version} of `{pool}`");
            let is_new = store_unless_there(&mut connection, &record).await?;
            imported.generations += u64::from(is_new);
            ends.pop_if(|end| end.pool == pool);
            ends.push(End { pool, version, digest: record.entry.digest, is_new });
            progress(remaining.unsigned_abs());
        }
        let missing = expected.context("the input is empty; check that the export succeeded")?;
        ensure!(missing == 0, "the export is cut short by {missing} lines; export it again");
        for end in ends {
            self.settle_head(&mut connection, end, &mut imported).await?;
        }
        connection.commit().await?;
        connection.close().await;
        Ok(imported)
    }

    /// Makes the end of an export its pool's head, unless the database is further on.
    async fn settle_head(
        &self,
        connection: &mut Connection,
        End { pool, version, digest, is_new }: End,
        imported: &mut Imported,
    ) -> Result<(), Error> {
        let ends = "SELECT MAX(version), (SELECT version FROM pool_heads WHERE pool = $1)
             FROM pool_generations WHERE pool = $1";
        let (last_row, head): (Version, Option<Version>) =
            either!(&mut *connection, |connection| {
                sqlx::query_as(ends).bind(&pool).fetch_one(connection).await
            })?;
        if last_row > version || head > Some(version) && !is_new {
            imported.ahead.push(pool);
            return Ok(());
        }
        // To put back a lost head, or the lost row that the head names, is a repair and no restore.
        let is_restored = is_new && head != Some(version);
        let set_head = format!(
            "INSERT INTO pool_heads AS old (pool, version, digest, database_id)
             VALUES ($1, $2, $3, COALESCE($4, {}))
             ON CONFLICT (pool) DO UPDATE SET version = $2, digest = $3, database_id = COALESCE($4, old.database_id)",
            self.database.id()
        );
        either!(connection, |connection| {
            let query = sqlx::query(AssertSqlSafe(set_head)).bind(&pool).bind(version).bind(digest);
            query.bind(is_restored.then_some(FLAGGED)).execute(connection).await.map(drop)
        })?;
        imported.restored.extend(is_restored.then_some(pool));
        Ok(())
    }
}

/// Returns whether the generation was new. It fails if the database has another history there.
async fn store_unless_there(connection: &mut Connection, record: &Record) -> Result<bool> {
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
            has_room && append!(connection, record, fills_gaps: true),
            "the database has another generation {} of `{}`, or has gone on without it; \
             import into an empty one",
            entry.version,
            entry.pool
        );
    });
    Ok(true)
}
