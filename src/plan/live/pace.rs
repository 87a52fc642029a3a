//! Turns a finished plan into the first generation of its rollout.

use super::order::{Change, in_order};
use super::{Facts, Timing, Turn, Wait};
use crate::plan::{Changes, Plan, Position, pair_up};
use crate::pool::Id;

/// How a write goes out, in a pool that has the setting `rollout`.
#[derive(Clone, Copy)]
pub enum Manner<'a> {
    InSteps,
    AtOnce,
    /// An enrolment or its end, which takes no step. With `at_once`, nor does it add to the rollout.
    Aside {
        at_once: bool,
    },
    /// Exactly to the lists of this plan. If it was in mid-rollout, the rest of that is paused.
    BackTo(&'a Plan),
}

impl Plan {
    /// This plan as far as it may go out now, after `previous`. The rest is left pending.
    pub(crate) fn paced(mut self, previous: &Self, manner: Manner, facts: Facts) -> Self {
        if self.document.settings.lease.is_some() {
            self.live.expiries.clone_from(&previous.live.expiries);
        }
        let Some(batch) = self.batch() else { return self };
        let earlier = &previous.live.rollout;
        let rollout = &mut self.live.rollout;
        (rollout.timing, rollout.waits) = (earlier.timing, earlier.waits.clone());
        let starts = earlier.pending.is_empty() || matches!(manner, Manner::BackTo(_));
        if starts {
            let is_paused = matches!(manner, Manner::BackTo(_));
            rollout.timing = Timing { began: facts.now, is_paused, ..earlier.timing };
            rollout.waits.retain(|(id, wait)| *wait != Wait::Excused && facts.is_alive(id));
        }
        rollout.waits.retain(|(id, _)| self.roster.get(id.as_str()).is_some());

        self.hold_back(if let Manner::BackTo(target) = manner { target } else { previous }, manner);
        let urgent = Changes::between(Some(previous), Some(&self)).producers_changed;
        let places = match manner {
            Manner::InSteps if starts => {
                batch.saturating_sub(self.blockers(facts).unconfirmed.len())
            }
            Manner::InSteps => self.lists_due(facts),
            _ => 0,
        };
        self.live.rollout.await_those_alive(urgent.iter(), facts);
        self.advanced(places.saturating_sub(urgent.len()), facts)
    }

    /// Puts back each list of `origin` whose change can wait.
    fn hold_back(&mut self, origin: &Self, manner: Manner) {
        let changes = self.deferrable(origin, manner);
        let earlier = &origin.live.rollout;
        let final_list = |change: &Change| {
            self.named(self.list_at(change.producer)).cloned().collect::<Vec<_>>()
        };
        let mut turns: Vec<_> =
            changes.iter().map(|change| Turn { rank: 0, list: final_list(change) }).collect();
        let earlier_ranks = changes.iter().zip(&turns).map(|(change, turn)| {
            let known = earlier.turn_of(&self.roster[change.producer])?;
            (known.list == turn.list).then_some(known.rank)
        });
        let ranks =
            earlier_ranks.collect::<Option<Vec<_>>>().unwrap_or_else(|| in_order(self, &changes));
        turns.iter_mut().zip(ranks).for_each(|(turn, rank)| turn.rank = rank);

        for (Change { producer, standing, .. }, turn) in changes.into_iter().zip(turns) {
            let id = self.roster[producer].clone();
            self.set_list(&id, Some(&standing));
            self.live.rollout.pending.push((id, turn));
        }
    }

    fn deferrable(&self, origin: &Self, manner: Manner) -> Vec<Change> {
        let [old, new] = [origin, self].map(|plan| plan.document.settings);
        if (old.fanout, old.strategy) != (new.fanout, new.strategy) {
            return Vec::new();
        }
        // A consumer can stay in a list only if the list then reads as it did. A rollback must not
        // put traffic on one that has been drained since.
        let is_rollback = matches!(manner, Manner::BackTo(_));
        let both = [Some(origin), Some(self)];
        let turnover = self.turnover_since(origin);
        let successor = |&member: &Position| {
            let (old, position) =
                (&origin.document.consumers[member.index()].1, turnover.successor(member));
            let new = &self.document.consumers.get(position.index())?.1;
            let is_revived = is_rollback && new.is_drained && !old.is_drained;
            (old.address == new.address && !is_revived).then_some(position)
        };
        let was_pending = |id: &Id| origin.live.rollout.turn_of(id).is_some();
        let can_wait = |id: &Id| match manner {
            Manner::InSteps => true,
            Manner::AtOnce => false,
            Manner::Aside { at_once } => {
                origin.description(id) == self.description(id) && (!at_once || was_pending(id))
            }
            Manner::BackTo(_) => was_pending(id),
        };
        let [old, new] = Self::lists_apart(both);
        let changes = pair_up(old, new).filter_map(|pair| {
            let (list, standing) = (pair.after?, pair.before?.iter().map(successor));
            let differs = !standing.clone().eq(list.iter().copied().map(Some));
            (differs && can_wait(pair.id)).then_some(())?;
            let producer = self.roster_index(pair.id.as_str())?;
            let weight = self.description(pair.id).weight.thousandths() as i64;
            Some(Change { producer, weight, standing: standing.collect::<Option<_>>()? })
        });
        changes.collect()
    }
}
