//! A pool at one version: its document, its roster, and everyone's list.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::derived::Derived;
use super::{DrainMemory, LastWrites, Outage, PacingState, PendingList, Rollout, Rows, by_id};
use crate::plan::model::{
    Active, Census, ConsumerModel, Groups, ListRules, Model, Position, Topology,
};
use crate::plan::solver::hash::Rendezvous;
use crate::pool::{Document, Id, Producer, Weight, find, folded};

/// The listed and the enrolled producers, each with its `fanout` consumers.
pub type Roster = Rows<Position>;

/// The measured weight of each producer that has one. It counts in place of the declared weight.
pub type Traffic = Rows<Weight>;

/// A pool's document, its roster, and a list for everyone in the roster.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(in crate::plan) document: Arc<Document>,
    pub(in crate::plan) roster: Roster,
    /// The enrolled producers that are not plain.
    pub(in crate::plan) enrolments: Rows<Producer>,
    pub(in crate::plan) traffic: Traffic,
    pub(in crate::plan) last_writes: LastWrites,
    pub(in crate::plan) drains: DrainMemory,
    pub(in crate::plan) pacing: PacingState,
    derived: Arc<Derived>,
    /// Plans that have the same producers share one census.
    census: Arc<OnceLock<Option<Census>>>,
}

impl PartialEq for Plan {
    fn eq(&self, other: &Self) -> bool {
        self.document == other.document
            && self.roster == other.roster
            && self.enrolments == other.enrolments
            && self.traffic == other.traffic
            && self.last_writes == other.last_writes
            && self.drains == other.drains
            && self.pacing == other.pacing
    }
}

/// Reading a plan.
impl Plan {
    /// Returns the ids of a producer's consumers, primary first, or `None` if the pool has no
    /// answer for that producer.
    pub fn consumers_of(&self, producer: &str) -> Option<Vec<&str>> {
        let list = self.list_for(producer, self.roster.get(producer))?;
        Some(self.consumer_ids(&list).map(Id::as_str).collect())
    }

