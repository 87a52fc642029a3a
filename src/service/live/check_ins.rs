//! Takes check-ins into memory, flushes them in batches, and reads back those of all replicas.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, Notify};

use super::Clock;
use super::leavers::is_forgotten;
use crate::plan::Millis;
use crate::plan::pacing::{CheckIn, CheckIns, Heard, Sighting};
use crate::pool::{CheckInBody, Id, Period, PoolName};
use crate::service::{
    At, Cost, Error, Freshness, Need, Patience, Pools, Snapshot, Timelines, VitalTasks,
};
use crate::store::{self, Flush, Version};

/// Two flushes are at least this far apart, which is about the most that a crash can lose.
const FLUSH_PAUSE: Duration = Duration::from_millis(250);

pub struct CheckInLog {
    pools: &'static Pools,
    timelines: &'static Timelines,
    pub clock: Clock,
    logs: Mutex<HashMap<PoolName, Arc<PoolLog>>>,
    has_unflushed: Notify,
}

#[derive(Default)]
struct PoolLog {
    unflushed: Mutex<HashMap<Id, Heard>>,
    /// This lock is held through a flush, so that whoever comes next knows that it is over.
    flushing: AsyncMutex<()>,
    /// The stored check-ins, as far as they have been read.
    read: AsyncMutex<(Flush, Arc<CheckIns>)>,
    /// The newest of each producer, here or in the database. A check-in must not wait for `read`.
    sightings: Mutex<HashMap<Id, Arc<Sighting>>>,
}

/// The answer to a check-in.
pub struct Receipt {
    pub version: Version,
    pub repeat: Millis,
    /// This other machine runs under the same name.
    pub rival: Option<String>,
}

impl PoolLog {
    /// Takes a sighting in, and returns it with all that is known of a rival.
    fn sight(&self, producer: &Id, sighting: &Sighting) -> Arc<Sighting> {
        let mut sightings = self.sightings.lock();
        let merged = Arc::new(sighting.merged(sightings.get(producer).map(Arc::as_ref)));
        sightings.insert(producer.clone(), merged.clone());
        merged
    }
}

