//! Opens the database and starts the parts of the service, however long the database is away.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::database::{CANNOT_OPEN, Storage};
use crate::cli::shared::pool_file::read_submission;
use crate::pool::{PoolName, Submission};
use crate::service::{
    CheckInLog, Edit, Error, Inspector, Patience, PoolSettings, Pools, ProbeLog, Scheduler,
    Timelines, VitalTasks, WriteRequest, Writer,
};
use crate::store::{self, Opening, Origin, Store};

/// A database that takes longer to open is taken to be away, though the attempt goes on.
const PROMPT: Duration = Duration::from_secs(3);

pub type Seeds = BTreeMap<PoolName, Submission>;

pub struct Service {
    pub store: Arc<Store>,
    pub pools: &'static Pools,
    pub writer: &'static Writer,
    pub inspector: &'static Inspector,
}

pub struct Startup {
    pub storage: Storage,
    pub settings: PoolSettings,
    pub seeds: Seeds,
    pub shutdown: CancellationToken,
}

impl Startup {
    pub async fn run(self, patience: &Patience, tasks: &mut VitalTasks) -> Result<Service> {
        let Self { storage, settings, seeds, shutdown } = self;
        let (store, cache_bytes) = (open(&storage, patience).await?, settings.cache_bytes);
        let pools = Pools::load_all(store.clone(), settings, shutdown, patience, tasks).await?;
        let timelines = Timelines::new(pools, cache_bytes);
        let check_ins = CheckInLog::start(pools, timelines, patience, tasks).await?;
        let probes = ProbeLog::new(pools, timelines, &check_ins.clock);
        let writer = Writer::new(pools, check_ins, probes, timelines);
        let inspector = Inspector::new(pools, check_ins, probes, timelines);
        for (pool, submission) in &seeds {
            let created = patience.insist(|| create_if_new(writer, pool, submission)).await;
            created.with_context(|| format!("cannot create pool `{pool}`"))?;
        }
        Scheduler::start(pools, writer, inspector, tasks);
        Ok(Service { store, pools, writer, inspector })
    }
}

async fn open(storage: &Storage, patience: &Patience) -> Result<Arc<Store>> {
    let database = storage.database()?;
    let attempt = async || Ok(Store::open(database.clone(), Opening::Write).await?);
    let mut opening = pin!(patience.insist(attempt));
    let opened = match timeout(PROMPT, &mut opening).await {
        Ok(opened) => opened,
        Err(_) => {
            patience.begin_to_wait(&Error::outage("it does not answer"));
            opening.await
        }
    };
    opened.context(CANNOT_OPEN)
}

/// Reads the `--pool` files, each under the name of the pool that it would create.
pub fn read_seeds(files: &[PathBuf]) -> Result<Seeds> {
    let mut seeds = BTreeMap::new();
    for file in files {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let name = stem
            .parse()
            .with_context(|| format!("a pool is named after its file, {}", file.display()))?;
        seeds.insert(name, read_submission(file)?);
    }
    ensure!(
        seeds.len() == files.len(),
        "two --pool files would give the same pool name; rename one"
    );
    Ok(seeds)
}

/// Creates a pool, unless it has ever existed.
async fn create_if_new(
    writer: &'static Writer,
    pool: &PoolName,
    submission: &Submission,
) -> Result<(), Error> {
    let origin = Origin {
        actor: "serve".into(),
        reason: Some("created from --pool".into()),
        mass_removal: false,
    };
    let request = WriteRequest {
        if_version: Some(0),
        ..WriteRequest::new(pool.clone(), Edit::Put(submission.clone()), origin)
    };
    match writer.write(request, ()).await {
        Ok((outcome, ())) => {
            for warning in &outcome.warnings {
                tracing::warn!(%pool, "{}", warning.detail);
            }
        }
        Err(
            Error::PreconditionFailed(_)
            | Error::Store(store::Error::TooNew { .. } | store::Error::Corrupt { .. }),
        ) => {
            tracing::info!(%pool, "the pool has a history, so its file is not used; publish changes with `allot apply`");
        }
        Err(error) => return Err(error),
    }
    Ok(())
}
