//! A new plan beside the one before it.

use std::cell::OnceCell;
use std::sync::Arc;

use itertools::Itertools;

use super::ConsumerDiff;
use crate::plan::model::Position;
use crate::plan::state::{
    AbsentDrain, DrainMemory, IdList, IdMap, LastWrites, MembersWrite, Outage, PacingState, Paired,
    PendingList, Plan, Roster, Row, RowLocation, Rows, Wait, by_id, pair_up,
};
use crate::pool::{Consumer, Id, Producer, Weight};

/// A new plan, the plan before it, and what differs between them.
///
/// The differences among the members and their lists are each worked out once, when they are first
/// read. That takes time in proportion to what the two plans do not share. The new plan is edited
/// only through the diff, so that those differences stay correct. Everything that a diff returns is
/// sorted by id.
pub struct Diff {
    /// A pool's first plan has none before it, and neither has the first after a retirement.
    before: Option<Arc<Plan>>,
    after: Arc<Plan>,
    consumers: OnceCell<ConsumerDiff>,
    lists: OnceCell<Vec<ListRows>>,
    redescribed: OnceCell<Vec<Id>>,
    switched_sources: OnceCell<Vec<Id>>,
}

/// A producer that came, went or gets another answer. Each list is in the positions of its own
/// plan, and is `None` if that plan lacks the producer.
pub type ListChange<'a> = Paired<'a, &'a [Position], &'a [Position]>;

impl Paired<'_, &Consumer, &Consumer> {
    pub fn stops_being_active(&self) -> bool {
        self.before.is_some_and(Consumer::is_active) && !self.after.is_some_and(Consumer::is_active)
    }

    pub fn becomes_active(&self) -> bool {
        !self.before.is_some_and(Consumer::is_active) && self.after.is_some_and(Consumer::is_active)
    }
}

/// A [`ListChange`] in few bytes, since there can be a million.
#[derive(Clone, Copy)]
enum ListRows {
    Added(RowLocation),
    Removed(RowLocation),
    Changed { before: RowLocation, after: RowLocation },
}

impl Diff {
    pub fn between(before: Option<Arc<Plan>>, after: Arc<Plan>) -> Self {
        let (consumers, lists, redescribed, switched_sources) = Default::default();
        Self { before, after, consumers, lists, redescribed, switched_sources }
    }

    /// Starts from a plan that nothing has changed yet.
    pub fn unchanged(plan: &Arc<Plan>) -> Self {
        let (lists, none) = (Vec::new().into(), OnceCell::from(Vec::new()));
        Self {
            lists,
            redescribed: none.clone(),
            switched_sources: none,
            ..Self::between(Some(plan.clone()), plan.clone())
        }
    }

    /// Spares the comparison of the consumers, for a caller that has already made it.
    pub fn with_consumers(self, consumers: ConsumerDiff) -> Self {
        Self { consumers: consumers.into(), ..self }
    }

    pub fn before(&self) -> Option<&Arc<Plan>> {
        self.before.as_ref()
    }

    pub fn after(&self) -> &Arc<Plan> {
        &self.after
    }

    pub fn into_plan(self) -> Arc<Plan> {
        self.after
    }

    /// Tells whether the two plans are the same in every way.
    pub fn is_empty(&self) -> bool {
        self.before().is_some_and(|before| before.pacing == self.after.pacing)
            && self.is_empty_but_for_pacing()
    }

    /// Tells whether the two plans differ at most in what they remember of rollouts and leases.
    pub fn is_empty_but_for_pacing(&self) -> bool {
        let Some(before) = self.before() else { return false };
        before.document.settings == self.after.document.settings
            && self.consumer_diff().changed().is_empty()
            && self.lists().len() == 0
            && self.redescribed().len() == 0
            && self.switched_sources().is_empty()
            && self.measured_weights().next().is_none()
            && before.drains == self.after.drains
    }

    pub fn consumer_diff(&self) -> &ConsumerDiff {
        self.consumers.get_or_init(|| {
            let after = &self.after.document;
            match self.before().map(|before| &before.document) {
                Some(before) if Arc::ptr_eq(before, after) => ConsumerDiff::default(),
                Some(before) => ConsumerDiff::between(&before.consumers, &after.consumers),
                None => ConsumerDiff::between(&[], &after.consumers),
            }
        })
    }

