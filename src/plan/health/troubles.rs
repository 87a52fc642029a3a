//! The problems that reports and outages add to a pool's verdict.

use std::fmt::Display;

use itertools::Itertools;

use super::decision::held_back;
use super::{ReporterState, Votes};
use crate::plan::report::Trouble;
use crate::pool::{Cases, Consumer, Id};

pub fn troubles(pool: &impl Display, votes: &Votes) -> Vec<Trouble> {
    let silence = all_cut_off(pool, votes).or_else(|| too_few_reporters(pool, votes));
    let all = [consumers_down(pool, votes), too_many_down(pool, votes), silence];
    all.into_iter().flatten().collect()
}

/// A consumer that is drained may well be switched off, so it is no problem.
fn consumers_down(pool: &impl Display, votes: &Votes) -> Option<Trouble> {
    let document = &votes.plan.document;
    let is_in_service = |id: &&Id| document.consumer(id).is_some_and(Consumer::is_in_service);
    let out = votes.plan.outages().map(|(id, _)| id).filter(is_in_service);
    let in_lists = votes.down_but_not_out().map(|(id, _)| id).filter(is_in_service);
    let groups = [
        ("taken out for being down", Cases::of_names(out)),
        ("reported down, and still in lists", Cases::of_names(in_lists)),
    ];
    let groups =
        groups.iter().filter_map(|(what, ids)| Some(format!("{what}: {}", ids.in_words()?)));
    let detail = groups.format("; ").to_string();
    let cure = match document.settings.health {
        Some(_) => "mend or remove what is down; what is out comes back by itself".to_owned(),
        None => format!(
            "mend what is down, take it out with `allot drain {pool} ID --urgent`, or set \
             `health: true` to have that done for you"
        ),
    };
    (!detail.is_empty()).then(|| Trouble::new("consumers_down", detail, cure))
}

fn too_many_down(pool: &impl Display, votes: &Votes) -> Option<Trouble> {
    let settings = votes.plan.document.settings;
    let (max_down, fanout) = (settings.health?.max_down, settings.fanout);
    let names = Cases::of_names(held_back(votes)).in_words()?;
    let (cause, cure) = if votes.plan.active_consumers() > settings.fewest_consumers() {
        let by_hand = format!("`allot drain {pool} ID --urgent`");
        (
            format!("more would be out than the `max_down` of {max_down}"),
            format!("if the rest can carry the load, raise `max_down` or use {by_hand}"),
        )
    } else {
        (
            format!("the fanout of {fanout} needs every active consumer"),
            "add consumers, or lower the fanout".to_owned(),
        )
    };
    let detail = format!("{cause}, so these stay in lists although they are down: {names}");
    Some(Trouble::new("too_many_down", detail, cure))
}

/// This is a problem even without the setting, because it is how a dead pool looks.
fn all_cut_off(pool: &impl Display, votes: &Votes) -> Option<Trouble> {
    if !votes.counting.is_empty() {
        return None;
    }
    let cut_off =
        votes.reports.iter().filter(|(_, it)| it.state(votes.now) == ReporterState::CutOff);
    let names = Cases::of_names(cut_off.map(|(name, _)| name)).in_words()?;
    let detail = format!(
        "no reporter counts, because each sees more than half of the consumers down or can check \
         none: {names}"
    );
    let cure = format!(
        "run `allot probe {pool} --once` to see whether they are cut off, or most of the pool is dead"
    );
    Some(Trouble::new("probes_silent", detail, cure))
}

fn too_few_reporters(pool: &impl Display, votes: &Votes) -> Option<Trouble> {
    let needed = votes.plan.document.settings.health?.reporters;
    let detail = match votes.counting.len() {
        0 => "no reporter is heard, so no consumer goes out and none comes back".to_owned(),
        heard if heard < needed => {
            format!("only {heard} of the {needed} reporters that must agree can be heard")
        }
        _ => return None,
    };
    let cure = format!("run `allot probe {pool}`, or mend it where it runs");
    Some(Trouble::new("probes_silent", detail, cure))
}