    /// Returns the ids of the roster, sorted.
    pub fn producers(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.roster.len()).map(|index| self.roster[index].as_str())
    }

    pub(crate) fn document(&self) -> &Arc<Document> {
        &self.document
    }

    pub(crate) fn roster(&self) -> &Roster {
        &self.roster
    }

    pub(crate) fn traffic(&self) -> &Traffic {
        &self.traffic
    }

    pub(crate) fn last_writes(&self) -> &LastWrites {
        &self.last_writes
    }

    pub(crate) fn drains(&self) -> &DrainMemory {
        &self.drains
    }

    pub(crate) fn pacing(&self) -> &PacingState {
        &self.pacing
    }

    pub(crate) fn rollout(&self) -> &Rollout {
        &self.pacing.rollout
    }

    /// Counts the lists that a rollout has still to change.
    pub(crate) fn remaining(&self) -> usize {
        self.rollout().pending.len()
    }

    /// Tells whether a producer has its pending list already. An urgent drain leaves such lists in
    /// a rollout that is held.
    pub(in crate::plan) fn is_idle(&self, producer: &Id, pending: &PendingList) -> bool {
        let list = self.roster.get(producer.as_str());
        list.is_some_and(|list| self.consumer_ids(list).eq(pending.list.iter()))
    }

    /// Returns the list that a producer has once any rollout has ended.
    pub(in crate::plan) fn final_list(&self, producer: &Id) -> Option<Cow<'_, [Position]>> {
        match self.rollout().pending.get(producer) {
            Some(pending) => Some(self.positions(pending.list.iter()).into()),
            None => self.roster.get(producer.as_str()).map(Cow::from),
        }
    }

    /// Returns how many lists a step changes at most, or `None` without the setting `rollout`.
    pub(crate) fn batch(&self) -> Option<usize> {
        Some(self.document.settings.rollout?.batch.size(self.roster.len()))
    }

    pub(crate) fn has_producer(&self, producer: &Id) -> bool {
        self.roster_index(producer.as_str()).is_some()
    }

    pub(crate) fn roster_index(&self, producer: &str) -> Option<usize> {
        self.roster.index_of(producer)
    }

    /// Returns each producer of the roster, and whether it enrolled itself.
    pub(crate) fn sources(&self) -> impl Iterator<Item = (&Id, bool)> {
        let mut listed = self.document.producers.iter().peekable();
        self.roster.iter().map(move |id| (id, listed.next_if_eq(&id).is_none()))
    }

    pub(crate) fn enrolled(&self) -> impl Iterator<Item = &Id> {
        self.sources().filter_map(|(id, enrolled)| enrolled.then_some(id))
    }

    pub(crate) fn enrolled_count(&self) -> usize {
        self.roster.len() - self.document.producers.len()
    }

    /// Returns the producers that are not plain, sorted.
    pub(crate) fn descriptions(&self) -> impl Iterator<Item = (&Id, &Producer)> {
        by_id(&self.document.described).merge_by(self.enrolled_descriptions(), |a, b| a.0 < b.0)
    }

    pub(in crate::plan) fn enrolled_descriptions(&self) -> impl Iterator<Item = (&Id, &Producer)> {
        self.enrolments.rows().map(|(id, producer)| (id, &producer[0]))
    }

    /// Returns every producer of the roster with its description, which may be the plain one.
    pub(crate) fn producers_described(&self) -> impl Iterator<Item = (&Id, &Producer)> {
        let mut described = self.descriptions().peekable();
        self.roster.iter().map(move |id| {
            described.next_if(|(known, _)| *known == id).unwrap_or((id, Producer::PLAIN))
        })
    }

    pub(crate) fn description(&self, producer: &Id) -> &Producer {
        let listed = find(&self.document.described, producer);
        let enrolled = || self.enrolments.get(producer.as_str())?.first();
        listed.or_else(enrolled).unwrap_or(Producer::PLAIN)
    }

    /// Returns every producer of the roster with its description and the weight that is in force.
    pub(crate) fn producers_weighed(&self) -> impl Iterator<Item = (&Id, &Producer, Weight)> {
        let mut traffic = self.traffic.rows().peekable();
        self.producers_described().map(move |(id, producer)| {
            let measured = traffic.next_if(|(known, _)| *known == id);
            (id, producer, measured.map_or(producer.weight, |(_, weight)| weight[0]))
        })
    }

    pub(crate) fn measured_weight(&self, producer: &Id) -> Option<Weight> {
        self.traffic.get(producer.as_str())?.first().copied()
    }

    /// Returns the weight that is in force: the measured one, or else the declared one.
    pub(crate) fn weight(&self, producer: &Id) -> Weight {
        self.measured_weight(producer).unwrap_or_else(|| self.description(producer).weight)
    }

    pub(crate) fn is_measured(&self) -> bool {
        self.traffic.len() > 0
    }

    pub(crate) fn description_count(&self) -> usize {
        self.document.described.len() + self.enrolments.len()
    }

    /// Estimates the total length of the ids and labels in [`Self::descriptions`]. It reads only a
    /// sample of the enrolments.
    pub(crate) fn described_text_bytes(&self) -> usize {
        const SAMPLE: usize = 16;
        let enrolled = self.enrolments.len();
        let sample = (0..enrolled).step_by(enrolled.div_ceil(SAMPLE).max(1));
        let labels = sample.map(|index| self.enrolments.values_at(index)[0].labels.json_bytes());
        let label_bytes = labels.sum::<usize>() * enrolled.div_ceil(SAMPLE);
        self.document.described.text_bytes + self.enrolments.id_bytes() + label_bytes
    }

    /// Returns the length of the consumers' labels, and of their ids twice over.
    pub(crate) fn consumer_text_bytes(&self) -> usize {
        self.derived.consumer_text_bytes()
    }

    /// Finds the producer whose id is this one with a domain added or taken away.
    pub(crate) fn namesake(&self, producer: &Id) -> Option<&Id> {
        let is_namesake = |id: &&Id| id.is_short_for(producer) || producer.is_short_for(id);
        let first_from = |start: String| self.roster.first_from(&start);
        let host = producer.as_str().split('.').next()?;
        let starts = [host, &folded(host)].map(|host| [host.to_owned(), format!("{host}.")]);
        starts.into_iter().flatten().filter_map(first_from).find(is_namesake)
    }

    pub(crate) fn list_at(&self, index: usize) -> &[Position] {
        self.roster.values_at(index)
    }

    pub(crate) fn lists(&self) -> impl Iterator<Item = (&Id, &[Position])> + Clone {
        self.roster.rows()
    }

    /// Returns a producer's `own` list, or else the hashed one that it gets from outside the roster.
    pub(crate) fn list_for<'a>(
        &self,
        producer: &str,
        own: Option<&'a [Position]>,
    ) -> Option<Cow<'a, [Position]>> {
        own.map(Cow::from).or_else(|| Some(self.rendezvous()?.list(producer).into()))
    }

    /// Returns for each consumer the roster indices of the producers whose list holds it.
    pub(crate) fn holders(&self) -> Groups<u32> {
        let places = self.lists().zip(0..).flat_map(|((_, list), producer)| {
            list.iter().map(move |consumer| (consumer.index(), producer))
        });
        Groups::collect(self.document.consumers.len(), places)
    }

    pub(crate) fn consumer_id(&self, consumer: Position) -> &Id {
        &self.document.consumers[consumer.index()].0
    }

    pub(crate) fn consumer_ids<'a>(
        &'a self,
        list: &[Position],
    ) -> impl Iterator<Item = &'a Id> + Clone {
        list.iter().map(|&consumer| self.consumer_id(consumer))
    }

    /// Finds the consumers that these ids name. The checker refuses one that is unknown.
    pub(crate) fn positions<'a>(&self, ids: impl IntoIterator<Item = &'a Id>) -> Vec<Position> {
        let position = |id: &Id| self.document.position_of(id.as_str()).map(Position::new);
        ids.into_iter().map(|id| position(id).unwrap_or(Position::UNKNOWN)).collect()
    }

    pub(crate) fn address(&self, consumer: Position) -> &str {
        let (id, consumer) = &self.document.consumers[consumer.index()];
        consumer.address_or(id)
    }
}

