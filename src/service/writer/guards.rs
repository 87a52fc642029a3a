//! What keeps a write from doing more than its author meant.

use super::request::{Outcome, WriteRequest};
use crate::plan::live::Turn;
use crate::plan::{Plan, pair_up};
use crate::pool::{Consumer, Id, Warning};
use crate::service::Error;

impl WriteRequest {
    /// Refuses an outcome, or adds to its warnings. A dry run only warns of a refusal.
    pub(super) fn guard(&self, before: Option<&Plan>, outcome: &mut Outcome) -> Result<(), Error> {
        let after = outcome.plan.as_deref();
        let [old, new] = [before, after].map(|plan| plan.map(|plan| &**plan.document()));
        let is_guarded = !self.origin.mass_removal && !Plan::share_a_document([before, after]);
        let removal = before.filter(|_| is_guarded).and_then(|before| mass_removal(before, after));
        let at_once = outcome.changes.producers_changed.len();
        let excess = self.max_changed.and_then(|most| {
            let lists = at_once + outcome.unadopted.0.len() + newly_pending(before, after);
            (lists > most).then_some(Error::MaxChanged { lists, most })
        });
        for (code, refusal) in
            [("mass_removal", removal.map(Error::MassRemoval)), ("max_changed", excess)]
        {
            match refusal {
                Some(refusal) if !self.dry_run => return Err(refusal),
                refusal => {
                    outcome.warnings.extend(refusal.map(|refusal| Warning::new(code, refusal)))
                }
            }
        }
        if old.zip(new).is_some_and(|(old, new)| {
            old.settings.answers_any_id() && !new.settings.answers_any_id()
        }) {
            let detail = "producers outside the roster got a list until now, and will get 404; `unlisted: hash` keeps answering them";
            outcome.warnings.push(Warning::new("unlisted_refused", detail));
        }
        if let Some(batch) =
            after.and_then(Plan::batch).filter(|&batch| at_once > batch && !self.skips_pacing())
        {
            let detail = format!(
                "{at_once} lists change at once, and the batch is {batch}; a removed consumer, a new address, \
                 another fanout or strategy and a rollback cannot wait. Drain a consumer before you remove it"
            );
            outcome.warnings.push(Warning::new("over_batch", detail));
        }
        Ok(())
    }
}

fn newly_pending(before: Option<&Plan>, after: Option<&Plan>) -> usize {
    let was_planned = |(id, turn): &&(Id, Turn)| {
        before
            .and_then(|plan| plan.live().rollout.turn_of(id))
            .is_some_and(|known| known.list == turn.list)
    };
    after
        .iter()
        .flat_map(|plan| &plan.live().rollout.pending)
        .filter(|entry| !was_planned(entry))
        .count()
}

/// What a write removes, if that is so much that an empty inventory or a typo is the likelier cause.
fn mass_removal(before: &Plan, after: Option<&Plan>) -> Option<String> {
    let Some(after) = after else { return Some("retires the pool".into()) };
    let both = [Some(before), Some(after)];
    let (active, listed) = (before.active_consumers(), before.document().producers.len());
    let is_active = |consumer: Option<&Consumer>| consumer.is_some_and(Consumer::is_active);
    let differing = Plan::consumers_apart(both).into_iter();
    let consumers = differing.filter(|it| is_active(it.before) && !is_active(it.after)).count();
    let [old, new] = [before, after].map(|it| it.document().producers.iter().map(|id| (id, ())));
    let producers = match Plan::share_the_listed(both) {
        true => 0,
        false => pair_up(old, new).filter(|pair| pair.after.is_none()).count(),
    };
    if 2 * consumers > active {
        Some(format!("removes or drains {consumers} of the {active} active consumers"))
    } else {
        (2 * producers > listed)
            .then(|| format!("removes {producers} of the {listed} listed producers"))
    }
}
