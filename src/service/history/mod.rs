//! Searches a pool's audit trail. The rows come from the database, and what they do not say
//! themselves from a timeline: a `whole` one for a search, and a `recent` one for the present.

mod generation;
mod out;
mod peaks;
mod progress;
mod recent;
mod summaries;
mod timelines;
mod trend;
mod whole;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub use generation::{Generation, ListShift, MOST_CAUSES};
use jiff::{SignedDuration, Timestamp};
pub use out::OutGroup;
pub use peaks::Peak;
pub use progress::Progress;
use progress::Tracker;
pub use recent::Need;
pub use timelines::Timelines;
pub use trend::{Mark, MarkKind, Trend};

use super::{At, Cost, Error};
use crate::plan::Breaks;
use crate::pool::{Id, PoolName};
use crate::store::{self, Entry, Run, Selection, Timeline, Version};

#[derive(Default)]
pub struct Search {
    pub at: At,
    pub before: Option<Version>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub selection: Selection,
    /// A run of routine generations counts as one, unless there is a selection.
    pub folds: bool,
    pub limit: usize,
}

/// Some generations, newest first.
pub struct Excerpt {
    /// The search's `at` stood for this version.
    pub version: Version,
    /// The `before` that gives the next ones, if there are any.
    pub next: Option<Version>,
    rows: Vec<(Entry, Option<Run>)>,
    timeline: Arc<Timeline>,
    producer: Option<Id>,
    /// Only a search of the present tells how far rollouts have got.
    tracker: Option<Tracker>,
    cost_of_tracking: Cost,
}

impl Timelines {
    pub async fn search(&'static self, pool: &PoolName, search: Search) -> Result<Excerpt, Error> {
        let version = self.pools.version(pool, search.at).await?;
        let breaks = self.pools.breaks(pool);
        let (plan, timeline) = match self.whole(pool, search.selection.producer.clone()).await {
            Ok((newest, timeline)) => (newest.state.plan.clone(), timeline),
            // The rows that are sound must stay readable, to find out what happened to the others.
            Err(error) if error.is_damage() && search.selection.is_all() => Default::default(),
            Err(error) => return Err(error),
        };
        let within = self.range(pool, &breaks, version, &search).await?;
        let cost_of_tracking =
            Cost::of_reading(plan.as_deref().filter(|plan| plan.remaining() > 0));
        let tracker = (search.at == At::Latest).then(|| Tracker::new(plan));
        let (producer, limit) = (search.selection.producer.clone(), search.limit);
        let (past, cost) = (timeline.clone(), Cost::of_ids(timeline.journal.lines().len() / 16));
        let choose = move |_: &_| Ok::<_, Error>(search.choose(&past, &breaks, within));
        let chosen = self.pools.workers.run(cost, choose).await?;
        let versions: Vec<_> = chosen.iter().take(limit).map(|&(version, _)| version).collect();
        let entries = self.pools.store.entries(pool, &versions).await?;

        let mut chosen = chosen.into_iter();
        let rows = entries.into_iter().filter_map(|entry| {
            let (_, run) = chosen.find(|&(version, _)| version == entry.version)?;
            Some((entry, run))
        });
        let rows = rows.collect();
        let next = chosen.next().map(|(version, _)| version + 1);
        Ok(Excerpt { version, next, rows, timeline, producer, tracker, cost_of_tracking })
    }

    pub async fn generation(&'static self, pool: &PoolName, at: At) -> Result<Excerpt, Error> {
        let excerpt = self.search(pool, Search { at, limit: 1, ..Search::default() }).await?;
        match excerpt.is_empty() {
            true => Err(store::Error::missing(pool, excerpt.version).into()),
            false => Ok(excerpt),
        }
    }

    async fn range(
        &self,
        pool: &PoolName,
        breaks: &Breaks,
        version: Version,
        search: &Search,
    ) -> Result<RangeInclusive<Version>, Error> {
        let (store, first_kept) = (&self.pools.store, self.pools.first_kept(pool));
        let mut last = search.before.map_or(version, |before| version.min(before - 1));
        if let Some(until) = search.until {
            last = store.version_at(pool, breaks, until, first_kept..=last).await?;
        }
        let just_before = |time: Timestamp| time.checked_sub(SignedDuration::from_nanos(1)).ok();
        let first = match search.since.and_then(just_before) {
            Some(time) => store.version_at(pool, breaks, time, first_kept..=last).await? + 1,
            None => first_kept,
        };
        Ok(first.max(first_kept).max(search.selection.rollout_of.unwrap_or(0))..=last)
    }
}

impl Search {
    /// Chooses one generation more than the limit, if there are that many.
    fn choose(
        &self,
        timeline: &Timeline,
        breaks: &Breaks,
        within: RangeInclusive<Version>,
    ) -> Vec<(Version, Option<Run>)> {
        let (folds, oldest) = (self.folds && self.selection.is_all(), *within.start());
        let (mut chosen, mut folded_from) = (Vec::new(), Version::MAX);
        for version in timeline.select(&self.selection, breaks, within) {
            if chosen.len() > self.limit {
                break;
            } else if version < folded_from {
                let run = folds.then(|| timeline.journal.run(version, oldest)).flatten();
                folded_from = run.as_ref().map_or(version, |run| run.first);
                chosen.push((version, run));
            }
        }
        chosen
    }
}

impl Excerpt {
    /// Returns the cost of going through [`Self::generations`].
    pub fn cost(&self) -> Cost {
        Cost::of_bytes(self.rows.iter().map(|(entry, _)| entry.changes.len()).sum())
            .max(self.cost_of_tracking)
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn generations(self) -> impl Iterator<Item = Result<Generation, Error>> {
        let Self { rows, timeline, producer, tracker, .. } = self;
        rows.into_iter().map(move |(entry, run)| {
            let generation = Generation::new(entry, run, &timeline, &producer)?;
            let progress =
                tracker.as_ref().and_then(|it| it.progress_of(&timeline, generation.version));
            Ok(Generation { progress, ..generation })
        })
    }

    /// Returns how far a write's change has got, if it left lists to a rollout.
    pub fn progress_of(&self, write: Version) -> Option<Progress> {
        self.tracker.as_ref()?.progress_of(&self.timeline, write)
    }

    /// Tells whether the producer that was asked for gets a hashed list, and never had one on record.
    pub fn is_of_a_hashed_producer(&self) -> bool {
        let lists = &self.timeline.lists;
        lists.was_hashing(self.version)
            && self.producer.as_ref().is_some_and(|id| lists.versions_of(id).next().is_none())
    }

    /// Returns what [`Timelines::generation`] found.
    pub fn only(self) -> Result<Generation, Error> {
        self.generations().next().unwrap_or_else(|| Err(Error::Bug("no generation".into())))
    }
}
