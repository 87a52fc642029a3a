//! One generation of a pool, indexed for look-ups. It never changes.

use std::sync::{Arc, OnceLock};

use super::index::Index;
use super::topics::changed_topics;
use super::{Cost, Error, Topic};
use crate::plan::pacing::{CheckIns, Facts};
use crate::plan::{
    Assignment, Diff, Failover, FirstChoices, Groups, Judgement, Millis, Plan, Position, Report,
    Roster,
};
use crate::pool::{Id, Label, PoolName, Producer, Weight, Zone, folded, nearest};
use crate::store::{State, Version};

pub struct Snapshot {
    pub pool: PoolName,
    pub state: State,
    /// A retired pool has no index.
    index: Option<Index>,
    changed_topics: Option<ChangedTopics>,
    report: OnceLock<Report>,
    judgement: OnceLock<Judgement>,
    holders: OnceLock<Groups<u32>>,
}

/// All that may differ from the snapshot that has the digest `since`.
struct ChangedTopics {
    since: String,
    topics: Vec<Topic>,
}

impl Snapshot {
    /// With a `parent` and the diff from it, this takes time in proportion to that diff.
    pub fn new(pool: PoolName, state: State, parent: Option<(&Self, &Diff)>) -> Self {
        let index = state.plan.as_ref().map(|plan| {
            // The hasher is built now, so that no look-up has to.
            plan.rendezvous();
            match parent {
                Some((Self { index: Some(index), .. }, diff)) => index.updated(diff),
                _ => Index::new(plan.roster()),
            }
        });
        // A restore ends every wait.
        let parent = parent.filter(|(parent, _)| parent.state.breaks == state.breaks);
        let changed_topics = parent.and_then(|(parent, diff)| {
            Some(ChangedTopics {
                since: parent.state.digest.clone(),
                topics: changed_topics(diff)?,
            })
        });
        let (report, judgement, holders) = Default::default();
        Self { pool, state, index, changed_topics, report, judgement, holders }
    }

    /// Returns what may differ from an earlier snapshot, or `None` if anything may.
    pub fn changed_topics_since(&self, earlier: &Self) -> Option<&[Topic]> {
        let ChangedTopics { since, topics } = self.changed_topics.as_ref()?;
        (*since == earlier.state.digest).then_some(topics)
    }

    /// Returns the producers whose list holds a consumer, each with that list. The first call takes
    /// time in proportion to the pool.
    pub fn holders(
        &self,
        consumer: Position,
    ) -> Result<impl Iterator<Item = (&Id, &[Position])>, Error> {
        let plan = self.plan()?;
        let indices = self.holders.get_or_init(|| plan.holders())[consumer.index()].iter();
        Ok(indices.map(|&index| (&plan.roster()[index as usize], plan.list_at(index as usize))))
    }

