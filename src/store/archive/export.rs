//! Writes the whole audit trail out.

use std::io::Write;

use anyhow::{Context, Result, bail};
use futures_util::TryStreamExt;

use super::line::Line;
use super::verify::{Archive, Extent};
use crate::store::Error;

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
            let (mut records, mut version) = (self.records(extent), extent.first_kept - 1);
            while let Some(record) = (records.try_next().await)
                .map_err(|error| Error::from(error).at(&extent.pool, version + 1))?
            {
                if record.entry.parent_version() != version {
                    missing.get_or_insert((&extent.pool, version + 1));
                }
                (remaining, version) = (remaining - 1, record.entry.version);
                digests = digests.and_then(|()| record.check_digest());
                let pruned = version == extent.first_kept && version > 1;
                Line { remaining, pruned, record }.write(&mut output)?;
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