    /// Returns the consumers that came, went or have another field.
    pub fn consumers(&self) -> impl Iterator<Item = Paired<'_, &Consumer, &Consumer>> {
        let earlier = self.before().map_or(&[][..], |before| &before.document.consumers);
        self.consumer_diff().changed().iter().filter_map(move |positions| {
            let before = positions.before.map(|at| &earlier[at.index()]);
            let after = positions.after.map(|at| &self.after.document.consumers[at.index()]);
            let (id, _) = after.or(before)?;
            let [before, after] = [before, after].map(|side| side.map(|(_, consumer)| consumer));
            Some(Paired { id, before, after })
        })
    }

    /// Returns the producers that came, went or get another answer. An answer also changes if one
    /// of its consumers has another address.
    pub fn lists(&self) -> impl ExactSizeIterator<Item = ListChange<'_>> + Clone {
        self.list_rows().iter().map(|&rows| self.list_change(rows))
    }

    /// Finds one producer among [`Self::lists`].
    pub fn list_of(&self, producer: &Id) -> Option<ListChange<'_>> {
        let all = self.list_rows();
        let found = all.binary_search_by_key(&producer, |&one| self.list_change(one).id);
        found.ok().map(|index| self.list_change(all[index]))
    }

    /// Tells whether a list has the same consumers as before, of which one has another address.
    pub fn is_only_readdressed(&self, list: &ListChange) -> bool {
        let both = list.before.zip(list.after);
        both.is_some_and(|(before, after)| self.consumer_diff().is_same_list(before, after))
    }

    /// Returns the staying producers that have another description, each with what it was and
    /// what it is.
    pub fn redescribed(&self) -> impl ExactSizeIterator<Item = (&Id, &Producer, &Producer)> {
        self.redescribed.get_or_init(|| self.find_redescribed()).iter().map(|id| {
            let old = self.before().map_or(Producer::PLAIN, |before| before.description(id));
            (id, old, self.after.description(id))
        })
    }

    /// Returns the producers whose measured weight came, went or changed, each with its new one.
    pub fn measured_weights(&self) -> impl Iterator<Item = (&Id, Option<Weight>)> {
        let pairs = self.before().map(|old| Rows::pair_unshared(&old.traffic, &self.after.traffic));
        let changed = pairs.into_iter().flatten().filter(|pair| !pair.is_same());
        changed.map(|pair| (pair.id, pair.after.map(|row| row.values[0])))
    }

    /// Returns the staying producers for which another weight is in force, with both weights.
    pub fn reweighted(&self) -> impl Iterator<Item = (&Id, Weight, Weight)> {
        let measured = self.measured_weights().map(|(id, _)| id).filter(|id| self.stays(id));
        let candidates = self.redescribed().map(|(id, ..)| id).merge(measured).dedup();
        let both = candidates
            .filter_map(|id| Some((id, self.before()?.weight(id), self.after.weight(id))));
        both.filter(|(_, old, new)| old != new)
    }

    /// Returns the staying producers that were enrolled and are listed, or the other way round.
    pub fn switched_sources(&self) -> &[Id] {
        self.switched_sources.get_or_init(|| self.find_switched_sources())
    }

    /// Tells whether both documents list the same producers.
    pub fn lists_the_same_producers(&self) -> bool {
        self.before().is_some_and(|old| old.document.producers == self.after.document.producers)
    }

    pub fn former_lists(&self) -> impl Iterator<Item = Paired<'_, &IdList, &IdList>> {
        self.changed_in(|plan| &plan.drains.former_lists)
    }

    pub fn absent_drains(&self) -> impl Iterator<Item = Paired<'_, &AbsentDrain, &AbsentDrain>> {
        self.changed_entries(|plan| &plan.drains.absent)
    }

    pub fn replaced_consumers(&self) -> impl Iterator<Item = Paired<'_, &(), &()>> {
        self.changed_in(|plan| &plan.drains.stand_ins.replaced)
    }

    pub fn extended_lists(&self) -> impl Iterator<Item = Paired<'_, &IdList, &IdList>> {
        self.changed_in(|plan| &plan.drains.stand_ins.extended_lists)
    }

    pub fn outages(&self) -> impl Iterator<Item = Paired<'_, &Outage, &Outage>> {
        self.changed_entries(|plan| &plan.drains.outages)
    }

    /// Returns the consumers that neither plan has and whose drain began or ended, each with
    /// whether it is drained now.
    pub fn drained_while_absent(&self) -> impl Iterator<Item = (&Id, bool)> {
        let lacks = |plan: &Plan, id: &Id| plan.document.position_of(id.as_str()).is_none();
        let stays_absent = move |id| {
            self.before().is_some_and(|before| lacks(before, id)) && lacks(&self.after, id)
        };
        let switched = self.absent_drains().filter(|it| it.before.is_some() != it.after.is_some());
        switched.filter(move |it| stays_absent(it.id)).map(|it| (it.id, it.after.is_some()))
    }

    pub fn pending_lists(&self) -> impl Iterator<Item = Paired<'_, &PendingList, &PendingList>> {
        self.changed_in(|plan| &plan.rollout().pending)
    }

    pub fn new_last_writes(&self) -> impl Iterator<Item = &Arc<MembersWrite>> {
        let is_old =
            |write| self.before().is_some_and(|old| old.last_writes.iter().contains(write));
        self.after.last_writes.iter().filter(move |&write| !is_old(write))
    }

    pub fn waits(&self) -> impl Iterator<Item = Paired<'_, &Wait, &Wait>> {
        self.changed_in(|plan| &plan.rollout().waits)
    }
}