/// What is worked out from a plan when it is first needed.
impl Plan {
    pub(in crate::plan) fn consumer_model(&self) -> &ConsumerModel {
        &self.derived.consumers
    }

    pub(in crate::plan) fn topology(&self) -> &Arc<Topology> {
        self.consumer_model().topology()
    }

    pub(crate) fn active_consumers(&self) -> usize {
        self.topology().len()
    }

    pub(in crate::plan) fn has_drains(&self) -> bool {
        self.derived.has_drains()
    }

    /// Returns the numbers of those of these consumers that are active.
    pub(in crate::plan) fn numbers<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a Id>,
    ) -> Vec<Active> {
        self.positions(ids).into_iter().filter_map(|it| self.topology().number_of(it)).collect()
    }

    /// Returns those of the document's consumers that are out for being down, sorted.
    pub(crate) fn outages(&self) -> impl Iterator<Item = (&Id, &Outage)> {
        Outage::ongoing_in(&self.drains.outages, &self.document)
    }

    /// Tells whether an urgent drain has left the loads uneven on purpose.
    pub(crate) fn has_stand_ins(&self) -> bool {
        !self.drains.stand_ins.replaced.is_empty()
    }

    /// Returns what answers for producers outside the roster, if the pool answers them.
    pub(crate) fn rendezvous(&self) -> Option<&Rendezvous> {
        self.document.settings.answers_any_id().then(|| self.hasher())
    }

    pub(in crate::plan) fn hasher(&self) -> &Rendezvous {
        self.derived.rendezvous()
    }

    /// Returns the producers' zones and weights, or `None` if no producer has either, or a pin.
    pub(in crate::plan) fn census(&self) -> Option<&Census> {
        let count = || {
            let are_alike = self.descriptions().all(|(_, producer)| producer.is_ordinary());
            let producers = self.producers_weighed().map(|(_, it, weight)| (weight, &it.zone));
            (!are_alike || self.is_measured()).then(|| Census::of(producers))
        };
        self.census.get_or_init(count).as_ref()
    }

    /// Works out what is fair in this pool. The plan's lists play no part.
    pub(in crate::plan) fn model(&self) -> Model {
        Model::of(self.consumer_model(), self.census(), self.roster.len(), self.list_rules())
    }

    /// Tells whether the pool has pins or `self: avoid`, even if no list is bound by them now.
    pub(in crate::plan) fn has_list_rules(&self) -> bool {
        self.document.described.has_pins() || self.document.settings.avoids_self()
    }

    fn list_rules(&self) -> ListRules {
        let Document { settings, consumers, described, .. } = &*self.document;
        let numbered = |(producer, consumer): (&Id, &Id)| {
            let position = Position::new(self.document.position_of(consumer.as_str())?);
            Some((self.roster_index(producer.as_str())?, self.topology().number_of(position)?))
        };
        let hosts = if settings.avoids_self() { &consumers[..] } else { &[] };
        let barred = hosts.iter().map(|(id, _)| (id, id)).filter_map(numbered);
        ListRules::new(self.roster.len(), described.pins().filter_map(numbered), barred)
    }

    /// Returns the lists end to end, with a vacancy for each member that is not active.
    pub(in crate::plan) fn numbered_lists(&self) -> Vec<Active> {
        self.lists().flat_map(|(_, list)| list).copied().map(self.topology().numbering()).collect()
    }
}

