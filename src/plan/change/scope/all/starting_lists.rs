//! The list that each producer has before the solver begins.

use super::adopt::Adopted;
use super::renumbering::Renumbering;
use crate::plan::change::drains::given_back;
use crate::plan::change::request::{Change, Kind};
use crate::plan::change::stand_ins::kept_in_rollback;
use crate::plan::model::{Active, Groups};
use crate::plan::state::{Plan, Roster, pair_up};

/// Older lists, with the numbers that their consumers have in the next plan.
struct Source<'a> {
    lists: &'a Roster,
    renumbering: Renumbering,
}

/// Gives each producer an earlier list, or else its adopted one, or else an empty one.
pub fn starting_lists<'a>(change: &'a Change, adopted: &Adopted) -> Groups<Active> {
    let next = change.next();
    let source = |plan: &'a Plan| Source {
        lists: &plan.roster,
        renumbering: Renumbering::between(plan, &next.document),
    };
    let previous = change.previous().map(|previous| &**previous);
    let restored;
    let sources = match (&change.kind, previous) {
        (Kind::Rollback(target), Some(previous)) => {
            restored = kept_in_rollback(previous, target);
            vec![source(previous), source(target), Source { lists: &restored, ..source(previous) }]
        }
        (Kind::Rollback(target), None) => vec![source(target)],
        (_, None) => Vec::new(),
        (kind, Some(previous)) if matches!(kind, Kind::Undrain) || change.recalls_a_leaver() => {
            restored = given_back(previous, next);
            vec![Source { lists: &restored, ..source(previous) }]
        }
        (_, Some(previous)) => match &change.mid_rollout {
            // The pending moves were chosen for other consumers, and need not be made any more.
            Some(served) if !change.keeps_active_consumers() => vec![source(served)],
            _ => vec![source(previous)],
        },
    };
    carry_over(&next.roster, &sources, adopted)
}

/// Returns the starting lists with a new consumer in the places of each that left, or `None` unless
/// each has a newcomer of the same weight and zone.
pub fn with_replacements(change: &Change, adopted: &Adopted) -> Option<Groups<Active>> {
    let renumbering = Renumbering::with_replacements(change)?;
    let source = Source { lists: &change.previous()?.roster, renumbering };
    Some(carry_over(&change.next().roster, &[source], adopted))
}

/// Where several sources have a list for a producer, the last one wins.
fn carry_over(roster: &Roster, sources: &[Source], adopted: &Adopted) -> Groups<Active> {
    // Each cursor gives one item for each producer of the roster: its list in that source, if any.
    let cursors = sources.iter().map(|Source { lists, renumbering }| {
        let pairs = pair_up(lists.rows(), roster.iter().map(|id| (id, ())));
        (renumbering, pairs.filter(|pair| pair.after.is_some()).map(|pair| pair.before))
    });
    let mut cursors = Vec::from_iter(cursors);
    let mut lists = Groups::new();
    for index in 0..roster.len() {
        let mut found = None;
        for (renumbering, cursor) in &mut cursors {
            if let Some(list) = cursor.next().flatten() {
                found = Some((*renumbering, list));
            }
        }
        match found {
            Some((renumbering, list)) => lists.push(renumbering.apply(list)),
            None => lists.push(adopted.lists.get(&index).into_iter().flatten().copied()),
        }
    }
    lists
}
