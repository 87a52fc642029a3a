//! The changes that a pool can go through. Each says who the members will be, and plans no list.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::StandingDrains;
use crate::plan::diff::Diff;
use crate::plan::model::{Model, Position};
use crate::plan::state::{AbsentDrain, Plan, Roster};
use crate::pool::{
    Adoption, Consumer, Document, Flaw, Id, Invalid, Producer, Settings, Submission, Warning,
};

/// A change to a pool, ready to be [planned](super::plan).
///
/// In mid-rollout a change builds on the plan that the rollout would end at.
pub struct Change {
    pub(super) kind: Kind,
    /// The diff leads from the previous plan to a draft of the next. The draft has its members, but
    /// its lists mean nothing until the pipeline has put them in.
    pub(super) diff: Diff,
    /// The plan that is being served, if a rollout is running.
    pub(super) mid_rollout: Option<Arc<Plan>>,
    pub(super) adopt: Vec<(Id, Adoption)>,
    /// The drained consumers that the next document lacks.
    pub(super) absent_drains: Vec<(Id, AbsentDrain)>,
    /// What was noticed as the document was read.
    pub(super) lints: Vec<Warning>,
    model: OnceCell<Model>,
}

pub(super) enum Kind {
    Document,
    /// Enrolments begin or end. Both lists are sorted.
    Enrolment {
        newcomers: Vec<Id>,
        leavers: Vec<Id>,
    },
    /// The lists of this older plan win over the previous ones, and stay as they are.
    Rollback(Arc<Plan>),
    Drain,
    Undrain,
    Rebalance,
}

impl Change {
    /// Creates a pool, or replaces its document. Enrolments and drains stay.
    pub fn submit(
        current: Option<&Arc<Plan>>,
        submission: Submission,
        drains: &StandingDrains,
    ) -> Result<Self, Invalid> {
        let Submission { document, adopt, lints } = submission;
        let document = drains.applied_to(document)?;
        let absent_drains = drains.absent_from(&document);
        let draft = draft_under(current, document.into())?;
        Ok(Self { adopt, lints, absent_drains, ..Self::new(current, Kind::Document, draft) })
    }

    /// Enrols some producers, or describes them anew. They must be sorted, and valid in the pool.
    pub fn enrol(current: &Arc<Plan>, producers: &[(Id, Producer)]) -> Self {
        let previous = current.destination();
        let (mut draft, mut newcomers) = (previous.without_memories(), Vec::new());
        let unplanned = vec![Position::UNKNOWN; draft.document.settings.fanout];
        for (id, producer) in producers {
            if !previous.has_producer(id) {
                draft.set_list(id, &unplanned);
                newcomers.push(id.clone());
            }
            draft.describe(id, producer);
        }
        let kind = Kind::Enrolment { newcomers, leavers: Vec::new() };
        Self::from_destination(Some(current), Some(previous), kind, draft)
    }

    /// Ends the enrolments of some producers, which must be sorted.
    pub fn unenrol(current: &Arc<Plan>, leavers: Vec<Id>) -> Self {
        let previous = current.destination();
        let mut draft = previous.without_memories();
        leavers.iter().for_each(|id| draft.end_enrolment(id));
        let kind = Kind::Enrolment { newcomers: Vec::new(), leavers };
        Self::from_destination(Some(current), Some(previous), kind, draft)
    }

    /// Goes back to `target`, but keeps the drains, and the enrolments of `current`.
    pub fn roll_back(
        current: Option<&Arc<Plan>>,
        target: &Arc<Plan>,
        drains: &StandingDrains,
    ) -> Result<Self, Invalid> {
        let document = drains.applied_to(Document::clone(&target.document))?;
        let absent_drains = drains.absent_from(&document);
        // A producer that was enrolled then and is listed now has never left.
        let is_listed_now = |id: &Id| current.is_some_and(|plan| plan.document.lists(id));
        let enrolled_then = target.enrolled().filter(|id| is_listed_now(id));
        let described_then = target.enrolled_descriptions().filter(|(id, _)| is_listed_now(id));
        let draft = draft_of(
            document.into(),
            current.into_iter().flat_map(|plan| plan.enrolled()).chain(enrolled_then),
            current.into_iter().flat_map(|plan| plan.enrolled_descriptions()).chain(described_then),
        )?;
        Ok(Self {
            absent_drains,
            ..Self::new(current, Kind::Rollback(target.destination()), draft)
        })
    }

    /// Drains the consumers that are `chosen`, or undoes their drains. Returns `None` if they all
    /// are that way already.
    pub fn set_drained(
        current: &Arc<Plan>,
        is_drained: bool,
        chosen: impl Fn(&Id, &Consumer) -> bool,
    ) -> Result<Option<Self>, Invalid> {
        let document = Document::clone(&current.document).with_drains(|id, consumer| {
            if chosen(id, consumer) { is_drained } else { consumer.is_drained }
        })?;
        if document == *current.document {
            return Ok(None);
        }
        let kind = if is_drained { Kind::Drain } else { Kind::Undrain };
        Ok(Some(Self::new(Some(current), kind, draft_under(Some(current), document.into())?)))
    }

