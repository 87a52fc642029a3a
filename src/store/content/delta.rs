//! The content of one row: what differs from the plan before, or a whole plan in a checkpoint.

use hashbrown::HashMap;
use itertools::{Itertools, chain};

use super::{Edits, StateDelta};
use crate::plan::{Diff, IdMap, Plan, Position};
use crate::pool::{Consumer, Id, Producer, Settings, Weight};

pub struct Delta {
    pub settings: Settings,
    pub consumers: Edits<Consumer>,
    /// The lists in `listed` and `enrolled` name a consumer by its index here.
    pub names: Vec<Id>,
    pub listed: Producers,
    pub enrolled: Producers,
    pub removed: Vec<Id>,
    /// A producer that has become plain is here as `None`.
    pub descriptions: Edits<Producer>,
    /// The measured weights.
    pub traffic: Edits<Weight>,
    pub state: StateDelta,
}

/// Producers that are new, have another list, or have changed between listed and enrolled.
#[derive(Default)]
pub struct Producers {
    pub ids: Vec<Id>,
    /// Each id has `fanout` numbers here.
    pub lists: Vec<u32>,
}

impl Delta {
    pub fn whole(plan: &Plan) -> Self {
        let mut builder = Builder::new(plan, StateDelta::whole(plan));
        let consumers = plan.document().consumers.iter().cloned();
        builder.delta.consumers = consumers.map(|(id, consumer)| (id, Some(consumer))).collect();
        let descriptions = plan.descriptions().map(|(id, it)| (id.clone(), Some(it.clone())));
        builder.delta.descriptions = descriptions.collect();
        let traffic = plan.traffic().rows().map(|(id, weight)| (id.clone(), Some(weight[0])));
        builder.delta.traffic = traffic.collect();
        for (producer, list) in plan.lists() {
            builder.add_list(producer, list);
        }
        builder.delta
    }

    /// Records a diff, without the staying or new producers that are not `wanted`. Returns `None`
    /// for a first plan, which has nothing to differ from.
    pub fn of(diff: &Diff, wanted: impl Fn(&Id) -> bool) -> Option<Self> {
        let (before, after) = (diff.before()?, diff.after());
        let mut builder = Builder::new(after, StateDelta::of(diff));
        let consumers = diff.consumers().map(|pair| (pair.id.clone(), pair.after.cloned()));
        builder.delta.consumers = consumers.collect();
        let removed = diff.lists().filter(|list| list.after.is_none());
        builder.delta.removed = removed.map(|list| list.id.clone()).collect();
        builder.delta.traffic = diff.measured_weights().map(|(id, it)| (id.clone(), it)).collect();

        // A new address is recorded once, with its consumer, and not in each list that it changes.
        let new_lists = diff.lists().filter(|list| !diff.is_only_readdressed(list));
        let new_lists = new_lists.filter_map(|list| Some((list.id, list.after?)));
        let switched_sources = diff.switched_sources().iter();
        let switched_sources =
            switched_sources.filter_map(|id| Some((id, after.roster().get(id.as_str())?)));
        let lists =
            new_lists.merge_by(switched_sources, |a, b| a.0 <= b.0).dedup_by(|a, b| a.0 == b.0);
        for (producer, list) in lists.filter(|(producer, _)| wanted(producer)) {
            builder.add_list(producer, list);
        }

        let came_or_went = diff.lists().filter(|list| list.before.and(list.after).is_none());
        let described = came_or_went.map(|list| list.id).chain(diff.redescribed().map(|it| it.0));
        for producer in described.filter(|producer| wanted(producer)) {
            builder.add_description(producer, before);
        }
        Some(builder.delta)
    }

    /// Records what a diff says about some enrolled producers, which are sorted, and nothing else.
    pub fn of_enrolments(diff: &Diff, producers: &[Id]) -> Self {
        let mut builder = Builder::new(diff.after(), StateDelta::without_edits(diff.after()));
        for producer in producers {
            if let Some(list) = diff.list_of(producer).and_then(|list| list.after) {
                builder.add_list(producer, list);
            }
            if let Some(before) = diff.before() {
                builder.add_description(producer, before);
            }
        }
        builder.delta
    }

