//! What a transition asks of the strategy `balanced`: which lists to start from, and whether to
//! rebalance them or only to mend them.

use hashbrown::HashMap;

use super::model::{Active, Drift, Groups, Model, Topology, pair_up};
use super::renumbering::Renumbering;
use super::strategy::balanced::{self, Goal, Leeway};
use super::transition::{Kind, Transition};
use super::{Interrupt, Plan, PlanError, Roster, adopt, check};
use crate::pool::{Cases, Consumer, Percent, Rebalance, Strategy, Warning};

/// Without a `tolerance`, a pool that is left further off than this gets a warning.
pub const NOTEWORTHY_DRIFT: Percent = Percent::new(25);

type Adopted = HashMap<usize, Vec<Active>>;

/// An older plan that lists are carried over from.
struct Source<'a> {
    lists: &'a Roster,
    renumbering: Renumbering,
}

impl Transition<'_> {
    pub(super) fn balanced(
        &self,
        model: &Model,
        interrupt: &Interrupt,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Active>, PlanError> {
        let Plan { document, roster, .. } = &self.next;
        let adopted = adopt::resolve(&self.adopt, self.previous, document, &model.topology, roster);
        let (before, replaced) =
            (self.starting_lists(&adopted.lists), self.with_replacements(&adopted.lists));
        let plan = |goal: &Goal| {
            let lists = balanced::plan(model, &before, replaced.as_ref(), goal, interrupt);
            match goal {
                _ if interrupt.is_raised() => return Err(PlanError::Interrupted),
                Goal::Balance(_) => check::check_even(&lists, model)?,
                Goal::Mend { relocated } => {
                    check::check_undisturbed(&lists, &before, relocated, &model.topology)?
                }
            }
            Ok(lists)
        };
        let mut goal = self.goal(&before);
        let mut lists = plan(&goal)?;
        if matches!(goal, Goal::Mend { .. }) && document.settings.strategy == Strategy::Balanced {
            let tolerance = document.settings.tolerance.filter(|_| !self.restores());
            match model.drift(&lists, tolerance.unwrap_or(NOTEWORTHY_DRIFT)) {
                Some(_) if tolerance.is_some() => {
                    goal = Goal::Balance(Leeway::Least);
                    lists = plan(&goal)?;
                }
                drift => {
                    warnings.extend(drift.map(|drift| uneven(&self.next, &model.topology, drift)))
                }
            }
        }
        warnings.extend(adopted.warnings);
        warnings.extend(self.unkept(model, &adopted.lists, &lists, &goal));
        Ok(lists)
    }

    /// Whether the lists are to be exactly what they once were.
    fn restores(&self) -> bool {
        match self.kind {
            Kind::Rollback(_) => true,
            Kind::Undrain => {
                !self.next.document.has_drains()
                    && self.previous.is_some_and(|plan| !plan.drains.is_outdated)
            }
            Kind::Document | Kind::Enrolment | Kind::Drain | Kind::Rebalance => false,
        }
    }

    fn goal(&self, before: &Groups<Active>) -> Goal {
        let is_enrolment = matches!(self.kind, Kind::Enrolment);
        let relocated =
            self.redescribed().filter(|(_, old, new)| is_enrolment && old.zone != new.zone);
        let mend = Goal::Mend { relocated: relocated.map(|(index, ..)| index).collect() };
        match self.next.document.settings.rebalance {
            _ if before.items().is_empty() || matches!(self.kind, Kind::Rebalance) => {
                Goal::Balance(Leeway::Least)
            }
            _ if self.restores() => mend,
            Rebalance::Always => Goal::Balance(Leeway::Usual),
            Rebalance::Never => mend,
            Rebalance::OnConsumerChange if self.previous.is_none() || is_enrolment => mend,
            Rebalance::OnConsumerChange if !self.has_same_consumers(Consumer::is_active) => {
                Goal::Balance(Leeway::Usual)
            }
            Rebalance::OnConsumerChange => {
                let changes = self.redescribed().map(|(_, old, new)| {
                    old.weight.thousandths().abs_diff(new.weight.thousandths())
                });
                changes
                    .reduce(|a, b| a + b)
                    .map_or(mend, |weight| Goal::Balance(Leeway::Absorbing(weight as i64)))
            }
        }
    }

    /// The list that each producer of the roster starts from: an earlier one, else its adopted one,
    /// else none.
    pub(super) fn starting_lists(&self, adopted: &Adopted) -> Groups<Active> {
        let source = |plan| Source::new(plan, Renumbering::between(plan, &self.next.document));
        let mut sources = Vec::from_iter(self.previous.map(source));
        let given_back;
        match (self.kind, self.previous) {
            (Kind::Rollback(target), _) => sources.push(source(target)),
            (Kind::Undrain, Some(previous)) => {
                given_back = previous.given_back(&self.next);
                sources = vec![Source { lists: &given_back, ..source(previous) }];
            }
            // Moves that are still pending were chosen for other consumers, and need not be made.
            _ if let Some(standing) = self.standing
                && !self.has_same_consumers(Consumer::is_active) =>
            {
                sources = vec![source(standing)];
            }
            _ => {}
        }
        self.carry_over(&sources, adopted)
    }

    /// The starting lists with each consumer that left replaced by its like, if all have one.
    fn with_replacements(&self, adopted: &Adopted) -> Option<Groups<Active>> {
        let previous = self.previous.filter(|_| matches!(self.kind, Kind::Document))?;
        let renumbering = Renumbering::with_replacements(previous, &self.next.document)?;
        Some(self.carry_over(&[Source::new(previous, renumbering)], adopted))
    }

    /// A later source wins.
    fn carry_over(&self, sources: &[Source], adopted: &Adopted) -> Groups<Active> {
        let roster = &self.next.roster;
        let mut sources: Vec<_> = (sources.iter())
            .map(|Source { lists, renumbering }| {
                let pairs = pair_up(lists.rows(), roster.iter().map(|id| (id, ())));
                (renumbering, pairs.filter(|pair| pair.after.is_some()).map(|pair| pair.before))
            })
            .collect();
        let mut lists = Groups::new();
        for index in 0..roster.len() {
            let mut found = None;
            for (renumbering, lists) in &mut sources {
                found = lists.next().flatten().map(|list| (*renumbering, list)).or(found);
            }
            match found {
                Some((renumbering, list)) => lists.push(renumbering.apply(list)),
                None => lists.push(adopted.get(&index).into_iter().flatten().copied()),
            }
        }
        lists
    }

    fn unkept(
        &self,
        model: &Model,
        adopted: &Adopted,
        lists: &[Active],
        goal: &Goal,
    ) -> Option<Warning> {
        let topology = &model.topology;
        let (mut changed, mut breaks_spread) = (Cases::default(), false);
        for (index, list) in lists.chunks_exact(topology.fanout).enumerate() {
            if let Some(adopted) = adopted.get(&index).filter(|&adopted| adopted != list) {
                changed.add(format_args!("`{}`", self.next.roster[index]));
                let zones = adopted.iter().filter_map(|&member| topology.zone.get(member));
                let is_crowded = |zone| {
                    zones.clone().filter(|&other| other == zone).count() > topology.zone_limit
                };
                breaks_spread = breaks_spread || zones.clone().any(is_crowded);
            }
        }
        let cure = match goal {
            _ if breaks_spread => {
                "; `spread: none` keeps those with too many consumers of one zone"
            }
            Goal::Balance(_) => {
                "; `rebalance: never`, without a `tolerance`, keeps those that are valid"
            }
            Goal::Mend { .. } => "",
        };
        let warning =
            changed.warning("adopt_changed", "these producers do not keep their adopted list")?;
        Some(Warning { detail: warning.detail + cure, ..warning })
    }
}

impl<'a> Source<'a> {
    fn new(plan: &'a Plan, renumbering: Renumbering) -> Self {
        Self { lists: &plan.roster, renumbering }
    }
}

pub fn uneven(
    plan: &Plan,
    topology: &Topology,
    Drift { consumer, measure, amount, share }: Drift,
) -> Warning {
    let id = plan.consumer_id(topology.position[consumer]);
    let [amount, share] = [amount, share].map(|thousandths| thousandths as f64 / 1000.0);
    let detail = format!(
        "the pool is over {NOTEWORTHY_DRIFT} off: `{id}` has {measure} {amount} for a share of {share}; \
             even it out once with POST /v1/pools/POOL/rebalance, or set `tolerance`"
    );
    Warning::new("uneven", detail)
}
