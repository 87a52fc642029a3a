//! What keeps a write from doing more than its author meant.

use super::Outcome;
use crate::plan::pacing::{Facts, Standstill};
use crate::plan::{Diff, Plan};
use crate::pool::Warning;
use crate::service::Error;
use crate::service::writer::{Edit, WriteRequest};

/// Applies the guards to a write that changes something. Each may refuse it or add a warning. A
/// retirement has no `diff`.
pub fn apply(
    request: &WriteRequest,
    diff: Option<&Diff>,
    facts: Facts,
    outcome: &mut Outcome,
) -> Result<(), Error> {
    // The setting `health` has a limit of its own.
    if !request.origin.mass_removal
        && !matches!(request.edit, Edit::Down)
        && let Some(removal) = diff.map_or(Some("retires the pool".into()), mass_removal)
    {
        outcome.warnings.push(refuse(request, "mass_removal", Error::MassRemoval(removal))?);
    }
    let Some(diff) = diff else { return Ok(()) };
    let at_once = outcome.changes.producers_changed.len();
    if let Some(most) = request.max_changed {
        let later = if request.edit.is_urgent() { 0 } else { newly_pending(diff) };
        let lists = at_once + outcome.unadopted.0.len() + later;
        if lists > most {
            outcome.warnings.push(refuse(
                request,
                "max_changed",
                Error::MaxChanged { lists, most },
            )?);
        }
    }
    if at_once > 0
        && let Some(refusal) = release_of_held_rollout(request, diff, facts)
    {
        outcome.warnings.push(refuse(request, "rollout_held", refusal)?);
    }
    outcome.warnings.extend(about_unlisted(diff));
    if !request.skips_pacing() {
        outcome.warnings.extend(about_batch(diff, at_once));
    }
    Ok(())
}

/// Fails a real write. A dry run gets the refusal as a warning, so that it can show its result.
pub fn refuse(request: &WriteRequest, code: &str, refusal: Error) -> Result<Warning, Error> {
    if request.dry_run { Ok(Warning::new(code, refusal)) } else { Err(refusal) }
}

/// Tells whether a write needs leave to remove this many of `all` the consumers, or producers.
pub fn is_mass_removal(removed: usize, all: usize) -> bool {
    2 * removed > all
}

/// Says what a write removes, if that is so much that an empty inventory or a typo is the likelier
/// cause.
fn mass_removal(diff: &Diff) -> Option<String> {
    let before = diff.before()?;
    let consumers = diff.consumers().filter(|consumer| consumer.stops_being_active());
    let (consumers, active) = (consumers.count(), before.active_consumers());
    if is_mass_removal(consumers, active) {
        return Some(format!("removes or drains {consumers} of the {active} active consumers"));
    }
    if diff.lists_the_same_producers() {
        return None;
    }
    let removed = diff.lists().filter(|list| list.after.is_none()).map(|list| list.id);
    let unlisted = removed.chain(diff.switched_sources()).filter(|id| before.document().lists(id));
    let (producers, listed) = (unlisted.count(), before.document().producers.len());
    is_mass_removal(producers, listed)
        .then(|| format!("removes {producers} of the {listed} listed producers"))
}

/// Refuses a document that lacks the setting `rollout`, while somebody or something holds a rollout
/// back. A rollback may lack it, because it undoes the rollout.
fn release_of_held_rollout(request: &WriteRequest, diff: &Diff, facts: Facts) -> Option<Error> {
    if !request.edit.is_document() || request.at_once || diff.after().batch().is_some() {
        return None;
    }
    Some(Error::RolloutHeld(Standstill::of(diff.before()?, facts)?.to_string()))
}

/// Warns that the lists which a write leaves to the rollout will not follow by themselves.
pub fn about_standstill(request: &WriteRequest, plan: &Plan, facts: Facts) -> Option<Warning> {
    let pool = &request.pool;
    let shortcut = match request.edit {
        Edit::Drain(_) => {
            format!(
                ". To get a consumer out of every list now, use `allot drain {pool} ID --urgent`"
            )
        }
        Edit::Put(_) | Edit::PutKeeping(_) | Edit::Patch(_) | Edit::Rollback(_) => String::new(),
        Edit::Undrain(_) | Edit::Rebalance | Edit::Weigh(_) | Edit::Unweigh => String::new(),
        _ => return None,
    };
    let standstill = Standstill::of(plan, facts)?;
    let detail =
        format!("no list will follow yet: {standstill}; {}{shortcut}", standstill.cure(pool));
    Some(Warning::new(&format!("rollout_{}", standstill.state), detail))
}

/// Counts the lists that a write adds to the rollout, or gives another destination.
fn newly_pending(diff: &Diff) -> usize {
    let changed = diff.pending_lists().filter_map(|pair| Some((pair.before, pair.after?)));
    changed.filter(|(old, new)| old.is_none_or(|old| old.list != new.list)).count()
}

fn about_unlisted(diff: &Diff) -> Option<Warning> {
    let [did_answer, answers] =
        [diff.before()?, diff.after()].map(|plan| plan.document().settings.answers_any_id());
    let detail = "producers outside the roster got a list until now, and will get 404; `unlisted: hash` keeps answering them";
    (did_answer && !answers).then(|| Warning::new("unlisted_refused", detail))
}

fn about_batch(diff: &Diff, at_once: usize) -> Option<Warning> {
    let batch = diff.after().batch().filter(|&batch| at_once > batch)?;
    let detail = format!(
        "{at_once} lists change at once, and the batch is {batch}; a removed consumer, a new address, \
         another fanout or strategy and a rollback cannot wait. Drain a consumer before you remove it"
    );
    Some(Warning::new("over_batch", detail))
}