    /// Returns how each list that holds a consumer starts.
    pub(super) fn first_choices(
        &self,
        consumer: &Id,
    ) -> Result<impl Iterator<Item = FirstChoices<'_>>, Error> {
        let (plan, lists) = (self.plan()?, self.holders(self.consumer(consumer)?)?);
        Ok(lists.filter_map(|(producer, list)| FirstChoices::of(producer, plan.consumer_ids(list))))
    }

    pub fn failover(&self, consumer: &Id) -> Result<Failover, Error> {
        let lists = self.first_choices(consumer)?;
        Ok(Failover::among(self.plan()?, self.report()?.unit(), consumer, lists))
    }

    pub fn version(&self) -> Version {
        self.state.version
    }

    pub fn facts<'a>(&'a self, check_ins: &'a CheckIns, now: Millis) -> Facts<'a> {
        Facts { check_ins, breaks: &self.state.breaks, now, version: self.version() }
    }

    pub fn plan(&self) -> Result<&Arc<Plan>, Error> {
        let retired = || Error::PoolRetired { pool: self.pool.clone(), version: self.version() };
        self.state.plan.as_ref().ok_or_else(retired)
    }

    /// The first call takes time in proportion to the pool.
    pub fn report(&self) -> Result<&Report, Error> {
        self.plan().map(|plan| self.report.get_or_init(|| Report::of(plan)))
    }

    /// Returns what is wrong with the lists. The first call takes time in proportion to the pool.
    pub fn judgement(&self) -> &Judgement {
        self.judgement.get_or_init(|| match (self.plan(), self.report()) {
            (Ok(plan), Ok(report)) => Judgement::of(&self.pool, plan, report),
            _ => Judgement::default(),
        })
    }

    /// Returns what a call to [`Self::judgement`] would cost now.
    pub fn cost_of_judging(&self) -> Cost {
        if self.judgement.get().is_some() { Cost::default() } else { self.cost() }
    }

    /// Returns the cost of reading every list.
    pub fn cost(&self) -> Cost {
        Cost::of_reading(self.state.plan.as_deref())
    }

    /// Finds the producer in the roster that probably is the same host as `name`.
    pub fn look_alike(&self, name: &str) -> Option<&Id> {
        self.index.as_ref()?.look_alike(self.roster()?, name)
    }

    pub fn is_in_roster(&self, producer: &Id) -> bool {
        self.own_list(producer).is_some()
    }

    pub fn check_in_roster(&self, producer: &Id) -> Result<(), Error> {
        self.plan()?;
        if self.is_in_roster(producer) { Ok(()) } else { Err(self.producer_not_found(producer)) }
    }

    pub fn assignment<'a>(&'a self, producer: &'a Id) -> Result<Assignment<'a>, Error> {
        let plan = self.plan()?;
        match plan.list_for(producer.as_str(), self.own_list(producer)) {
            Some(list) => Ok(Assignment { plan, producer: producer.as_str(), list }),
            None => Err(self.producer_not_found(producer)),
        }
    }

    /// Checks that [`Self::assignment`] would answer for each, at a bearable cost.
    pub fn check_answers(&self, producers: &[Id]) -> Result<(), Error> {
        let plan = self.plan()?;
        let mut strangers = producers.iter().filter(|producer| !self.is_in_roster(producer));
        match plan.rendezvous() {
            Some(_) => Ok(plan.document().check_hashed_pairs(strangers.count())?),
            None => {
                strangers.next().map_or(Ok(()), |stranger| Err(self.producer_not_found(stranger)))
            }
        }
    }

    pub fn has_consumer(&self, consumer: &Id) -> bool {
        self.plan().is_ok_and(|plan| plan.document().position_of(consumer.as_str()).is_some())
    }

    pub fn consumer(&self, consumer: &Id) -> Result<Position, Error> {
        let document = self.plan()?.document();
        document.position_of(consumer.as_str()).map(Position::new).ok_or_else(|| {
            let wanted = folded(consumer.as_str());
            let near = document.consumers.iter().find(|(id, described)| {
                folded(id.as_str()) == wanted || described.address_or(id) == consumer.as_str()
            });
            let near = near.map(|(id, _)| id.clone());
            Error::ConsumerNotFound { pool: self.pool.clone(), consumer: consumer.clone(), near }
        })
    }

    /// Refuses a consumer that is neither in the pool nor among its `former` ones, which are sorted.
    pub fn check_has_had<'a>(
        &self,
        consumers: impl IntoIterator<Item = &'a Id>,
        former: &[Id],
    ) -> Result<(), Error> {
        let mut others = consumers.into_iter().filter(|id| former.binary_search(id).is_err());
        others.try_for_each(|id| self.consumer(id).map(drop))
    }

    pub fn check_not_lost(&self, version: Version) -> Result<(), Error> {
        match self.state.breaks.that_lost(version) {
            Some(&restore) => Err(Error::VersionLost { pool: self.pool.clone(), version, restore }),
            None => Ok(()),
        }
    }

    pub fn check_has_zone(&self, zone: &Zone) -> Result<(), Error> {
        let consumers = &self.plan()?.document().consumers;
        let zones = consumers.iter().filter_map(|(_, consumer)| consumer.zone.as_ref());
        if zones.clone().any(|known| known == zone) {
            return Ok(());
        }
        let near = nearest(zone.as_str(), &Vec::from_iter(zones.map(Zone::as_str)));
        let near = near.and_then(|near| near.parse().ok());
        Err(Error::ZoneNotFound { pool: self.pool.clone(), zone: zone.clone(), near })
    }

    pub fn check_has_label(&self, label: &Label) -> Result<(), Error> {
        let consumers = &self.plan()?.document().consumers;
        if consumers.iter().any(|(_, consumer)| consumer.labels.contains(label)) {
            return Ok(());
        }
        Err(Error::LabelNotFound { pool: self.pool.clone(), label: label.clone() })
    }

    /// Estimates how many bytes the snapshot takes, with its report.
    pub fn size(&self) -> usize {
        const FIXED: usize = 1024;
        const PER_PRODUCER: usize = 72;
        const PER_CONSUMER: usize = 360;
        let Some(plan) = &self.state.plan else { return FIXED };
        let per_list = size_of::<u32>() * plan.document().settings.fanout;
        let producers = plan.roster().iter().map(|id| PER_PRODUCER + per_list + id.as_str().len());
        let consumers = PER_CONSUMER * plan.document().consumers.len();
        let notes = plan.description_count() * size_of::<(Id, Producer)>()
            + plan.described_text_bytes()
            + plan.consumer_text_bytes()
            + plan.traffic().len() * size_of::<(Id, Weight)>()
            + (plan.drains().former_lists.len()
                + plan.drains().stand_ins.extended_lists.len()
                + plan.remaining())
                * (PER_PRODUCER + per_list);
        FIXED + notes + consumers + producers.sum::<usize>()
    }

    fn roster(&self) -> Option<&Roster> {
        self.state.plan.as_deref().map(Plan::roster)
    }

    fn own_list(&self, producer: &Id) -> Option<&[Position]> {
        self.index.as_ref()?.list(self.roster()?, producer)
    }

    /// Suggests the same name in another case, without its domain, or with one.
    fn producer_not_found(&self, producer: &Id) -> Error {
        let name = producer.as_str();
        let near = self
            .look_alike(name)
            .or_else(|| self.look_alike(producer.host()?))
            .or_else(|| self.state.plan.as_ref()?.namesake(producer));
        Error::ProducerNotFound {
            pool: self.pool.clone(),
            producer: producer.clone(),
            near: near.cloned(),
        }
    }
}
