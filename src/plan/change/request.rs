//! The changes that a pool can go through. Each says who the members will be, and plans no list.

use std::cell::OnceCell;
use std::sync::Arc;

use super::document_kind::kind_of_edit;
use super::draft::{check_takes_traffic, draft_of, draft_under, with_traffic_of};
use super::standing_drains::{StandingDrains, outages_that_matter};
use super::urgency::Urgency;
use crate::plan::diff::Diff;
use crate::plan::model::{Model, Position};
use crate::plan::state::{AbsentDrain, Millis, Outage, Paired, Plan, Traffic};
use crate::pool::{
    Adoption, Cases, Consumer, Document, Id, Invalid, Producer, Rebalance, Settings, Submission,
    Warning, find, spliced,
};

/// A change to a pool, ready to be [planned](super::plan).
///
/// In mid-rollout a change builds on the plan that the rollout would end at. Only an enrolment
/// starts from the plan that is being served, since it seldom needs to read another list.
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
    pub(super) outages: Vec<(Id, Outage)>,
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
    /// Consumers are drained, or begin to leave.
    Drain,
    /// Stand-ins take the places of the consumers that leave, and no other list changes.
    UrgentDrain(Urgency),
    /// Drains or outages end, or consumers that were leaving stay after all.
    Undrain,
    Rebalance,
    /// Other measured weights come into force, or none.
    Traffic,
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
        let kind = current.map_or(Kind::Document, |plan| kind_of_edit(&plan.document, &document));
        let draft = draft_under(current, document.into())?;
        Ok(Self { adopt, lints, ..Self::new(current, kind, draft).keeping(drains) })
    }

    /// Enrols some producers, or describes them anew. They must be sorted, and valid in the pool.
    pub fn enrol(current: &Arc<Plan>, producers: &[(Id, Producer)]) -> Self {
        let (mut draft, mut newcomers) = (current.without_memories(), Vec::new());
        let unplanned = vec![Position::UNKNOWN; draft.document.settings.fanout];
        for (id, producer) in producers {
            if !current.has_producer(id) {
                draft.set_list(id, &unplanned);
                newcomers.push(id.clone());
            }
            draft.describe(id, producer);
        }
        Self::of_enrolments(current, newcomers, Vec::new(), draft)
    }

    /// Ends the enrolments of some producers, which must be sorted.
    pub fn unenrol(current: &Arc<Plan>, leavers: Vec<Id>) -> Self {
        let mut draft = current.without_memories();
        leavers.iter().for_each(|id| draft.end_enrolment(id));
        Self::of_enrolments(current, Vec::new(), leavers, draft)
    }

    fn of_enrolments(
        current: &Arc<Plan>,
        newcomers: Vec<Id>,
        leavers: Vec<Id>,
        mut draft: Plan,
    ) -> Self {
        let pending = &mut draft.pacing.rollout.pending;
        pending.clone_from(&current.rollout().pending);
        pending.remove(&leavers);
        let kind = Kind::Enrolment { newcomers, leavers };
        Self::building_on(Some(current), Some(current.clone()), kind, draft)
    }

    /// Makes an enrolment build on the rollout's destination after all, so that any list may change.
    pub(super) fn widen(&mut self) {
        if let (Kind::Enrolment { .. }, Some(served)) = (&self.kind, &self.mid_rollout) {
            let mut draft = self.next().clone();
            draft.pacing = Default::default();
            self.diff = Diff::between(Some(served.destination()), draft.into());
        }
    }

    /// Goes back to `target`, but keeps the drains, and the enrolments and the traffic of `current`. While a
    /// consumer is out, it does not drop the setting `health` either.
    pub fn roll_back(
        current: Option<&Arc<Plan>>,
        target: &Arc<Plan>,
        drains: &StandingDrains,
    ) -> Result<Self, Invalid> {
        let mut document = Document::clone(&target.document);
        let what = "the setting `health` stays, or these would be back although they are down";
        let down = drains.down_in(&document).filter(|_| document.settings.health.is_none());
        let lints = Vec::from_iter(Cases::of_names(down).warning("health_kept", what));
        if !lints.is_empty() {
            document.settings.health = current.and_then(|plan| plan.document.settings.health);
        }
        let document = drains.applied_to(document)?;
        // A producer that was enrolled then and is listed now has never left.
        let is_listed_now = |id: &Id| current.is_some_and(|plan| plan.document.lists(id));
        let enrolled_then = target.enrolled().filter(|id| is_listed_now(id));
        let described_then = target.enrolled_descriptions().filter(|(id, _)| is_listed_now(id));
        let draft = draft_of(
            document.into(),
            current.into_iter().flat_map(|plan| plan.enrolled()).chain(enrolled_then),
            current.into_iter().flat_map(|plan| plan.enrolled_descriptions()).chain(described_then),
        )?;
        let draft = with_traffic_of(current, draft)?;
        let kind = Kind::Rollback(target.destination().without_stand_ins());
        Ok(Self { lints, ..Self::new(current, kind, draft).keeping(drains) })
    }

    /// Drains the consumers that are `chosen`, or undoes their drains. Returns `None` if they all
    /// are that way already.
    pub fn set_drained(
        current: &Arc<Plan>,
        is_drained: bool,
        chosen: impl Fn(&Id, &Consumer) -> bool,
    ) -> Result<Option<Self>, Invalid> {
        let document = Document::clone(&current.document).with_marks(|id, consumer| {
            if chosen(id, consumer) {
                consumer.is_drained = is_drained;
            }
        })?;
        if document == *current.document {
            return Ok(None);
        }
        let kind = if is_drained { Kind::Drain } else { Kind::Undrain };
        Ok(Some(Self::new(Some(current), kind, draft_under(Some(current), document.into())?)))
    }

    /// Begins some outages, with an `urgency`, or else ends them. They must be sorted.
    pub(in crate::plan) fn set_outages(
        current: &Arc<Plan>,
        edits: &[(Id, Outage)],
        urgency: Option<&Urgency>,
        now: Millis,
    ) -> Result<Self, Invalid> {
        let document = Document::clone(&current.document).with_marks(|id, consumer| {
            if let Some(outage) = find(edits, id) {
                consumer.is_down = outage.is_ongoing();
            }
        })?;
        let kind = urgency.cloned().map_or(Kind::Undrain, Kind::UrgentDrain);
        let edits = edits.iter().cloned().map(|(id, outage)| (id, Some(outage)));
        let outages = spliced(&outages_that_matter(current, now), edits);
        let draft = draft_under(Some(current), document.into())?;
        Ok(Self { outages, ..Self::new(Some(current), kind, draft) })
    }

    /// Makes a drain urgent.
    pub fn urgently(self, urgency: &Urgency) -> Self {
        Self { kind: Kind::UrgentDrain(urgency.clone()), ..self }
    }

    /// Evens the pool out once, whatever its setting `rebalance` says.
    pub fn rebalance(current: &Arc<Plan>) -> Result<Self, Invalid> {
        let draft = draft_under(Some(current), current.document.clone())?;
        Ok(Self::new(Some(current), Kind::Rebalance, draft))
    }

    /// Puts other measured weights in force. Returns `None` if these are in force already.
    pub fn set_traffic(current: &Arc<Plan>, traffic: Traffic) -> Result<Option<Self>, Invalid> {
        if traffic == current.traffic {
            return Ok(None);
        }
        let draft = draft_under(Some(current), current.document.clone())?.with_traffic(traffic);
        check_takes_traffic(&draft)?;
        Ok(Some(Self::new(Some(current), Kind::Traffic, draft)))
    }

    fn keeping(self, drains: &StandingDrains) -> Self {
        let document = &self.next().document;
        let (absent_drains, outages) =
            (drains.absent_from(document), drains.outages_under(document).to_vec());
        Self { absent_drains, outages, ..self }
    }

    fn new(current: Option<&Arc<Plan>>, kind: Kind, draft: Plan) -> Self {
        Self::building_on(current, current.map(Plan::destination), kind, draft)
    }

    fn building_on(
        current: Option<&Arc<Plan>>,
        previous: Option<Arc<Plan>>,
        kind: Kind,
        mut draft: Plan,
    ) -> Self {
        draft.last_writes = current.map(|plan| plan.last_writes.clone()).unwrap_or_default();
        Self {
            kind,
            diff: Diff::between(previous, draft.into()),
            mid_rollout: current.filter(|plan| plan.remaining() > 0).cloned(),
            adopt: Vec::new(),
            absent_drains: current.map(|plan| plan.drains.absent.clone()).unwrap_or_default(),
            outages: current.map(|plan| plan.drains.outages.clone()).unwrap_or_default(),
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

    /// Tells whether a consumer begins to leave.
    pub(super) fn adds_a_leaver(&self) -> bool {
        self.kept_consumers().any(|(old, new)| !old.is_leaving && new.is_leaving)
    }

    /// Tells whether a consumer that was leaving stays after all.
    pub(super) fn recalls_a_leaver(&self) -> bool {
        self.kept_consumers().any(|(old, new)| old.is_leaving && !new.is_leaving)
    }

    /// Returns each changed consumer that both plans have, as it was and as it will be.
    fn kept_consumers(&self) -> impl Iterator<Item = (&Consumer, &Consumer)> {
        self.diff.consumers().filter_map(|pair| pair.before.zip(pair.after))
    }

    /// Tells whether the loads are uneven on purpose, so that drift is no reason to rebalance.
    pub(super) fn keeps_stand_ins(&self) -> bool {
        let mut replaced =
            self.previous().into_iter().flat_map(|it| it.drains.stand_ins.replaced.ids());
        replaced.any(|id| self.next().document.consumer(id).is_some_and(Consumer::is_set_aside))
    }

    /// Returns the setting `rebalance`, but `always` rests while there are stand-ins.
    pub(super) fn rebalance_setting(&self) -> Rebalance {
        match self.settings().rebalance {
            Rebalance::Always if self.keeps_stand_ins() => Rebalance::OnConsumerChange,
            setting => setting,
        }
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
            && old.self_in_list == new.self_in_list
            && keeps_weights_and_zones()
            && (old.overload == new.overload || !producers_have_zones())
    }

    /// Returns the staying producers that get another zone.
    pub(super) fn moved(&self) -> impl Iterator<Item = &Id> {
        self.diff.redescribed().filter(|(_, old, new)| old.zone != new.zone).map(|(id, ..)| id)
    }

    /// Tells whether a producer that stays gets another zone or weight, or any gets another pin.
    pub(super) fn changes_demand(&self) -> bool {
        let Some(previous) = self.previous() else { return false };
        let next = self.next();
        let old_pins = previous.document.described.pins().filter(|(id, _)| next.has_producer(id));
        self.moved().next().is_some()
            || self.diff.reweighted().next().is_some()
            || !old_pins.eq(next.document.described.pins())
    }

    /// Tells whether nothing but labels changes, which must change no list.
    pub(super) fn only_relabels(&self) -> bool {
        let Some(previous) = self.previous() else { return false };
        let is_relabelled_consumer = |pair: Paired<&Consumer, &Consumer>| {
            let both = pair.before.zip(pair.after);
            both.is_some_and(|(old, new)| {
                *old == Consumer { labels: old.labels.clone(), ..new.clone() }
            })
        };
        let is_relabelled_producer = |(_, old, new): (_, &Producer, &Producer)| {
            *old == Producer { labels: old.labels.clone(), ..new.clone() }
        };
        let has_same_roster = match &self.kind {
            Kind::Document => self.diff.lists_the_same_producers(),
            Kind::Enrolment { newcomers, leavers } => newcomers.is_empty() && leavers.is_empty(),
            _ => false,
        };
        let changes_a_member = self.diff.consumers().count() + self.diff.redescribed().len() > 0;
        has_same_roster
            && changes_a_member
            && previous.document.settings == self.settings()
            && self.diff.consumers().all(is_relabelled_consumer)
            && self.diff.redescribed().all(is_relabelled_producer)
    }
}
