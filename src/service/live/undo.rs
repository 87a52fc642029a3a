//! Which write has halted a rollout, and the command that takes it back.

use itertools::Itertools;

use super::FleetView;
use crate::plan::pacing::Blockers;
use crate::pool::{Cases, Consumer, Id};
use crate::service::writer::is_mass_removal;
use crate::store::{Action, Line, Timeline, Version};

/// A command names at most this many consumers.
const MOST_NAMED: usize = 25;
const ALLOW: &str = " --allow mass_removal";

/// Returns the write behind the first list that the first blocker has not confirmed, or else behind
/// its newest list. That may be one that was not paced, such as a new address.
pub fn write_to_blame(fleet: &FleetView, blockers: &Blockers) -> Option<Version> {
    let Timeline { lists, rollouts, journal, .. } = &*fleet.timeline;
    let began = rollouts.current()?.began;
    let blocker = blockers.failed.first().or(blockers.late.first())?;
    let confirmed = fleet.facts().last_confirmed(blocker).unwrap_or(0);
    let unconfirmed =
        lists.versions_of(blocker).find(|&version| version >= began && version > confirmed);
    let change = unconfirmed.or_else(|| lists.versions_of(blocker).next_back())?;
    let write = rollouts.behind_list(lists, blocker, change).first().copied().unwrap_or(change);
    Some(if write >= began && journal.cause(write).is_some() { write } else { began })
}

/// Says how to take that write back. Returns `None` if no command does, or it has been done.
pub fn how_to_undo(fleet: &FleetView, blockers: &Blockers) -> Option<String> {
    let (pool, version) = (&fleet.snapshot.pool, write_to_blame(fleet, blockers)?);
    let cause = fleet.timeline.journal.cause(version)?;
    let write = format!("version {version}, {}", cause.deed());
    let command = match cause.action.parse().ok()? {
        action if is_undone_by_a_rollback(action) => {
            return Some(format!("roll back {write}, with {}", rollback(fleet, version)));
        }
        Action::Drain => format!(
            "allot undrain {pool} {}",
            named(&consumers(fleet, version, |it| it.is_drained))?
        ),
        Action::Undrain | Action::Up => {
            let consumers = consumers(fleet, version, Consumer::is_active);
            let allow = if is_mass_removal(consumers.len(), fleet.plan.active_consumers()) {
                ALLOW
            } else {
                ""
            };
            format!("allot drain {pool} {}{allow}", named(&consumers)?)
        }
        Action::Weigh if fleet.plan.is_measured() => format!("allot weigh {pool} --reset"),
        _ => return None,
    };
    Some(format!("undo {write}, with `{command}`, and then resume"))
}

/// A rollback leaves drains, outages, measured weights and enrolments as they are.
fn is_undone_by_a_rollback(action: Action) -> bool {
    matches!(action, Action::Put | Action::Patch | Action::Rebalance | Action::Rollback)
}

/// Returns those of a write's consumers that are still as it left them.
fn consumers(fleet: &FleetView, write: Version, is_as_left: fn(&Consumer) -> bool) -> Vec<&Id> {
    let mut consumers = fleet.timeline.rollouts.consumers_of(write);
    consumers.retain(|id| fleet.plan.document().consumer(id).is_some_and(is_as_left));
    consumers
}

fn named(consumers: &[&Id]) -> Option<String> {
    match consumers.len() {
        0 => None,
        1..=MOST_NAMED => Some(consumers.iter().join(" ")),
        _ => Some("ID…".to_owned()),
    }
}

/// Gives the command that returns to the version before a write, and says what else it does.
fn rollback(fleet: &FleetView, write: Version) -> String {
    let (pool, plan, lines) = (&fleet.snapshot.pool, &fleet.plan, fleet.timeline.journal.lines());
    let since = &lines[lines.partition_point(|line| line.version < write)..];
    let undone = since.iter().filter(|line| line.action.is_some_and(is_undone_by_a_rollback));
    // These sums may be too high, but the flag does no harm where it is not needed.
    let sum = |count: fn(&Line) -> usize| undone.clone().map(count).sum::<usize>();
    let consumers = sum(|it| it.changes.consumers_added + it.changes.consumers_changed);
    let removes_most = is_mass_removal(consumers, plan.active_consumers())
        || is_mass_removal(sum(|it| it.changes.producers_added), plan.document().producers.len());
    let allow = if removes_most { ALLOW } else { "" };

    let mut later = Cases::default();
    undone.skip(1).for_each(|line| later.add(format_args!("version {}", line.version)));
    let undoes = later.in_words().map(|later| format!("also undoes {later}"));
    let loads = fleet.snapshot.report().ok().into_iter().flat_map(|report| &report.consumers);
    let draining =
        Cases::of_names(loads.filter(|(_, row)| row.drained && row.load > 0).map(|(id, _)| id));
    let hurries = draining
        .in_words()
        .map(|names| format!("takes the drained {names} out of the lists at once"));

    let command =
        format!("`allot rollback {pool} {}{allow}`", fleet.facts().breaks.previous(write));
    match undoes.into_iter().chain(hurries).join(", and ") {
        effects if effects.is_empty() => command,
        effects => format!("{command}, which {effects}"),
    }
}
