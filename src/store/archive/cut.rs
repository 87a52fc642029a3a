//! Decides how much of a pool's history may be pruned.

use std::fmt;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use crate::plan::Moment;
use crate::plan::pacing::{CheckIns, Facts};
use crate::pool::{Id, OutState, PoolName};
use crate::store::{Error, Lane, State, Store, Version};

pub struct Cut {
    /// The pool's oldest version now.
    pub first_kept: Version,
    /// The pool can start at this checkpoint.
    pub checkpoint: Version,
    /// The oldest version that must stay, and why.
    pub needed: (Version, Hold),
    /// The check-ins of these were made to an earlier pool of this name. Once its retirement is
    /// pruned, nothing would tell so.
    pub(super) outdated: Vec<Id>,
    pub(super) retirement: Option<Moment>,
}

/// Why a version must stay. It reads as the end of a sentence about that version.
pub enum Hold {
    Time,
    Producer(Id),
    Reporter(Id),
    Consumer(Id),
    Rollout,
    Retirement,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time => write!(f, "was in force at that time"),
            Self::Producer(id) => write!(f, "is the last that `{id}` is known to run"),
            Self::Reporter(id) => write!(f, "is the one that `{id}` reports on"),
            Self::Consumer(id) => write!(f, "took `{id}` out, which is still out"),
            Self::Rollout => write!(f, "is where the rollout under way began"),
            Self::Retirement => write!(f, "is the last before the pool was retired"),
        }
    }
}

impl Store {
    /// Finds the newest checkpoint that leaves the version in force at a time, and all that is in use.
    pub async fn find_cut(&self, pool: &PoolName, time: Timestamp) -> Result<Cut> {
        let head = self.heads(Some(std::slice::from_ref(pool))).await?.pop();
        let (_, head) = head.with_context(|| format!("there is no pool `{pool}`"))?;
        let (first_kept, state) = (head.first_kept, self.state_at(pool, head.version).await?);
        ensure!(state.is_at(&head), Error::head_mismatch(pool, head.version));

        let in_force =
            self.version_at(pool, &state.breaks, time, first_kept..=head.version).await?;
        let mut holds = self.holds_of_plan(pool, &state, first_kept).await?;
        let (now, mut check_ins) = (self.now().await?, CheckIns::default());
        check_ins.replace(self.heard_after(pool, 0).await?);
        let facts =
            Facts { check_ins: &check_ins, breaks: &state.breaks, now, version: head.version };
        let mut outdated = Vec::new();
        for (id, heard) in check_ins.producers().iter() {
            // A check-in that a restore has put in doubt holds too, so that the restore stays.
            let confirmed = heard.confirmed.filter(|&it| !state.breaks.has_retired(it));
            let last = facts.last_check_in(id).map(|it| it.version);
            match confirmed.map(|it| it.version).into_iter().chain(last).min() {
                Some(version) => holds.push((version, Hold::Producer(id.clone()))),
                None => outdated.extend(heard.check_in.as_ref().map(|_| id.clone())),
            }
        }
        let reports = self.reports(pool, None, now).await?.parse().into_iter();
        holds.extend(reports.map(|(name, report)| (report.version, Hold::Reporter(name))));

        let older = holds.into_iter().filter(|&(version, _)| version < in_force);
        let needed = older.min_by_key(|&(version, _)| version).unwrap_or((in_force, Hold::Time));
        let checkpoint = self.checkpoint_up_to(pool, needed.0).await?.unwrap_or(first_kept);
        Ok(Cut { first_kept, checkpoint, needed, outdated, retirement: state.breaks.retirement })
    }

    async fn holds_of_plan(
        &self,
        pool: &PoolName,
        state: &State,
        first_kept: Version,
    ) -> Result<Vec<(Version, Hold)>, Error> {
        let Some(plan) = &state.plan else {
            let retirement = state.breaks.retirement.map_or(state.version, |it| it.version);
            return Ok(vec![(retirement - 1, Hold::Retirement)]);
        };
        let consumers = plan.document().consumers.iter();
        let out = consumers.flat_map(|(id, it)| it.out_states().map(|state| (id.clone(), state)));
        let absent = plan.drains().absent.iter().map(|(id, _)| (id.clone(), OutState::Drained));
        let causes = self.causes(pool, state.version, out.chain(absent).collect()).await?;
        let causes =
            causes.into_iter().map(|((id, _), (cause, _))| (cause.version, Hold::Consumer(id)));
        let rollout = self.version_before_rollout(pool, state, first_kept).await?;
        Ok(causes.chain(rollout.map(|version| (version, Hold::Rollout))).collect())
    }

    async fn state_at(&self, pool: &PoolName, version: Version) -> Result<State, Error> {
        let span = self.span_to(Lane::Read, pool, 0, version).await?;
        let replayed = State::replay(None, &self.rows(Lane::Read, pool, span).await?)?;
        let state = replayed.ok_or_else(|| Error::missing(pool, version))?.state;
        Ok(State { breaks: self.breaks(Lane::Read, pool, version).await?.into(), ..state })
    }
}