/// Edits, which only planning and pacing make. None of them changes who the members are.
impl Diff {
    /// Replaces all lists of the new plan.
    pub(in crate::plan) fn set_roster(&mut self, roster: Roster) {
        Arc::make_mut(&mut self.after).roster = roster;
        self.lists.take();
    }

    /// Gives some producers of the new plan other lists. The producers must be sorted.
    pub(in crate::plan) fn set_lists(&mut self, lists: &[(Id, Vec<Position>)]) {
        for (producer, list) in lists {
            Arc::make_mut(&mut self.after).set_list(producer, list);
        }
        self.compare_again(lists.iter().map(|(producer, _)| producer));
    }

    pub(in crate::plan) fn set_drains(&mut self, drains: DrainMemory) {
        Arc::make_mut(&mut self.after).drains = drains;
    }

    pub(in crate::plan) fn set_last_writes(&mut self, writes: LastWrites) {
        if self.after.last_writes != writes {
            Arc::make_mut(&mut self.after).last_writes = writes;
        }
    }

    pub(in crate::plan) fn pacing_mut(&mut self) -> &mut PacingState {
        &mut Arc::make_mut(&mut self.after).pacing
    }

    /// Turns a diff from the [destination](Plan::destination) of `served` into one from `served`.
    /// Those two differ only in the pending lists.
    pub(in crate::plan) fn rebase_on(&mut self, served: &Arc<Plan>) {
        let replaced = self.before.replace(served.clone());
        if !replaced.is_some_and(|before| Arc::ptr_eq(&before, served)) {
            self.compare_again(served.rollout().pending.ids());
        }
    }
}

/// The comparisons.
impl Diff {
    fn list_rows(&self) -> &[ListRows] {
        self.lists.get_or_init(|| match self.before() {
            Some(before) => {
                let consumers = self.consumer_diff();
                let pairs = Rows::pair_unshared(&before.roster, &self.after.roster);
                pairs.filter_map(|pair| compare(consumers, pair.before, pair.after)).collect()
            }
            None => self.after.roster.locations().map(|(at, _)| ListRows::Added(at)).collect(),
        })
    }

