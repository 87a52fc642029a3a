//! Who must leave every list at once, and who should not stand in for them.

use crate::plan::model::Active;
use crate::plan::state::Plan;
use crate::pool::Id;

#[derive(Clone, Default)]
pub struct Urgency {
    /// These leave, even those that a rollout is taking out already. They are sorted.
    pub leavers: Vec<Id>,
    /// These seem to be down too.
    pub suspects: Vec<Id>,
}

impl Urgency {
    /// Returns the consumers of `next` that stand in only where no other can: those that the plan
    /// in `mid_rollout` is still introducing, and worse than those, the suspects.
    pub(in crate::plan) fn shunned(
        &self,
        mid_rollout: Option<&Plan>,
        next: &Plan,
    ) -> [Vec<Active>; 2] {
        let untried = mid_rollout.map(being_introduced).unwrap_or_default();
        [next.numbers(&untried), next.numbers(&self.suspects)]
    }
}

/// Returns the consumers that a rollout has still to put in more lists than had them without it.
/// Such a consumer may be bad, and must reach no more than a batch at a time.
fn being_introduced(plan: &Plan) -> Vec<Id> {
    let mut lead = vec![0_i64; plan.document.consumers.len()];
    for (producer, list) in plan.lists() {
        if let Some(pending) = plan.rollout().pending.get(producer) {
            let entering =
                plan.positions(pending.list.iter()).into_iter().filter(|it| !list.contains(it));
            entering.for_each(|member| lead[member.index()] += 1);
        }
        if !plan.rollout().waits.contains(producer) {
            list.iter().for_each(|member| lead[member.index()] -= 1);
        }
    }
    let consumers = plan.document.consumers.iter().zip(lead);
    consumers.filter(|&(_, lead)| lead > 0).map(|((id, _), _)| id.clone()).collect()
}
