//! Proves that the stored history is whole.

use futures_util::TryStreamExt;
use futures_util::stream::BoxStream;
use sqlx::AssertSqlSafe;

use crate::plan::Changes;
use crate::store::connection::{Connection, TransactionMode, either};
use crate::store::schema::{SchemaObject, exists};
use crate::store::{Error, Record, Replayed, State, Store, Version};

/// Where a pool's chain should end, and where it does.
pub struct Extent {
    pub pool: String,
    /// The generations before this one have been pruned.
    pub first_kept: Version,
    pub(super) head_version: Version,
    head_digest: String,
    pub(super) last_version: Version,
    /// The number of rows.
    pub generations: i64,
}

/// Judges one pool's generations as they come, oldest first.
pub struct ChainVerifier {
    pool: String,
    first_kept: Version,
    state: Option<State>,
}

impl ChainVerifier {
    pub fn new(pool: &str, first_kept: Version) -> Self {
        Self { pool: pool.to_owned(), first_kept, state: None }
    }

    pub fn judge(&mut self, record: &Record) -> Result<(), Error> {
        let entry = &record.entry;
        if self.state.is_none() && self.first_kept > 1 {
            // What it changed can be checked only together with the archive.
            let first = (entry.version == self.first_kept).then(|| std::slice::from_ref(record));
            let replayed = State::replay(None, first.unwrap_or_default())?;
            self.state = Some(replayed.ok_or_else(|| self.missing_next())?.state);
            return Ok(());
        }
        if entry.parent_version() != self.version() {
            return Err(self.missing_next());
        }
        let parent = self.state.as_ref();
        let Some(Replayed { state, diff }) = State::replay(parent, std::slice::from_ref(record))?
        else {
            return Err(self.missing_next());
        };
        if entry.parent_digest.as_ref() != parent.map(|parent| &parent.digest) {
            return Err(entry.corrupt("it does not follow the generation before it"));
        }
        if entry.restore().is_some() && record.delta()?.is_some() {
            return Err(entry.corrupt("it is a restore, and changes the pool"));
        }
        let shown = match &diff {
            Some(diff) => Changes::of(diff),
            None => Changes::between(parent.and_then(|parent| parent.plan.as_ref()), None),
        };
        if entry.changes()? != shown {
            return Err(entry.corrupt("its lists do not show the changes that it records"));
        }
        self.state = Some(state);
        Ok(())
    }

    fn version(&self) -> Version {
        self.state.as_ref().map_or(self.first_kept - 1, |state| state.version)
    }

    fn missing_next(&self) -> Error {
        Error::missing(&self.pool, self.version() + 1)
    }
}

/// A connection of its own, for going through the whole history.
pub struct Archive(Connection);

impl Store {
    pub async fn archive(&self) -> Result<Archive, Error> {
        self.database.connect(TransactionMode::READ.without_deadline()).await.map(Archive)
    }
}

impl Archive {
    pub async fn close(self) {
        self.0.close().await;
    }

    /// Reads every pool's extent. All that an archive reads is of one moment, so servers may go on
    /// writing, and a prune may go on removing.
    pub async fn extents(&mut self) -> Result<Vec<Extent>, Error> {
        // A backup is read as it is, and may be of a release that could not prune.
        let can_prune =
            exists(&mut self.0, SchemaObject::column("pool_heads", "first_kept")).await?;
        let sql = format!(
            "SELECT pool, version, digest, {},
                 COALESCE((SELECT MAX(version) FROM pool_generations WHERE pool = h.pool), 0),
                 (SELECT COUNT(*) FROM pool_generations WHERE pool = h.pool)
             FROM pool_heads h
             UNION ALL SELECT pool, 0, '', 1, MAX(version), COUNT(*) FROM pool_generations
             WHERE pool NOT IN (SELECT pool FROM pool_heads) GROUP BY pool",
            if can_prune { "first_kept" } else { "CAST(1 AS BIGINT)" }
        );
        let rows = either!(&mut self.0, |connection| sqlx::query_as(AssertSqlSafe(sql))
            .fetch_all(connection)
            .await)?;
        let extent = |(pool, head_version, head_digest, first_kept, last_version, generations)| {
            Extent { pool, first_kept, head_version, head_digest, last_version, generations }
        };
        let mut extents = Vec::from_iter(rows.into_iter().map(extent));
        extents.sort_by(|a, b| a.pool.cmp(&b.pool));
        Ok(extents)
    }

    pub(super) fn records<'a>(
        &'a mut self,
        extent: &'a Extent,
    ) -> BoxStream<'a, sqlx::Result<Record>> {
        let sql =
            "SELECT * FROM pool_generations WHERE pool = $1 AND version <= $2 ORDER BY version";
        either!(&mut self.0, |connection| sqlx::query_as(sql)
            .bind(&extent.pool)
            .bind(extent.last_version)
            .fetch(connection))
    }

    /// Rebuilds and checks every version of a pool. The error names the first bad one.
    pub async fn verify(&mut self, extent: &Extent, progress: impl Fn()) -> Result<(), Error> {
        let mut verifier = ChainVerifier::new(&extent.pool, extent.first_kept);
        let mut records = self.records(extent);
        while let Some(record) = (records.try_next().await)
            .map_err(|error| Error::from(error).at(&extent.pool, verifier.version() + 1))?
        {
            verifier.judge(&record)?;
            let entry = &record.entry;
            if entry.version > extent.head_version
                || entry.version == extent.head_version && entry.digest != extent.head_digest
            {
                return Err(Error::head_mismatch(&entry.pool, entry.version));
            }
            progress();
        }
        if verifier.version() < extent.head_version { Err(verifier.missing_next()) } else { Ok(()) }
    }
}
