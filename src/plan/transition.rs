//! The changes that a pool can go through, and the one way from each to a checked plan.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use hashbrown::HashMap;

use super::check::{self, Violation};
use super::drains::{Cause, DrainMemory};
use super::model::{Model, Position, Topology, pair_up};
use super::strategy::rotation;
use super::{Enrolments, Interrupt, Plan, Roster};
use crate::pool::{
    Adoption, Consumer, Document, Flaw, Id, Invalid, Producer, Strategy, Submission, Warning,
};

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
    /// Only the service can interrupt a plan.
    #[doc(hidden)]
    #[error("nobody waits for this plan any more")]
    Interrupted,
}

impl From<Violation> for PlanError {
    fn from(violation: Violation) -> Self {
        Self::Unsound(violation.to_string())
    }
}

impl Plan {
    /// The first plan of a pool.
    pub fn new(submission: Submission) -> Result<(Self, Vec<Warning>), PlanError> {
        Transition::to_document(None, submission)?.run(&Interrupt::default())
    }

    /// The plan that follows this one when the pool's document is replaced.
    pub fn revise(&self, submission: Submission) -> Result<(Self, Vec<Warning>), PlanError> {
        Transition::to_document(Some(self), submission)?.run(&Interrupt::default())
    }

    fn enrolments(&self) -> impl Iterator<Item = (Id, Producer)> {
        self.enrolments.rows().map(|(id, producer)| (id.clone(), producer[0].clone()))
    }
}

pub struct Transition<'a> {
    /// In mid-rollout, the plan that it would end at.
    pub(super) previous: Option<&'a Plan>,
    /// In mid-rollout, the lists as they stand.
    pub(super) standing: Option<&'a Plan>,
    pub(super) kind: Kind<'a>,
    /// The next plan, as yet without lists.
    pub(super) next: Plan,
    pub(super) adopt: Vec<(Id, Adoption)>,
    /// What was noticed as the document was read.
    slips: Vec<Warning>,
}

#[derive(Clone, Copy)]
pub(super) enum Kind<'a> {
    Document,
    Enrolment,
    /// To an older plan, whose lists win over the previous ones and stay as they are.
    Rollback(&'a Plan),
    Drain,
    Undrain,
    Rebalance,
}

impl<'a> Transition<'a> {
    pub fn to_document(
        previous: Option<&'a Plan>,
        submission: Submission,
    ) -> Result<Self, Invalid> {
        let Submission { document, adopt, slips } = submission;
        let document = document.with_drains_of(previous.map(|plan| &*plan.document))?;
        Ok(Self {
            adopt,
            slips,
            ..Self::with_same_enrolments(previous, Kind::Document, document.into())?
        })
    }

    pub fn to_enrolled(previous: &'a Plan, change: Enrolments) -> Self {
        let document = previous.document.clone();
        let unplanned = vec![Position::UNKNOWN; document.settings.fanout];
        let mut next = Plan {
            enrolments: previous.enrolments.clone(),
            derived: previous.derived.clone(),
            ..Plan::from_parts(document, previous.roster.clone(), Vec::new())
        };
        match change {
            Enrolments::Begin(joiners) => joiners.iter().for_each(|(id, producer)| {
                next.set_list(id, Some(&unplanned));
                next.describe(id, producer);
            }),
            Enrolments::End(leavers) => leavers.iter().for_each(|id| next.set_list(id, None)),
        }
        next.roster = next.roster.with_values(0, &[]);
        Self::between(Some(previous), Kind::Enrolment, next)
    }

    /// Back to `target`, with the enrolments and drains of `current` instead of its own.
    pub fn back_to(target: &'a Plan, current: Option<&'a Plan>) -> Result<Self, Invalid> {
        let document = Document::clone(&target.document)
            .with_drains_of(current.map(|plan| &*plan.document))?;
        // One that was enrolled then and is listed now has never left.
        let is_listed = |id: &Id| current.is_some_and(|plan| plan.document.lists(id));
        let described: Vec<_> = target.enrolments().filter(|(id, _)| is_listed(id)).collect();
        let enrolled = current
            .into_iter()
            .flat_map(Plan::enrolled)
            .chain(target.enrolled().filter(|id| is_listed(id)));
        Self::new(current, Kind::Rollback(target), document.into(), enrolled, &described)
    }

