//! The changes that a pool can go through, and the one way from each to a checked plan.

use std::sync::Arc;

use hashbrown::HashMap;

use super::balanced::{self, Goal};
use super::check::{self, Violation};
use super::groups::Groups;
use super::hash::Rendezvous;
use super::shares::Shares;
use super::topology::{Topology, VACANT};
use super::warning::{Cases, Warning};
use super::{Plan, adopt, pair_up, report, rotation};
use crate::pool::{Adoption, Document, Id, Invalid, Rebalance, Strategy, Submission};

/// Why there is no plan.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// The document does not fit the pool's enrolled producers.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The checker refused the planner's result. This is a bug in allot.
    #[error("the planner broke a promise: {0}")]
    Unsound(String),
}

impl From<Violation> for PlanError {
    fn from(violation: Violation) -> Self {
        Self::Unsound(violation.to_string())
    }
}

type Planned = Result<(Plan, Vec<Warning>), PlanError>;

impl Plan {
    /// The first plan of a pool.
    pub fn new(submission: Submission) -> Result<(Self, Vec<Warning>), PlanError> {
        let Submission { document, adopt } = submission;
        Job { adopt, ..Job::new(None, document.into(), [])? }.run()
    }

    /// The plan that follows this one when the pool's document is replaced.
    pub fn revise(&self, submission: Submission) -> Result<(Self, Vec<Warning>), PlanError> {
        let Submission { document, adopt } = submission;
        Job { adopt, ..Job::new(Some(self), document.into(), self.enrolled())? }.run()
    }

    /// The plan that follows when exactly these producers are enrolled.
    pub(crate) fn with_enrolled<'a>(&self, enrolled: impl IntoIterator<Item = &'a Id>) -> Planned {
        Job::new(Some(self), self.document.clone(), enrolled)?.run()
    }

    /// This plan again, with the producers that are enrolled in `current` instead of its own.
    pub(crate) fn restore(&self, current: Option<&Self>) -> Planned {
        // One that was enrolled then and is listed now has never left.
        let stayed = self
            .enrolled()
            .filter(|id| current.is_some_and(|plan| plan.position_of(id.as_str()).is_some()));
        let enrolled = current.into_iter().flat_map(Self::enrolled).chain(stayed);
        Job { restoring: Some(self), ..Job::new(current, self.document.clone(), enrolled)? }.run()
    }
}

struct Job<'a> {
    previous: Option<&'a Plan>,
    document: Arc<Document>,
    roster: Vec<Id>,
    adopt: Vec<(Id, Adoption)>,
    /// An older plan whose lists win over those of `previous`, and stay as they are.
    restoring: Option<&'a Plan>,
}

