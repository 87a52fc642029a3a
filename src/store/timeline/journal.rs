//! What each generation did, in few enough bytes to search all of them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use hashbrown::HashMap;
use itertools::{Itertools, chain};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;
use utoipa::ToSchema;

use crate::plan::{Amendments, Changes, Millis, Moment, Names, Tally};
use crate::pool::Id;
use crate::store::{Action, Entry, Origin, Version};

#[derive(Clone, Default)]
pub struct Journal {
    /// One line for each generation, oldest first.
    lines: Vec<Line>,
    amendments: HashMap<Version, Arc<Amendments>>,
    /// The versions that added, changed or removed each consumer.
    consumers: HashMap<Id, Vec<Version>>,
    /// Each time that a consumer came, went or got another address, oldest first.
    relocations: Vec<(Version, Id)>,
    /// The writes that are not routine, or left lists to a rollout.
    causes: HashMap<Version, Cause>,
}

#[derive(Clone)]
pub struct Line {
    pub version: Version,
    pub at: Millis,
    /// There is none if only a newer release knows it.
    pub action: Option<Action>,
    pub changes: Tally,
    actor: SmolStr,
    /// The producers that were added and then those that were removed, if they are few.
    producers: Box<[Id]>,
}

/// A write that is behind something.
#[derive(Clone, Serialize, Deserialize, ToSchema)]
pub struct Cause {
    pub version: i64,
    pub actor: String,
    pub action: String,
    pub reason: Option<String>,
}

/// Enrolments, expiries, steps and measurements that follow one another.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Run {
    /// The version of the run's oldest generation.
    pub first: i64,
    /// The number of generations with each action.
    pub actions: BTreeMap<String, usize>,
    /// Who made them, the latest first. It has at most six names.
    pub actors: Vec<String>,
    /// The sum of their changes.
    pub changes: Tally,
    /// The producers that came, oldest first. It is left out unless one to five came and went.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub producers_added: Vec<Id>,
    /// The producers that went, in the same way.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub producers_removed: Vec<Id>,
}

impl Line {
    pub fn moment(&self) -> Moment {
        Moment { version: self.version, at: self.at }
    }

    /// A sweep is routine, but an expiry that a person has asked for is not.
    fn is_routine(&self) -> bool {
        match self.action {
            Some(Action::Expire) => self.actor == Origin::ALLOT,
            action => action.is_some_and(Action::is_routine),
        }
    }
}

fn has_few_producers(changes: Tally) -> bool {
    changes.producers_added + changes.producers_removed <= Tally::FEW
}

impl Journal {
    /// `is_paced` says that the generation left lists to a rollout.
    pub(super) fn add(
        &mut self,
        entry: &Entry,
        changes: &Changes,
        amendments: Amendments,
        is_paced: bool,
    ) {
        let (version, tally) = (entry.version, Tally::from(changes));
        let producers = chain!(&changes.producers_added, &changes.producers_removed);
        let line = Line {
            version,
            at: entry.moment().at,
            action: entry.action.parse().ok(),
            changes: tally,
            actor: entry.actor.as_str().into(),
            producers: if has_few_producers(tally) {
                producers.cloned().collect()
            } else {
                Box::default()
            },
        };
        if is_paced || !line.is_routine() {
            self.causes.insert(version, entry.into());
        }
        self.lines.push(line);
        let relocated =
            chain!(&changes.consumers_added, &changes.consumers_removed, amendments.readdressed());
        self.relocations.extend(relocated.map(|id| (version, id.clone())));
        if !amendments.is_empty() {
            self.amendments.insert(version, amendments.into());
        }
        let touched =
            [&changes.consumers_added, &changes.consumers_changed, &changes.consumers_removed];
        for id in touched.into_iter().flatten() {
            self.consumers.entry(id.clone()).or_default().push(version);
        }
    }

    /// Estimates how many bytes it takes.
    pub(super) fn size(&self) -> usize {
        const PER_NOTE: usize = 256;
        let notes = self.causes.len() + self.amendments.len() + self.relocations.len();
        self.lines.capacity() * (size_of::<Line>() + size_of::<Id>()) + notes * PER_NOTE
    }