    /// Drains the consumers that are `chosen`, or undoes their drains. `None` if that is so already.
    pub fn to_drained(
        previous: &'a Plan,
        drains: bool,
        chosen: impl Fn(&Id, &Consumer) -> bool,
    ) -> Result<Option<Self>, Invalid> {
        let document = Document::clone(&previous.document).with_drains(|id, consumer| {
            if chosen(id, consumer) { drains } else { consumer.is_drained }
        })?;
        if document == *previous.document {
            return Ok(None);
        }
        let kind = if drains { Kind::Drain } else { Kind::Undrain };
        Self::with_same_enrolments(Some(previous), kind, document.into()).map(Some)
    }

    pub fn to_even(previous: &'a Plan) -> Result<Self, Invalid> {
        Self::with_same_enrolments(Some(previous), Kind::Rebalance, previous.document.clone())
    }

    fn with_same_enrolments(
        previous: Option<&'a Plan>,
        kind: Kind<'a>,
        mut document: Arc<Document>,
    ) -> Result<Self, Invalid> {
        let Some(plan) = previous.filter(|plan| plan.document.producers == document.producers)
        else {
            return Self::new(
                previous,
                kind,
                document,
                previous.into_iter().flat_map(Plan::enrolled),
                &[],
            );
        };
        // The roster is as it was, and so is shared.
        if !Arc::ptr_eq(&plan.document.producers, &document.producers) {
            Arc::make_mut(&mut document).producers = plan.document.producers.clone();
        }
        let is_described_alike = plan.document.described == document.described;
        if is_described_alike && !Arc::ptr_eq(&plan.document.described, &document.described) {
            Arc::make_mut(&mut document).described = plan.document.described.clone();
        }
        document.check_roster_size(plan.roster.len())?;
        if document.settings.strategy != plan.document.settings.strategy {
            plan.enrolments.rows().try_for_each(|(id, it)| document.check_producer(id, &it[0]))?;
        }
        let roster = plan.roster.with_values(0, &[]);
        let next = Plan {
            enrolments: plan.enrolments.clone(),
            census: if is_described_alike { plan.census.clone() } else { Arc::default() },
            ..Plan::from_parts(document, roster, Vec::new())
        };
        Ok(Self::between(previous, kind, next))
    }

