//! Who holds a rollout up.

use std::fmt::{self, Display};

use itertools::{Either, Itertools};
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
        Self {
            unconfirmed: unconfirmed(plan, facts).collect(),
            failed: failed(plan, facts).collect(),
            late: late(plan, facts).collect(),
        }
    }

    pub fn halt(&self) -> bool {
        !self.failed.is_empty() || !self.late.is_empty()
    }

    /// Returns them all, sorted.
    pub fn all(&self) -> Vec<&'a Id> {
        self.unconfirmed.iter().merge(&self.failed).dedup().copied().collect()
    }
}

/// Says what [`Blockers::halt`] would, but stops at the first producer that halts the rollout.
pub(super) fn is_halted(plan: &Plan, facts: Facts) -> bool {
    failed(plan, facts).chain(late(plan, facts)).next().is_some()
}

/// What an earlier rollout left can hold a place for a while, but halts nothing.
fn is_own(wait: Wait, plan: &Plan) -> bool {
    wait.since >= plan.rollout().timing.began
}

fn awaited<'a>(plan: &'a Plan, facts: Facts) -> impl Iterator<Item = (&'a Id, Wait)> {
    let open = plan.rollout().waits.open().iter().map(|(id, &wait)| (id, wait));
    open.filter(move |&(id, wait)| facts.is_awaited(id, wait))
}

pub(super) fn unconfirmed<'a>(plan: &'a Plan, facts: Facts) -> impl Iterator<Item = &'a Id> {
    let holds_a_place = move |&(id, wait): &_| is_own(wait, plan) || !is_late(id, wait, facts);
    awaited(plan, facts).filter(holds_a_place).map(|(id, _)| id)
}

fn late<'a>(plan: &'a Plan, facts: Facts) -> impl Iterator<Item = &'a Id> {
    let halts = move |&(id, wait): &_| {
        is_own(wait, plan) && is_late(id, wait, facts) && !has_failed(id, wait, facts)
    };
    awaited(plan, facts).filter(halts).map(|(id, _)| id)
}

fn failed<'a>(plan: &'a Plan, facts: Facts) -> impl Iterator<Item = &'a Id> {
    let (waits, failing) = (&plan.rollout().waits, facts.check_ins.failing());
    // Either may be as large as the pool, so the smaller one is walked.
    let candidates = match waits.len() <= failing.len() {
        true => Either::Left(waits.iter()),
        false => Either::Right(failing.ids().filter_map(|id| waits.entry(id))),
    };
    let halts = move |&(id, &wait): &_| is_own(wait, plan) && has_failed(id, wait, facts);
    candidates.filter(halts).map(|(id, _)| id)
}

fn has_failed(producer: &Id, wait: Wait, facts: Facts) -> bool {
    facts.last_check_in(producer).is_some_and(|said| {
        let is_of_new_list = wait.until.is_some_and(|version| said.version >= version);
        said.error.is_some() && (is_of_new_list || said.at > wait.since)
    })
}

fn is_late(producer: &Id, wait: Wait, facts: Facts) -> bool {
    facts.now >= late_from(producer, wait, facts)
}

/// Returns the time from which a producer is late, unless it is heard again.
pub(super) fn late_from(producer: &Id, wait: Wait, facts: Facts) -> Millis {
    let since = wait.since.max(facts.restored_at());
    let heard = facts.last_check_in(producer).map_or(since, |said| said.at.max(since));
    1 + (heard + CheckIns::ALIVE).min(since + SLOWEST)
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
        let state = RolloutState::of(plan, is_halted(plan, facts));
        let state = state.filter(|&state| state != RolloutState::Running)?;
        let blockers = Blockers::of(plan, facts);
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