    pub fn lines(&self) -> &[Line] {
        &self.lines
    }

    pub fn line(&self, version: Version) -> Option<&Line> {
        self.lines.get(self.lines.binary_search_by_key(&version, |line| line.version).ok()?)
    }

    pub(super) fn action(&self, version: Version) -> Option<Action> {
        self.line(version)?.action
    }

    /// Returns the versions that added, changed or removed a consumer, oldest first.
    pub(super) fn versions_of(&self, consumer: &Id) -> &[Version] {
        self.consumers.get(consumer).map_or(&[], Vec::as_slice)
    }

    /// Returns the consumers that came, went or got another address after a version.
    pub fn relocated_after(&self, version: Version) -> impl ExactSizeIterator<Item = &Id> {
        let first = self.relocations.partition_point(|&(at, _)| at <= version);
        self.relocations[first..].iter().map(|(_, id)| id)
    }

    pub fn amendments(&self, version: Version) -> Arc<Amendments> {
        self.amendments.get(&version).cloned().unwrap_or_default()
    }

    /// Returns a write that is not routine, or left lists to a rollout.
    pub fn cause(&self, version: Version) -> Option<&Cause> {
        self.causes.get(&version)
    }

    /// Returns the run that ends at `last` and begins at `oldest` or later, if it has several
    /// generations.
    pub fn run(&self, last: Version, oldest: Version) -> Option<Run> {
        let (mut first, mut changes, mut counts) = (last, Tally::default(), Vec::new());
        let mut actors = Vec::<String>::new();
        for version in (oldest..=last).rev() {
            let Some(line @ &Line { action: Some(action), .. }) = self.line(version) else { break };
            if !line.is_routine() {
                break;
            }
            match counts.iter_mut().find(|(known, _)| *known == action) {
                Some((_, count)) => *count += 1,
                None => counts.push((action, 1)),
            }
            changes += line.changes;
            first = version;
            if actors.len() <= Tally::FEW && !actors.iter().any(|known| *known == line.actor) {
                actors.push(line.actor.to_string());
            }
        }
        let (mut producers_added, mut producers_removed) = (Vec::new(), Vec::new());
        if has_few_producers(changes) {
            for line in (first..=last).filter_map(|version| self.line(version)) {
                let (added, removed) = line
                    .producers
                    .split_at_checked(line.changes.producers_added)
                    .unwrap_or_default();
                producers_added.extend_from_slice(added);
                producers_removed.extend_from_slice(removed);
            }
        }
        let actions = counts.into_iter().map(|(action, count)| (action.to_string(), count));
        (first < last).then(|| Run {
            first,
            actions: actions.collect(),
            actors,
            changes,
            producers_added,
            producers_removed,
        })
    }
}

impl Run {
    /// Returns a line such as `12 enrolments, 3 steps`.
    pub fn actions_in_words(&self) -> String {
        let in_words = |(action, &count): (&String, &usize)| match action.parse::<Action>() {
            Ok(action) => action.counted(count),
            Err(_) => format!("{count} {action}"),
        };
        self.actions.iter().map(in_words).join(", ")
    }

    pub fn actors_in_words(&self) -> String {
        let others = if self.actors.len() > Tally::FEW { " and others" } else { "" };
        self.actors.iter().take(Tally::FEW).join(", ") + others
    }

    pub fn changes_in_words(&self) -> String {
        let Self { producers_added, producers_removed, .. } = self;
        self.changes.naming(Names { producers_added, producers_removed, ..Names::default() })
    }
}

impl From<&Entry> for Cause {
    fn from(Entry { version, actor, action, reason, .. }: &Entry) -> Self {
        Self {
            version: *version,
            actor: actor.clone(),
            action: action.clone(),
            reason: reason.clone(),
        }
    }
}

impl Cause {
    /// Returns words such as `an undrain by alice`.
    pub fn deed(&self) -> String {
        let action = self.action.parse().map_or_else(|_| self.action.clone(), Action::with_article);
        format!("{action} by {}", self.actor)
    }
}

/// A cause reads as in `version 4, an undrain by alice: new disks are in`.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "version {}, {}", self.version, self.deed())?;
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}