    fn new<'e>(
        previous: Option<&'a Plan>,
        kind: Kind<'a>,
        document: Arc<Document>,
        enrolled: impl IntoIterator<Item = &'e Id>,
        described: &[(Id, Producer)],
    ) -> Result<Self, Invalid> {
        let mut roster = Cow::Borrowed(&*document.producers);
        enrolled.into_iter().for_each(|id| roster.to_mut().push(id.clone()));
        if let Cow::Owned(roster) = &mut roster {
            roster.sort();
            roster.dedup();
            document.check_roster_size(roster.len())?;
            check_spellings(&document, roster)?;
        }
        let known = previous.into_iter().flat_map(Plan::enrolments);
        let mut enrolments = BTreeMap::from_iter(known.chain(described.iter().cloned()));
        enrolments.retain(|id, producer| {
            !producer.is_plain() && roster.binary_search(id).is_ok() && !document.lists(id)
        });
        enrolments.iter().try_for_each(|(id, producer)| document.check_producer(id, producer))?;
        let roster = Roster::of_ids(&roster);
        let next = Plan::from_parts(document, roster, enrolments.into_iter().collect());
        Ok(Self::between(previous, kind, next))
    }

    fn between(previous: Option<&'a Plan>, kind: Kind<'a>, next: Plan) -> Self {
        Self { previous, standing: None, kind, next, adopt: Vec::new(), slips: Vec::new() }
    }

    pub fn in_mid_rollout(self, standing: Option<&'a Plan>) -> Self {
        Self { standing, ..self }
    }

    pub fn run(mut self, interrupt: &Interrupt) -> Result<(Plan, Vec<Warning>), PlanError> {
        let (model, mut warnings) = (Model::of(&self.next), std::mem::take(&mut self.slips));
        warnings.extend(self.next.standing_warnings());
        let strategy = self.next.document.settings.strategy;
        if strategy != Strategy::Balanced && !self.adopt.is_empty() {
            let detail =
                format!("`adopt` applies to `balanced` only, and the strategy is `{strategy}`");
            warnings.push(Warning::new("adopt_ignored", detail));
        }
        if let Some((previous, lists)) = self.previous.zip(self.in_a_region(&model, interrupt)) {
            self.next.roster = lists;
            check::check_change(previous, &self.next)?;
        } else {
            self.next.roster = self.as_a_whole(model, interrupt, &mut warnings)?;
            check::check_valid(&self.next)?;
        }
        if let Some(previous) =
            self.previous.filter(|_| self.next.document.has_drains() && strategy != Strategy::Hash)
        {
            self.next.drains = DrainMemory::after(previous, self.cause(previous), &self.next);
        }
        Ok((self.next, warnings))
    }

    pub(super) fn as_a_whole(
        &self,
        model: Model,
        interrupt: &Interrupt,
        warnings: &mut Vec<Warning>,
    ) -> Result<Roster, PlanError> {
        let (Plan { document, roster, .. }, topology) = (&self.next, &model.topology);
        let lists = match document.settings.strategy {
            Strategy::Hash => self.hashed(topology, interrupt)?,
            Strategy::Rotation if !matches!(self.kind, Kind::Rollback(_)) => {
                topology.to_positions(rotation::plan(document, topology, roster))
            }
            Strategy::Balanced | Strategy::Rotation => {
                topology.to_positions(self.balanced(&model, interrupt, warnings)?)
            }
        };
        Ok(roster.with_values(topology.fanout, &lists))
    }

    fn cause(&self, previous: &Plan) -> Cause<'a> {
        match self.kind {
            Kind::Drain | Kind::Undrain => Cause::Drains,
            Kind::Rollback(target) => Cause::Rollback(target),
            Kind::Document | Kind::Enrolment | Kind::Rebalance => Cause::Other {
                changes_shares: !self.has_same_consumers(|_| true)
                    || !previous.roster.iter().eq(self.next.roster.iter())
                    || self.redescribed().next().is_some(),
            },
        }
    }

    /// Whether all is as before that decides a share or a hash, in the consumers that `count`.
    /// Addresses do not.
    pub(super) fn has_same_consumers(&self, count: fn(&Consumer) -> bool) -> bool {
        let Some(previous) = self.previous else { return false };
        let [old, new] = [previous, &self.next].map(|plan| plan.document.settings);
        let are_same = || {
            Plan::consumers_apart([Some(previous), Some(&self.next)]).into_iter().all(|pair| {
                let [old, new] = [pair.before, pair.after]
                    .map(|it| it.filter(|it| count(it)).map(|it| (it.weight, &it.zone)));
                old == new
            })
        };
        let overload_counts = || self.next.census().is_some_and(|it| !it.totals.by_zone.is_empty());
        (old.fanout, old.spread, old.strategy) == (new.fanout, new.spread, new.strategy)
            && are_same()
            && (old.overload == new.overload || !overload_counts())
    }

    /// The staying producers that get another zone or weight: each one's index in the roster, and
    /// what it was and is.
    pub(super) fn redescribed(&self) -> impl Iterator<Item = (usize, &Producer, &Producer)> {
        let [before, after] = Plan::descriptions_apart([self.previous, Some(&self.next)]);
        pair_up(before, after).filter_map(|pair| {
            let [old, new] =
                [pair.before, pair.after].map(|producer| producer.unwrap_or(Producer::PLAIN));
            ((old.weight, &old.zone) != (new.weight, &new.zone)).then_some(())?;
            self.previous?.roster_index(pair.id.as_str())?;
            Some((self.next.roster_index(pair.id.as_str())?, old, new))
        })
    }

    fn hashed(
        &self,
        topology: &Topology,
        interrupt: &Interrupt,
    ) -> Result<Vec<Position>, PlanError> {
        // The same consumers give the same lists, so an enrolment hashes the newcomer alone.
        let known = (!matches!(self.kind, Kind::Rollback(_))
            && self.has_same_consumers(Consumer::is_active))
        .then(|| self.starting_lists(&HashMap::new()));
        let rendezvous = self.next.hasher();
        let mut lists = Vec::with_capacity(self.next.roster.len() * topology.fanout);
        for (index, producer) in self.next.roster.iter().enumerate() {
            match known.as_ref().map(|known| &known[index]) {
                Some(list) if !list.is_empty() => {
                    lists.extend(list.iter().map(|&consumer| topology.position[consumer]));
                }
                _ if interrupt.is_raised() => return Err(PlanError::Interrupted),
                _ => lists.extend(rendezvous.list(producer.as_str())),
            }
        }
        Ok(lists)
    }
}

/// The document's own producers are distinct, so of two look-alikes at least one is enrolled.
fn check_spellings(document: &Document, roster: &[Id]) -> Result<(), Invalid> {
    let Some((first, second)) = Document::look_alikes(roster.iter()) else { return Ok(()) };
    let (listed, enrolled) = if document.lists(first) { (first, second) } else { (second, first) };
    let clash = format!(
        "`{enrolled}` is an enrolment, and differs from `{listed}` only in letter case, Unicode form \
         or a final dot; list that spelling, or end the enrolment with \
         DELETE /v1/pools/POOL/producers/{enrolled}"
    );
    Err(Flaw::ConflictingMembers.because(clash).at(listed).at("producers"))
}