    /// Returns what becomes of each producer that has a list here, or is removed.
    pub fn edits(&self) -> impl Iterator<Item = (&Id, ListEdit<'_>)> {
        let fanout = self.settings.fanout.max(1);
        let listed = self.listed.rows(fanout).map(|(id, list)| (id, ListEdit::Listed(list)));
        let enrolled = self.enrolled.rows(fanout).map(|(id, list)| (id, ListEdit::Enrolled(list)));
        listed.chain(enrolled).chain(self.removed.iter().map(|id| (id, ListEdit::Removed)))
    }
}

impl Producers {
    fn rows(&self, fanout: usize) -> impl Iterator<Item = (&Id, &[u32])> {
        self.ids.iter().zip(self.lists.chunks(fanout))
    }
}

#[derive(Clone, Copy)]
pub enum ListEdit<'a> {
    Listed(&'a [u32]),
    Enrolled(&'a [u32]),
    Removed,
}

impl<'a> ListEdit<'a> {
    pub fn list(self) -> Option<&'a [u32]> {
        match self {
            Self::Listed(list) | Self::Enrolled(list) => Some(list),
            Self::Removed => None,
        }
    }
}

/// Collects a delta's producers, and names each of their consumers once.
struct Builder<'a> {
    plan: &'a Plan,
    listed: SortedIds<'a>,
    numbers: HashMap<Position, u32>,
    delta: Delta,
}

impl<'a> Builder<'a> {
    fn new(plan: &'a Plan, state: StateDelta) -> Self {
        let delta = Delta {
            settings: plan.document().settings,
            consumers: Edits::new(),
            names: Vec::new(),
            listed: Producers::default(),
            enrolled: Producers::default(),
            removed: Vec::new(),
            descriptions: Edits::new(),
            traffic: Edits::new(),
            state,
        };
        Self { plan, listed: SortedIds(&plan.document().producers), numbers: HashMap::new(), delta }
    }

    /// The producers must come in order.
    fn add_list(&mut self, producer: &Id, list: &[Position]) {
        let Self { plan, listed, numbers, delta } = self;
        let producers =
            if listed.skip_past(producer) { &mut delta.listed } else { &mut delta.enrolled };
        producers.ids.push(producer.clone());
        producers.lists.extend(list.iter().map(|&consumer| {
            *numbers.entry(consumer).or_insert_with(|| {
                delta.names.push(plan.consumer_id(consumer).clone());
                delta.names.len() as u32 - 1
            })
        }));
    }

    fn add_description(&mut self, producer: &Id, before: &Plan) {
        let description = self.plan.description(producer);
        if description != before.description(producer) {
            let edit = (!description.is_plain()).then(|| description.clone());
            self.delta.descriptions.insert(producer.clone(), edit);
        }
    }
}

/// Sorted ids that are asked about in order, which is quicker than a search for each.
pub(super) struct SortedIds<'a>(pub &'a [Id]);

impl SortedIds<'_> {
    /// Drops the ids up to this one, and tells whether it was among them.
    pub fn skip_past(&mut self, id: &Id) -> bool {
        if self.0.first().is_some_and(|first| first < id) {
            self.0 = &self.0[self.0.partition_point(|other| other < id)..];
        }
        let is_next = self.0.first() == Some(id);
        self.0 = &self.0[usize::from(is_next)..];
        is_next
    }
}

/// Estimates how many bytes a plan takes in a checkpoint.
pub fn checkpoint_size(plan: &Plan) -> usize {
    let (document, roster) = (plan.document(), plan.roster());
    let per_list = 3 + 6 * document.settings.fanout;
    let lists = roster.id_bytes() + roster.len() * per_list;
    let consumers = plan.consumer_text_bytes() + 40 * document.consumers.len();
    let descriptions = plan.described_text_bytes() + 24 * plan.description_count();

    let (drains, rollout) = (plan.drains(), plan.rollout());
    let entry = |id: &Id, bytes| id.as_str().len() + bytes;
    let absent = drains.absent.iter().map(|(id, _)| entry(id, 32));
    let outages = drains.outages.iter().map(|(id, _)| 2 * entry(id, 64));
    lists
        + consumers
        + descriptions
        + (plan.traffic().id_bytes() + 9 * plan.traffic().len())
        + size_of_map(&drains.former_lists, per_list)
        + size_of_map(&drains.stand_ins.extended_lists, per_list)
        + size_of_map(&rollout.pending, per_list + 8)
        + size_of_map(&rollout.waits, 24)
        + chain(absent, outages).sum::<usize>()
}

fn size_of_map<T>(map: &IdMap<T>, per_value: usize) -> usize {
    map.id_bytes() + map.len() * per_value
}
