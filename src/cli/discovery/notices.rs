//! Tells the user what `sync` leaves out, without filling a log at every round.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::Error;

use crate::cli::shared::terminal;

/// A source may have a thousand members with one fault, and this many are named.
const MOST_SHOWN: usize = 10;

/// Says each note once, for as long as it holds.
#[derive(Default)]
pub struct Notes {
    said: BTreeSet<String>,
}

impl Notes {
    pub fn update(&mut self, notes: BTreeSet<String>) {
        notes.difference(&self.said).for_each(terminal::warning);
        self.said = notes;
    }
}

/// Says each trouble when it begins, and again from time to time, since the pool itself looks well.
pub struct Reminders {
    period: Duration,
    last_said: HashMap<String, Instant>,
}

impl Reminders {
    /// The period is 30 rounds, or a minute if that is sooner.
    pub fn new(pause_between_rounds: Duration) -> Self {
        let period = pause_between_rounds.saturating_mul(30).min(Duration::from_secs(60));
        Self { period, last_said: HashMap::new() }
    }

    pub fn update(&mut self, troubles: &[Error]) {
        if troubles.is_empty() && !self.last_said.is_empty() {
            terminal::note("the pool follows its sources again");
        }
        let earlier = std::mem::take(&mut self.last_said);
        for line in in_lines(troubles) {
            let recently = earlier.get(&line).copied().filter(|at| at.elapsed() < self.period);
            if recently.is_none() {
                terminal::warning(format_args!("{line}; that stays as the pool has it for now"));
            }
            self.last_said.insert(line, recently.unwrap_or_else(Instant::now));
        }
    }
}

/// Puts the first few troubles in a line each, and counts the rest.
pub fn in_lines(troubles: &[Error]) -> Vec<String> {
    let (shown, others) = troubles.split_at(troubles.len().min(MOST_SHOWN));
    let mut lines = Vec::from_iter(shown.iter().map(|trouble| format!("{trouble:#}")));
    lines.dedup();
    lines.extend((!others.is_empty()).then(|| format!("there are {} more faults", others.len())));
    lines
}