impl CheckInLog {
    pub async fn start(
        pools: &'static Pools,
        timelines: &'static Timelines,
        patience: &Patience,
        tasks: &mut VitalTasks,
    ) -> Result<&'static Self, Error> {
        let (clock, logs, has_unflushed) = (Clock::unset(), Mutex::default(), Notify::new());
        let check_ins = Box::leak(Box::new(Self { pools, timelines, clock, logs, has_unflushed }));
        patience.insist(async || Ok(check_ins.clock.set_by(&pools.store).await?)).await?;
        tasks.spawn(check_ins.keep_flushing());
        Ok(check_ins)
    }

    /// Notes what a producer says about a version.
    pub async fn check_in(
        &self,
        pool: &PoolName,
        producer: &Id,
        CheckInBody { version, error, machine, uptime_ms }: CheckInBody,
    ) -> Result<Receipt, Error> {
        let mut snapshot = self.pools.snapshot(pool, At::Latest).await?;
        if version > Some(snapshot.version()) || !snapshot.is_in_roster(producer) {
            snapshot = self.pools.find(pool, At::Latest, Freshness::Confirmed).await?.snapshot;
        }
        let (newest, lease) = (snapshot.version(), snapshot.plan()?.document().settings.lease);
        if !snapshot.is_in_roster(producer) && !self.has_left(&snapshot, producer, version).await? {
            snapshot.check_in_roster(producer)?;
        }
        if let Some(version) = version.filter(|version| !(1..=newest).contains(version)) {
            return Err(Error::VersionNotFound { pool: pool.clone(), version, newest });
        }
        if self.pools.is_database_away() {
            return Err(Error::outage("a check-in cannot be stored"));
        }
        let (at, repeat) = (self.clock.now(), CheckIns::repeat(lease));
        let started = at - uptime_ms.unwrap_or(0);
        let sighting = machine.map(|machine| Sighting { machine, started, at, rival: None });
        let sighting = sighting.map(|sighting| self.log(pool).sight(producer, &sighting));
        let rival = sighting.as_ref().and_then(|it| it.living_rival(at)).map(str::to_owned);
        let said = version.map(|version| Heard::checking_in(CheckIn { at, version, error }));
        self.note(
            pool,
            producer,
            Heard { at, repeat: Some(repeat), sighting, ..said.unwrap_or_default() },
        );
        Ok(Receipt { version: newest, repeat, rival })
    }

    /// Tells whether a producer outside the roster may still run a list that the pool once gave it.
    async fn has_left(
        &self,
        snapshot: &Snapshot,
        producer: &Id,
        version: Option<Version>,
    ) -> Result<bool, Error> {
        let (pool, version) = (&snapshot.pool, version.unwrap_or(snapshot.version()));
        let check_ins = self.read(pool).await?;
        let is_heard = check_ins.producers().contains(producer);
        if is_heard || snapshot.state.breaks.that_lost(version).is_some() {
            return Ok(true);
        }
        let (_, timeline) = self.timelines.recent(pool, Need::Running(check_ins)).await?;
        if timeline.lists.departures().contains_key(producer) {
            return Ok(true);
        }
        let is_hashing =
            |it: &Snapshot| it.plan().is_ok_and(|plan| plan.document().settings.answers_any_id());
        match self.pools.snapshot(pool, At::Pinned(version)).await {
            Ok(then) => {
                Ok(then.is_in_roster(producer) || is_hashing(&then) && !is_hashing(snapshot))
            }
            Err(Error::VersionPruned { .. }) => Ok(true),
            Err(Error::VersionNotFound { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Tells whether this replica has been able to take check-ins for so long that a producer's
    /// silence is its own.
    pub fn could_hear_everyone(&self) -> bool {
        self.pools.in_touch_for().as_millis() as Millis >= CheckIns::TIME_TO_BE_HEARD
    }

    /// Renews a lease, and says nothing about any list.
    pub fn renew(&self, pool: &PoolName, producer: &Id) {
        self.note(pool, producer, Heard { at: self.clock.now(), ..Heard::default() });
    }

    fn note(&self, pool: &PoolName, producer: &Id, heard: Heard) {
        self.log(pool).unflushed.lock().entry(producer.clone()).or_default().add(heard);
        self.has_unflushed.notify_one();
    }

    /// Tells whether this replica has taken a check-in for a pool, or has looked for any.
    pub(super) fn has_heard_of(&self, pool: &PoolName) -> bool {
        self.logs.lock().contains_key(pool)
    }

    fn log(&self, pool: &PoolName) -> Arc<PoolLog> {
        self.logs.lock().entry(pool.clone()).or_default().clone()
    }

    fn lease(&self, pool: &PoolName) -> Option<Period> {
        self.pools.in_memory(pool, At::Latest)?.snapshot.plan().ok()?.document().settings.lease
    }

    async fn keep_flushing(&self) -> Infallible {
        let mut is_failing = false;
        loop {
            self.has_unflushed.notified().await;
            let result = self.flush_all().await;
            let was_failing = std::mem::replace(&mut is_failing, result.is_err());
            if let Err(error) = result
                && !was_failing
            {
                tracing::error!(%error, "check-ins are kept in memory until they can be stored");
            }
            tokio::time::sleep(FLUSH_PAUSE).await;
        }
    }

    pub async fn flush_all(&self) -> Result<(), Error> {
        let pools = {
            let logs = self.logs.lock();
            let busy = logs.iter().filter(|(_, log)| !log.unflushed.lock().is_empty());
            Vec::from_iter(busy.map(|(pool, _)| pool.clone()))
        };
        let mut result = Ok(());
        for pool in pools {
            match self.flush(&pool).await {
                Err(error) if error.is_outage() => return Err(error),
                flushed => result = result.and(flushed),
            }
        }
        result
    }

    /// Once it succeeds, all that was noted for the pool before the call is stored.
    pub async fn flush(&self, pool: &PoolName) -> Result<(), Error> {
        let log = self.log(pool);
        let _flushing = log.flushing.lock().await;
        // The flush works on a copy, so that nothing is lost if it fails or its caller leaves.
        let sent = Vec::from_iter(log.unflushed.lock().clone());
        let (store, lease) = (&self.pools.store, self.lease(pool));
        let mut result = store.flush(pool, lease, &sent).await;
        if matches!(result, Err(store::Error::Unencodable(_))) {
            let mut entries = sent.clone();
            entries.iter_mut().for_each(|(_, heard)| escape_texts(heard));
            result = store.flush(pool, lease, &entries).await;
        }
        result.inspect_err(|_| self.has_unflushed.notify_one())?;
        let mut unflushed = log.unflushed.lock();
        for (id, heard) in sent {
            unflushed.entry(id).and_replace_entry_with(|_, now| (now != heard).then_some(now));
        }
        Ok(())
    }

    /// Returns all that this replica has heard of a pool, and all that the others have flushed.
    pub async fn read(&self, pool: &PoolName) -> Result<Arc<CheckIns>, Error> {
        self.flush(pool).await?;
        let (log, store) = (self.log(pool), &self.pools.store);
        let mut read = log.read.lock().await;
        let (window, flush) = store.listening_window(pool, self.lease(pool)).await?;
        let entries =
            if flush == read.0 { Vec::new() } else { store.heard_after(pool, read.0).await? };
        let (mut check_ins, sighted) = (CheckIns::clone(&read.1), log.clone());
        check_ins.window = window;
        if !entries.is_empty() {
            let cost = Cost::of_ids(entries.len());
            let update = move |_: &_| {
                for (producer, heard) in &entries {
                    heard.sighting.iter().for_each(|it| drop(sighted.sight(producer, it)));
                }
                check_ins.replace(entries);
                Ok::<_, Error>(check_ins)
            };
            check_ins = self.pools.workers.run(cost, update).await?;
        }
        *read = (flush, check_ins.into());
        Ok(read.1.clone())
    }

    /// Forgets producers that have left the roster and are silent, so that the table does not grow.
    pub(in crate::service) async fn forget_leavers(&self, pool: &PoolName) -> Result<(), Error> {
        let (log, now) = (self.log(pool), self.clock.now());
        let check_ins = log.read.lock().await.1.clone();
        if check_ins.producers().is_empty() {
            return Ok(());
        }
        let (snapshot, timeline) =
            self.timelines.recent(pool, Need::Running(check_ins.clone())).await?;
        let cost = Cost::of_ids(check_ins.producers().len());
        let find = move |_: &_| {
            let leavers = check_ins.producers().iter().filter(|(id, _)| !snapshot.is_in_roster(id));
            let departure = |id| timeline.lists.departures().get(id).copied();
            let forgotten = leavers.filter(|&(id, heard)| is_forgotten(departure(id), heard, now));
            Ok::<Vec<_>, Error>(forgotten.map(|(id, _)| id.clone()).collect())
        };
        let mut leavers = self.pools.workers.run(cost, find).await?;
        if !leavers.is_empty() {
            let mut read = log.read.lock().await;
            let silent_since = now - CheckIns::ALIVE;
            self.pools.store.forget(pool, &leavers, silent_since).await?;
            leavers.retain(|id| read.1.producers().get(id).is_some_and(|it| it.at <= silent_since));
            let mut sightings = log.sightings.lock();
            leavers.iter().for_each(|producer| drop(sightings.remove(producer)));
            Arc::make_mut(&mut read.1).edit(leavers.into_iter().map(|producer| (producer, None)));
        }
        Ok(())
    }
}

/// Spells a producer's own words in ASCII, for a database whose encoding cannot hold them.
fn escape_texts(heard: &mut Heard) {
    let escape = |text: &mut String| {
        if !text.is_ascii() {
            *text = text.escape_default().collect();
        }
    };
    heard.check_in.iter_mut().filter_map(|said| said.error.as_mut()).for_each(escape);
    if let Some(Sighting { machine, rival, .. }) = heard.sighting.as_mut().map(Arc::make_mut) {
        escape(machine);
        rival.iter_mut().for_each(|(_, rival)| escape(rival));
    }
}
