//! The whole audit trail as JSON Lines, out of one database and into another.

use std::io::{BufRead, Write};

use anyhow::{Context, Result, bail, ensure};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::verify::{Archive, ChainVerifier, Extent};
use crate::store::connection::{TransactionMode, either};
use crate::store::write::commit::{append, set_head};
use crate::store::{Error, Record, Store};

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
        let mut remaining: i64 =
            extents.iter().map(|extent| extent.last_version.max(extent.head_version)).sum();
        let mut digests = Ok(());
        for extent in extents {
            let mut records = self.records(extent);
            for version in 1.. {
                let record = records.try_next().await;
                let Some(record) =
                    record.map_err(|error| Error::from(error).at(&extent.pool, version))?
                else {
                    break;
                };
                remaining -= 1;
                digests = digests.and_then(|()| record.check_digest());
                serde_json::to_writer(&mut output, &Line { remaining, record })?;
                writeln!(output)?;
                progress();
            }
        }
        output.flush()?;
        ensure!(
            remaining == 0,
            "{remaining} generations are missing from the database; run `allot verify`"
        );
        digests.context("the export cannot be imported by this allot")
    }
}

impl Store {
    /// Checks and stores all of an export or none of it, and gives the number of new generations.
    /// `progress` is told how many lines remain.
    pub async fn import(&self, input: impl BufRead, progress: impl Fn(u64)) -> Result<u64> {
        let stored = "SELECT * FROM pool_generations WHERE pool = $1 AND version = $2";
        let mut verifier = ChainVerifier::default();
        let (mut imported, mut expected) = (0, None);
        let mut connection =
            self.database.connect(TransactionMode::WRITE.without_deadline()).await?;
        either!(&mut connection, |transaction| {
            for line in serde_json::Deserializer::from_reader(input).into_iter() {
                let Line { remaining, record } =
                    line.context("the input is not an export of allot")?;
                let entry = &record.entry;
                verifier.judge(&record)?;
                let in_sequence = expected
                    .replace(remaining)
                    .is_none_or(|before| before.checked_sub(1) == Some(remaining));
                ensure!(
                    in_sequence,
                    "lines are missing before generation {} of `{}`",
                    entry.version,
                    entry.pool
                );
                let is_new = append!(transaction, &record, fills_gaps: true);
                if is_new {
                    imported += 1;
                } else {
                    let query =
                        sqlx::query_as::<_, Record>(stored).bind(&entry.pool).bind(entry.version);
                    if query.fetch_optional(&mut *transaction).await?.as_ref() != Some(&record) {
                        bail!(
                            "the database has another generation {} of `{}`; import into an empty one",
                            entry.version,
                            entry.pool
                        );
                    }
                }
                // The head is set even for a row that was there, because the head may be what was
                // lost.
                set_head!(transaction, entry, is_new);
                progress(remaining.unsigned_abs());
            }
            let missing =
                expected.context("the input is empty; check that the export succeeded")?;
            ensure!(missing == 0, "the export is cut short by {missing} lines; export it again");
        });
        connection.commit().await?;
        connection.close().await;
        Ok(imported)
    }
}