/// Making a plan from parts, or from another plan. The checker must judge the result.
impl Plan {
    pub(crate) fn from_parts(
        document: Arc<Document>,
        roster: Roster,
        enrolments: Vec<(Id, Producer)>,
    ) -> Self {
        let enrolments = Rows::of_entries(enrolments.into_iter());
        let derived = Derived::new(document.clone()).into();
        let (traffic, (last_writes, drains, pacing, census)) =
            (Rows::of_ids(&[]), Default::default());
        Self { document, roster, enrolments, traffic, last_writes, drains, pacing, derived, census }
    }

    /// Puts these measured weights in force, but for those of producers outside the roster.
    pub(crate) fn with_traffic(self, mut traffic: Traffic) -> Self {
        let gone = Vec::from_iter(traffic.iter().filter(|id| !self.has_producer(id)).cloned());
        gone.iter().for_each(|id| traffic.remove(id));
        Self { traffic, census: Arc::default(), ..self }
    }

    /// Copies the members, their weights and their lists, and nothing of writers, drains, rollouts
    /// or leases.
    pub(crate) fn without_memories(&self) -> Self {
        Self {
            document: self.document.clone(),
            roster: self.roster.clone(),
            enrolments: self.enrolments.clone(),
            traffic: self.traffic.clone(),
            last_writes: LastWrites::default(),
            drains: DrainMemory::default(),
            pacing: PacingState::default(),
            derived: self.derived.clone(),
            census: self.census.clone(),
        }
    }

    pub(crate) fn with_memories(
        self,
        last_writes: LastWrites,
        drains: DrainMemory,
        pacing: PacingState,
    ) -> Self {
        Self { last_writes, drains, pacing, ..self }
    }

    /// Puts this plan's producers, which `roster` must have, under another document. The new plan
    /// has no memories.
    pub(crate) fn with_document(&self, document: Arc<Document>, roster: Roster) -> Self {
        let is_described_alike = self.document.described == document.described;
        Self {
            enrolments: self.enrolments.clone(),
            traffic: self.traffic.clone(),
            census: if is_described_alike { self.census.clone() } else { Arc::default() },
            ..Self::from_parts(document, roster, Vec::new())
        }
    }

    /// Returns the plan that the running rollout will end at. Without one, that is this plan.
    pub(crate) fn destination(self: &Arc<Self>) -> Arc<Self> {
        if self.remaining() == 0 {
            return self.clone();
        }
        let mut destination = self.without_memories();
        destination.drains = self.drains.clone();
        destination.last_writes = self.last_writes.clone();
        for (producer, PendingList { list, .. }) in self.rollout().pending.iter() {
            destination.set_list(producer, &self.positions(list.iter()));
        }
        destination.into()
    }

    /// Returns the plan with the lists that it would have without its urgent drains. Those lists
    /// are not valid under its document.
    pub(in crate::plan) fn without_stand_ins(mut self: Arc<Self>) -> Arc<Self> {
        let (original, fanout) = (self.clone(), self.document.settings.fanout);
        for (producer, extended) in original.drains.stand_ins.extended_lists.iter() {
            let list = original.positions(extended.iter().take(fanout));
            if list.len() == fanout && !list.contains(&Position::UNKNOWN) {
                Arc::make_mut(&mut self).set_list(producer, &list);
            }
        }
        self
    }

    /// Gives a producer a list of `fanout` consumers, and adds it to the roster if it is new.
    pub(crate) fn set_list(&mut self, producer: &Id, list: &[Position]) {
        let producers = self.roster.len();
        self.roster.put(producer, list);
        if self.roster.len() != producers {
            self.census = Arc::default();
        }
    }

    /// Sets the description of a producer that is enrolled.
    pub(crate) fn describe(&mut self, id: &Id, producer: &Producer) {
        if producer.is_plain() {
            self.enrolments.remove(id);
        } else {
            self.enrolments.put(id, std::slice::from_ref(producer));
        }
        self.census = Arc::default();
    }

    pub(crate) fn set_measured_weight(&mut self, producer: &Id, weight: Option<Weight>) {
        match weight {
            Some(weight) => self.traffic.put(producer, &[weight]),
            None => self.traffic.remove(producer),
        }
        self.census = Arc::default();
    }

    pub(crate) fn end_enrolment(&mut self, producer: &Id) {
        self.roster.remove(producer);
        self.enrolments.remove(producer);
        self.traffic.remove(producer);
        self.census = Arc::default();
    }
}