impl<'a> Job<'a> {
    fn new<'e>(
        previous: Option<&'a Plan>,
        document: Arc<Document>,
        enrolled: impl IntoIterator<Item = &'e Id>,
    ) -> Result<Self, Invalid> {
        let mut roster = document.producers.clone();
        roster.extend(enrolled.into_iter().cloned());
        if roster.len() > document.producers.len() {
            roster.sort();
            roster.dedup();
            document.check_roster_size(roster.len())?;
            Document::check_distinct(roster.iter()).map_err(|error| error.at("producers"))?;
        }
        Ok(Self { previous, document, roster, adopt: Vec::new(), restoring: None })
    }

    fn run(self) -> Planned {
        let topology = Topology::of(&self.document);
        let shares = Shares::of(&topology, self.roster.len());
        let mut warnings =
            report::cap_warnings(&self.document, &topology, &shares, self.roster.len());
        let strategy = self.document.settings.strategy;
        if strategy != Strategy::Balanced && !self.adopt.is_empty() {
            let detail =
                format!("`adopt` applies to `balanced` only, and the strategy is `{strategy}`");
            warnings.push(Warning::new("adopt_ignored", detail));
        }
        let mut lists = match strategy {
            Strategy::Hash => self.hashed(&topology),
            Strategy::Rotation if self.restoring.is_none() => {
                rotation::plan(&self.document, &topology, &self.roster)
            }
            Strategy::Balanced | Strategy::Rotation => {
                self.balanced(&topology, &shares, &mut warnings)?
            }
        };
        for consumer in &mut lists {
            *consumer = topology.position.get(*consumer as usize).copied().unwrap_or(VACANT);
        }
        let plan = Plan::from_parts(self.document, self.roster, lists);
        check::check_valid(&plan)?;
        Ok((plan, warnings))
    }

    fn balanced(
        &self,
        topology: &Topology,
        shares: &Shares,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<u32>, Violation> {
        let adopted =
            adopt::resolve(&self.adopt, self.previous, &self.document, topology, &self.roster);
        let before = self.starting_lists(&adopted.lists, &HashMap::new());
        let goal = self.goal(&before);
        let lists = self
            .swapped(&adopted.lists)
            .and_then(|swapped| balanced::if_settled(topology, shares, &swapped))
            .unwrap_or_else(|| balanced::plan(topology, shares, &before, goal));
        match goal {
            Goal::Balance => check::check_even(&lists, topology, shares)?,
            Goal::Mend => check::check_undisturbed(&lists, &before, topology)?,
        }

        let mut changed = Cases::default();
        for (position, list) in lists.chunks_exact(topology.fanout).enumerate() {
            if adopted.lists.get(&position).is_some_and(|adopted| adopted != list) {
                changed.add(format_args!("`{}`", self.roster[position]));
            }
        }
        warnings.extend(adopted.warnings);
        warnings.extend(
            changed.warning("adopt_changed", "these producers do not keep their adopted list"),
        );
        Ok(lists)
    }

    fn goal(&self, before: &Groups) -> Goal {
        let rebalances = match self.document.settings.rebalance {
            _ if before.items().is_empty() => true,
            _ if self.restoring.is_some() => false,
            Rebalance::Always => true,
            Rebalance::Never => false,
            Rebalance::OnConsumerChange => self.previous.is_some() && !self.has_same_consumers(),
        };
        if rebalances { Goal::Balance } else { Goal::Mend }
    }

    /// Whether all is as before that decides a share or a hash. Addresses do not.
    fn has_same_consumers(&self) -> bool {
        fn shape(document: &Document) -> (impl PartialEq, impl Iterator<Item = impl PartialEq>) {
            let settings = document.settings;
            let active =
                document.active().map(|(id, consumer)| (id, consumer.weight, &consumer.zone));
            ((settings.fanout, settings.spread, settings.strategy), active)
        }
        self.previous.is_some_and(|previous| {
            let (before, after) = (shape(&previous.document), shape(&self.document));
            before.0 == after.0 && before.1.eq(after.1)
        })
    }

    /// The list that each producer of the roster has, by the consumers' present numbers.
    /// One that has left is replaced by its entry in `successors`, or leaves its place vacant.
    fn starting_lists(
        &self,
        adopted: &HashMap<usize, Vec<u32>>,
        successors: &HashMap<&Id, u32>,
    ) -> Groups {
        let source = |plan: &'a Plan| {
            let ids = plan.document.consumers.iter().map(|(id, _)| (id, ()));
            let active = self.document.active().map(|(id, _)| id).zip(0..);
            let numbers: Vec<u32> = pair_up(ids, active)
                .filter(|pair| pair.before.is_some())
                .map(|pair| {
                    pair.after.or_else(|| successors.get(pair.id).copied()).unwrap_or(VACANT)
                })
                .collect();
            let lists = pair_up(plan.lists(), self.roster.iter().map(|id| (id, ())));
            (numbers, lists.filter(|pair| pair.after.is_some()).map(|pair| pair.before))
        };
        let mut sources: Vec<_> =
            self.previous.into_iter().chain(self.restoring).map(source).collect();
        let mut lists = Groups::new();
        for position in 0..self.roster.len() {
            let mut found = None;
            for (numbers, lists) in &mut sources {
                found = lists.next().flatten().map(|list| (&*numbers, list)).or(found);
            }
            match found {
                Some((numbers, list)) => {
                    lists.push(list.iter().map(|&consumer| numbers[consumer as usize]))
                }
                None => lists.push(adopted.get(&position).into_iter().flatten().copied()),
            }
        }
        lists
    }

    /// The starting lists with each consumer that left replaced by a newcomer of its weight and
    /// zone, if all have one.
    fn swapped(&self, adopted: &HashMap<usize, Vec<u32>>) -> Option<Groups> {
        let previous = self.previous.filter(|_| self.restoring.is_none())?;
        let before = previous.document.active().map(|(id, consumer)| (id, consumer));
        let after = self
            .document
            .active()
            .zip(0..)
            .map(|((id, consumer), number)| (id, (consumer, number)));
        let (mut left, mut came) = (Vec::new(), Vec::new());
        for pair in pair_up(before, after) {
            match (pair.before, pair.after) {
                (Some(consumer), None) => left.push(((consumer.weight, &consumer.zone), pair.id)),
                (None, Some((consumer, number))) => {
                    came.push(((consumer.weight, &consumer.zone), number))
                }
                _ => {}
            }
        }
        left.sort_unstable();
        came.sort_unstable();
        if left.is_empty()
            || !left.iter().map(|(kind, _)| kind).eq(came.iter().map(|(kind, _)| kind))
        {
            return None;
        }
        let successors =
            left.iter().zip(came).map(|(&(_, id), (_, number))| (id, number)).collect();
        Some(self.starting_lists(adopted, &successors))
    }

    fn hashed(&self, topology: &Topology) -> Vec<u32> {
        // The same consumers give the same lists, so an enrolment hashes the newcomer alone.
        let known = (self.restoring.is_none() && self.has_same_consumers())
            .then(|| self.starting_lists(&HashMap::new(), &HashMap::new()));
        let rendezvous = Rendezvous::new(&self.document, topology);
        let mut lists = Vec::with_capacity(self.roster.len() * topology.fanout);
        for (position, producer) in self.roster.iter().enumerate() {
            match known.as_ref().map(|known| &known[position]) {
                Some(list) if !list.is_empty() => lists.extend(list),
                _ => {
                    let positions = rendezvous.list(producer.as_str()).into_iter();
                    lists.extend(
                        positions.filter_map(|position| topology.number_of(position as usize)),
                    );
                }
            }
        }
        lists
    }
}
