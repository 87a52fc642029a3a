//! Who holds a rollout up.

use std::fmt::{self, Display};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{CheckIns, Facts};
use crate::plan::state::{Millis, Plan, Wait};
use crate::pool::{Cases, Id, counted};

/// A producer that goes on checking in for its old list is late after this long. That leaves time
/// for a long `--splay` and a slow command.
const SLOWEST: Millis = 15 * 60_000;

/// All lists are sorted, and a producer may be in several.
#[derive(Default)]
pub struct Blockers<'a> {
    /// Each of these holds a place in the batch, because it has not confirmed its new list.
    pub unconfirmed: Vec<&'a Id>,
    /// Any of these halts the rollout, because it has reported an error since its list changed.
    pub failed: Vec<&'a Id>,
    /// Any of these halts it too, because it is long overdue. It may have died of its new list.
    pub late: Vec<&'a Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RolloutState {
    Running,
    Paused,
    Halted,
}

impl<'a> Blockers<'a> {
    pub fn of(plan: &'a Plan, facts: Facts) -> Self {
        let (rollout, mut blockers) = (plan.rollout(), Self::default());
        for &(ref producer, wait) in &rollout.waits {
            // What an earlier rollout left can hold a place for a while, but halts nothing.
            let is_own = wait.since >= rollout.timing.began;
            let is_awaited = facts.is_awaited(producer, wait);
            let is_late = is_awaited && is_late(producer, wait, facts);
            blockers.unconfirmed.extend((is_awaited && (is_own || !is_late)).then_some(producer));
            if is_own && has_failed(producer, wait, facts) {
                blockers.failed.push(producer);
            } else if is_own && is_late {
                blockers.late.push(producer);
            }
        }
        blockers
    }

    pub fn halt(&self) -> bool {
        !self.failed.is_empty() || !self.late.is_empty()
    }

    /// Returns them all, sorted.
    pub fn all(&self) -> Vec<&'a Id> {
        self.unconfirmed.iter().merge(&self.failed).dedup().copied().collect()
    }
}

fn has_failed(producer: &Id, wait: Wait, facts: Facts) -> bool {
    facts.last_check_in(producer).is_some_and(|said| {
        let is_of_new_list = wait.until.is_some_and(|version| said.version >= version);
        said.error.is_some() && (is_of_new_list || said.at > wait.since)
    })
}

fn is_late(producer: &Id, wait: Wait, facts: Facts) -> bool {
    let since = wait.since.max(facts.restored_at());
    let heard = facts.last_check_in(producer).map_or(since, |said| said.at.max(since));
    facts.now - heard > CheckIns::ALIVE || facts.now - since > SLOWEST
}

impl RolloutState {
    /// Returns `None` if no list is waiting to change.
    pub fn of(plan: &Plan, is_halted: bool) -> Option<Self> {
        if plan.remaining() == 0 {
            None
        } else if plan.rollout().timing.is_paused {
            Some(Self::Paused)
        } else if is_halted {
            Some(Self::Halted)
        } else {
            Some(Self::Running)
        }
    }
}

/// A rollout that will not go on by itself. It reads as a sentence that says why.
pub struct Standstill<'a> {
    pub state: RolloutState,
    remaining: usize,
    pub blockers: Blockers<'a>,
    /// The first of the producers that have failed, with its error.
    failure: Option<(&'a Id, &'a str)>,
}

impl<'a> Standstill<'a> {
    pub fn of(plan: &'a Plan, facts: Facts<'a>) -> Option<Self> {
        let blockers = Blockers::of(plan, facts);
        let state =
            RolloutState::of(plan, blockers.halt()).filter(|&it| it != RolloutState::Running)?;
        let failure = blockers.failed.first().and_then(|&id| Some((id, facts.error_of(id)?)));
        Some(Self { state, remaining: plan.remaining(), blockers, failure })
    }

    pub fn cure(&self, pool: &impl Display) -> String {
        let resume = format!("go on with `allot rollout {pool} resume`");
        match self.state {
            RolloutState::Halted => format!("mend those; or {resume}, which skips them"),
            _ => resume,
        }
    }
}

impl Display for Standstill<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rollout is {} with {} to go", self.state, counted(self.remaining, "list"))?;
        if self.state == RolloutState::Paused {
            return Ok(());
        }
        let causes = [
            (&self.blockers.failed, "could not apply a new list"),
            (&self.blockers.late, "never confirmed a new list, and may have died of it"),
        ];
        let causes = causes.iter().filter_map(|(ids, what)| {
            Some(format!("{} {what}", Cases::of_names(*ids).in_words()?))
        });
        write!(f, ", because {}", causes.format(", and "))?;
        self.failure.iter().try_for_each(|(id, error)| write!(f, "; `{id}` says: {error}"))
    }
}