    /// Evens the pool out once, whatever its setting `rebalance` says.
    pub fn rebalance(current: &Arc<Plan>) -> Result<Self, Invalid> {
        let draft = draft_under(Some(current), current.document.clone())?;
        Ok(Self::new(Some(current), Kind::Rebalance, draft))
    }

    fn new(current: Option<&Arc<Plan>>, kind: Kind, draft: Plan) -> Self {
        Self::from_destination(current, current.map(Plan::destination), kind, draft)
    }

    fn from_destination(
        current: Option<&Arc<Plan>>,
        destination: Option<Arc<Plan>>,
        kind: Kind,
        draft: Plan,
    ) -> Self {
        Self {
            kind,
            diff: Diff::between(destination, draft.into()),
            mid_rollout: current.filter(|plan| plan.remaining() > 0).cloned(),
            adopt: Vec::new(),
            absent_drains: current.map(|plan| plan.drains.absent.clone()).unwrap_or_default(),
            lints: Vec::new(),
            model: OnceCell::new(),
        }
    }
}

/// What the scopes ask about a change.
impl Change {
    pub(super) fn previous(&self) -> Option<&Arc<Plan>> {
        self.diff.before()
    }

    pub(super) fn next(&self) -> &Plan {
        self.diff.after()
    }

    pub(super) fn settings(&self) -> Settings {
        self.next().document.settings
    }

    /// Returns what is fair in the next plan. The first call takes a pass over all members.
    pub(super) fn model(&self) -> &Model {
        self.model.get_or_init(|| self.next().model())
    }

    pub(super) fn forget_model(&mut self) {
        self.model.take();
    }

    /// Tells whether the active consumers' shares and hashes are as they were.
    pub(super) fn keeps_active_consumers(&self) -> bool {
        self.keeps_consumers(Consumer::is_active)
    }

    /// Tells whether the consumers that `include` selects have the same weights and zones as
    /// before, under the same settings. An address decides neither a share nor a hash.
    pub(super) fn keeps_consumers(&self, include: fn(&Consumer) -> bool) -> bool {
        let Some(previous) = self.previous() else { return false };
        let (old, new) = (previous.document.settings, self.settings());
        let keeps_weights_and_zones = || {
            self.diff.consumers().all(|pair| {
                let [old, new] = [pair.before, pair.after].map(|side| {
                    side.filter(|side| include(side)).map(|side| (side.weight, &side.zone))
                });
                old == new
            })
        };
        let producers_have_zones =
            || self.next().census().is_some_and(|census| !census.totals.by_zone.is_empty());
        (old.fanout, old.spread, old.strategy) == (new.fanout, new.spread, new.strategy)
            && keeps_weights_and_zones()
            && (old.overload == new.overload || !producers_have_zones())
    }

    /// Returns the staying producers that get another zone or weight, as they were and as they are.
    pub(super) fn moved_or_reweighted(&self) -> impl Iterator<Item = (&Id, &Producer, &Producer)> {
        let redescribed = self.diff.redescribed();
        redescribed.filter(|(_, old, new)| (old.weight, &old.zone) != (new.weight, &new.zone))
    }
}

/// Drafts a plan that has a new document and the enrolments of the `current` plan.
fn draft_under(current: Option<&Arc<Plan>>, mut document: Arc<Document>) -> Result<Plan, Invalid> {
    let Some(current) = current else { return draft_of(document, [], []) };
    let earlier = &current.document;
    if earlier.producers != document.producers {
        return draft_of(document, current.enrolled(), current.enrolled_descriptions());
    }
    // What is equal is shared, which saves memory and makes later comparisons instant.
    if !Arc::ptr_eq(earlier, &document) {
        let document = Arc::make_mut(&mut document);
        document.producers = earlier.producers.clone();
        if earlier.described == document.described {
            document.described = earlier.described.clone();
        }
    }
    document.check_roster_size(current.roster.len())?;
    if document.settings.strategy != earlier.settings.strategy {
        for (id, producer) in current.enrolled_descriptions() {
            document.check_producer(id, producer)?;
        }
    }
    Ok(current.with_document(document, current.roster.without_values()))
}

/// Drafts a plan with a new roster. The document wins over an enrolment of the same producer.
fn draft_of<'a>(
    document: Arc<Document>,
    enrolled: impl IntoIterator<Item = &'a Id>,
    descriptions: impl IntoIterator<Item = (&'a Id, &'a Producer)>,
) -> Result<Plan, Invalid> {
    let mut roster = Cow::Borrowed(&*document.producers);
    enrolled.into_iter().for_each(|id| roster.to_mut().push(id.clone()));
    if let Cow::Owned(roster) = &mut roster {
        roster.sort();
        roster.dedup();
        document.check_roster_size(roster.len())?;
        check_spellings(&document, roster)?;
    }
    let mut enrolments = Vec::new();
    for (id, producer) in BTreeMap::from_iter(descriptions) {
        if !document.lists(id) {
            document.check_producer(id, producer)?;
            enrolments.push((id.clone(), producer.clone()));
        }
    }
    let roster = Roster::of_ids(&roster);
    Ok(Plan::from_parts(document, roster, enrolments))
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