    /// Brings the differing lists up to date for some sorted producers.
    fn compare_again<'a>(&mut self, producers: impl Iterator<Item = &'a Id>) {
        let Some(known) = self.lists.take() else { return };
        let known = known.into_iter().map(|rows| (self.list_change(rows).id, rows));
        let afresh = producers.map(|id| {
            let before = self.before().and_then(|before| before.roster.row(id.as_str()));
            (id, compare(self.consumer_diff(), before, self.after.roster.row(id.as_str())))
        });
        let merged = pair_up(known, afresh).filter_map(|pair| pair.after.unwrap_or(pair.before));
        self.lists = Vec::from_iter(merged).into();
    }

    fn list_change(&self, rows: ListRows) -> ListChange<'_> {
        let new = &self.after.roster;
        // Without an earlier plan every list is added, so this roster is not read.
        let old = self.before().map_or(new, |before| &before.roster);
        let (id, before, after) = match rows {
            ListRows::Added(at) => (new.id_by(at), None, Some(at)),
            ListRows::Removed(at) => (old.id_by(at), Some(at), None),
            ListRows::Changed { before, after } => (new.id_by(after), Some(before), Some(after)),
        };
        let (before, after) =
            (before.map(|at| old.values_by(at)), after.map(|at| new.values_by(at)));
        Paired { id, before, after }
    }

    fn find_redescribed(&self) -> Vec<Id> {
        let (Some(before), after) = (self.before(), &self.after) else { return Vec::new() };
        let mut in_documents = Vec::new();
        let [old, new] = [before, after].map(|plan| &plan.document.described);
        if old != new {
            let pairs = pair_up(by_id(old), by_id(new));
            in_documents.extend(pairs.filter(|pair| pair.before != pair.after).map(|pair| pair.id));
        }
        let in_enrolments = Rows::pair_unshared(&before.enrolments, &after.enrolments)
            .filter(|pair| !pair.is_same())
            .map(|pair| pair.id);
        // A description that only moved between an enrolment and the document is no change.
        let candidates = in_documents.into_iter().merge(in_enrolments).dedup();
        let differs = |id: &Id| before.description(id) != after.description(id);
        candidates.filter(|id| self.stays(id) && differs(id)).cloned().collect()
    }

    fn find_switched_sources(&self) -> Vec<Id> {
        let (Some(before), after) = (self.before(), &self.after) else { return Vec::new() };
        let has_enrolments = before.enrolled_count() + after.enrolled_count() > 0;
        if !has_enrolments || self.lists_the_same_producers() {
            return Vec::new();
        }
        let [old, new] =
            [before, after].map(|plan| plan.document.producers.iter().map(|id| (id, ())));
        let listed_once = pair_up(old, new).filter(|pair| pair.before != pair.after);
        listed_once.map(|pair| pair.id).filter(|id| self.stays(id)).cloned().collect()
    }

    fn stays(&self, producer: &Id) -> bool {
        self.before().is_some_and(|before| before.has_producer(producer))
            && self.after.has_producer(producer)
    }

    fn changed_in<'a, T: Clone + PartialEq + 'a>(
        &'a self,
        map: fn(&Plan) -> &IdMap<T>,
    ) -> impl Iterator<Item = Paired<'a, &'a T, &'a T>> {
        map(&self.after).changes_since(self.before().map(|before| map(before)))
    }

    fn changed_entries<'a, T: PartialEq + 'a>(
        &'a self,
        entries: fn(&Plan) -> &[(Id, T)],
    ) -> impl Iterator<Item = Paired<'a, &'a T, &'a T>> {
        let before = self.before().map_or(&[][..], |before| entries(before));
        pair_up(by_id(before), by_id(entries(&self.after))).filter(|pair| pair.before != pair.after)
    }
}

/// Compares one producer's lists. Returns `None` if its answer is the same in both plans.
fn compare(
    consumers: &ConsumerDiff,
    before: Option<Row<Position>>,
    after: Option<Row<Position>>,
) -> Option<ListRows> {
    match (before, after) {
        (Some(before), Some(after)) => {
            let is_same_answer = consumers.is_same_list(before.values, after.values)
                && !after.values.iter().any(|&member| consumers.is_readdressed(member));
            let changed = ListRows::Changed { before: before.location, after: after.location };
            (!is_same_answer).then_some(changed)
        }
        (Some(before), None) => Some(ListRows::Removed(before.location)),
        (None, after) => after.map(|after| ListRows::Added(after.location)),
    }
}
