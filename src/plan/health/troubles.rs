//! The problems that reports and outages add to a pool's verdict.

use std::fmt::Display;

use itertools::Itertools;

use super::decision::held_back;
use super::{ReporterState, Votes};
use crate::plan::report::Trouble;
use crate::pool::{Cases, Consumer, Id, counted};

pub fn troubles(pool: &impl Display, votes: &Votes) -> Vec<Trouble> {
    let all = [consumers_down(pool, votes), too_many_down(pool, votes), probes_silent(pool, votes)];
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
    Some(if votes.plan.active_consumers() > fanout {
        Trouble::new(
            "too_many_down",
            format_args!(
                "more would be out than the `max_down` of {max_down}, so nothing more is taken out: {names}"
            ),
            format_args!(
                "if the rest can carry the load, raise `max_down` or use `allot drain {pool} ID --urgent`"
            ),
        )
    } else {
        Trouble::new(
            "too_many_down",
            format_args!(
                "the fanout of {fanout} needs every active consumer, so nothing more is taken out: {names}"
            ),
            "add consumers, or lower the fanout",
        )
    })
}

fn probes_silent(pool: &impl Display, votes: &Votes) -> Option<Trouble> {
    const CODE: &str = "probes_silent";
    let cut_off =
        votes.reports.iter().filter(|(_, it)| it.state(votes.now) == ReporterState::CutOff);
    if let Some(names) = Cases::of_names(cut_off.map(|(name, _)| name)).in_words()
        && votes.counting.is_empty()
    {
        return Some(Trouble::new(
            CODE,
            format_args!(
                "no reporter counts, because each sees more than half of the consumers down or can check none: {names}"
            ),
            format_args!(
                "run `allot probe {pool} --once` to see whether they are cut off, or most of the pool is dead"
            ),
        ));
    }
    let needed = votes.plan.document.settings.health?.reporters;
    let detail = match votes.counting.len() {
        0 => "no reporter is heard, so no consumer goes out and none comes back".to_owned(),
        heard if heard < needed => {
            format!(
                "it takes {} to take a consumer out, and only {heard} can be heard",
                counted(needed, "reporter")
            )
        }
        _ => return None,
    };
    Some(Trouble::new(
        CODE,
        detail,
        format_args!("run `allot probe {pool}`, or mend it where it runs"),
    ))
}
