//! The content of a generation, whatever its format: what differs from an earlier plan.

use hashbrown::HashMap;

use super::notes::{self, Edits, Notes};
use crate::plan::{Plan, Position, pair_up};
use crate::pool::{Consumer, Id, Settings};

pub struct Delta {
    pub settings: Settings,
    /// Each new or changed consumer, and `None` for each that is gone.
    pub consumers: Edits<Consumer>,
    /// The consumers that the lists below refer to, by their index here.
    pub names: Vec<Id>,
    pub listed: Producers,
    pub enrolled: Producers,
    pub removed: Vec<Id>,
    pub notes: Notes,
}

/// Producers that are new, have another list, or have changed between listed and enrolled.
#[derive(Default)]
pub struct Producers {
    pub ids: Vec<Id>,
    /// `fanout` numbers for each id.
    pub lists: Vec<u32>,
}

/// Says of each id that it is asked about, in order, whether a plan's document lists it.
pub(super) fn listing(plan: Option<&Plan>) -> impl FnMut(&Id) -> bool {
    let mut rest = plan.map_or(&[][..], |plan| &plan.document().producers);
    move |id| {
        if rest.first().is_some_and(|first| first < id) {
            rest = &rest[rest.partition_point(|other| other < id)..];
        }
        rest.first() == Some(id) && rest.split_off_first().is_some()
    }
}

/// Collects a delta's lists, and names each consumer once.
struct Builder<'a> {
    plan: &'a Plan,
    delta: Delta,
    numbers: HashMap<Position, u32>,
}

impl<'a> Builder<'a> {
    fn new(plan: &'a Plan) -> Self {
        let delta = Delta {
            settings: plan.document().settings,
            consumers: Edits::new(),
            names: Vec::new(),
            listed: Producers::default(),
            enrolled: Producers::default(),
            removed: Vec::new(),
            notes: Notes::default(),
        };
        Self { plan, delta, numbers: HashMap::new() }
    }

    fn add(&mut self, producer: &Id, enrolled: bool, list: &[Position]) {
        let Self { plan, delta, numbers } = self;
        let producers = if enrolled { &mut delta.enrolled } else { &mut delta.listed };
        producers.ids.push(producer.clone());
        producers.lists.extend(list.iter().map(|&consumer| {
            *numbers.entry(consumer).or_insert_with(|| {
                delta.names.push(plan.consumer_id(consumer).clone());
                delta.names.len() as u32 - 1
            })
        }));
    }
}

impl Delta {
    /// What differs, in the consumers and in the producers that are `wanted`.
    pub fn between(before: Option<&Plan>, after: &Plan, wanted: impl Fn(&Id) -> bool) -> Self {
        let mut builder = Builder::new(after);
        let both = [before, Some(after)];
        let differing = Plan::consumers_apart(both).into_iter();
        builder.delta.consumers = differing.map(|it| (it.id.clone(), it.after.cloned())).collect();
        let turnover = before.map(|before| after.turnover_since(before)).unwrap_or_default();
        builder.delta.notes = Notes::between(before, after);
        builder.delta.notes.descriptions.retain(|id, _| wanted(id));
        let ([old, new], [mut was_listed, mut is_listed]) =
            (Plan::lists_apart(both), both.map(listing));
        let may_be_relisted = !Plan::share_the_listed(both);
        for pair in pair_up(old, new) {
            let Some(list) = pair.after else {
                builder.delta.removed.push(pair.id.clone());
                continue;
            };
            let is_same = |old: &[Position]| {
                old.iter().map(|&member| turnover.successor(member)).eq(list.iter().copied())
            };
            let is_same = pair.before.is_some_and(is_same);
            if is_same && !may_be_relisted {
                continue;
            }
            let listed = is_listed(pair.id);
            if !(is_same && was_listed(pair.id) == listed) && wanted(pair.id) {
                builder.add(pair.id, !listed, list);
            }
        }
        builder.delta
    }

    /// What differs for some enrolled producers, and nothing else.
    pub fn for_some(producers: &[Id], before: &Plan, after: &Plan) -> Self {
        let mut builder = Builder::new(after);
        builder.delta.notes = Notes::without_edits(after);
        for id in producers {
            if let Some(list) = after.roster().get(id.as_str()) {
                builder.add(id, true, list);
            }
            let description = after.description(id);
            if description != before.description(id) {
                let description = (!description.is_plain()).then(|| description.clone());
                builder.delta.notes.descriptions.insert(id.clone(), description);
            }
        }
        builder.delta
    }

    /// What it says about each producer: `None` if it is removed.
    pub fn edits(&self) -> impl Iterator<Item = (&Id, Option<(bool, &[u32])>)> {
        let fanout = self.settings.fanout.max(1);
        let kept = [(&self.listed, false), (&self.enrolled, true)].into_iter().flat_map(
            move |(producers, enrolled)| {
                producers
                    .ids
                    .iter()
                    .zip(producers.lists.chunks(fanout).map(move |list| Some((enrolled, list))))
            },
        );
        kept.chain(self.removed.iter().map(|id| (id, None)))
    }
}

/// About how many bytes a plan takes as a delta from nothing.
pub fn full_size(plan: &Plan) -> usize {
    let (document, roster, [consumer_ids, _]) = (plan.document(), plan.roster(), plan.id_bytes());
    let producers = roster.id_bytes() + roster.len() * (3 + 6 * document.settings.fanout);
    producers + 2 * consumer_ids + 40 * document.consumers.len() + notes::full_size(plan)
}
