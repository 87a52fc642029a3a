//! One generation of a pool, indexed for look-ups. It never changes.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use hashbrown::{DefaultHashBuilder, HashTable};

use super::Error;
use crate::plan::{Assignment, Plan, Report};
use crate::pool::{Id, PoolName, folded};
use crate::store::{State, Version};

pub struct Snapshot {
    pub pool: PoolName,
    pub state: State,
    /// Positions in the roster, hashed by folded id so that a look-alike is found as quickly.
    index: HashTable<u32>,
    hasher: DefaultHashBuilder,
    report: OnceLock<Report>,
}

impl Snapshot {
    /// Takes time in proportion to the pool.
    pub fn new(pool: PoolName, state: State) -> Self {
        let roster = state.plan.as_deref().map_or(&[][..], Plan::roster);
        let hasher = DefaultHashBuilder::default();
        let hash = |&position: &u32| hasher.hash_one(folded(roster[position as usize].as_str()));
        let mut index = HashTable::with_capacity(roster.len());
        for position in 0..roster.len() as u32 {
            index.insert_unique(hash(&position), position, hash);
        }
        // Built now, so that no look-up has to.
        state.plan.as_deref().map(Plan::rendezvous);
        Self { pool, state, index, hasher, report: OnceLock::new() }
    }

    pub fn version(&self) -> Version {
        self.state.version
    }

    pub fn plan(&self) -> Result<&Arc<Plan>, Error> {
        let retired = || Error::PoolRetired { pool: self.pool.clone(), version: self.version() };
        self.state.plan.as_ref().ok_or_else(retired)
    }

    /// The first call takes time in proportion to the pool.
    pub fn report(&self) -> Result<&Report, Error> {
        self.plan().map(|plan| self.report.get_or_init(|| Report::of(plan)))
    }

    pub fn is_in_roster(&self, producer: &Id) -> bool {
        self.position_of(producer).is_some()
    }

    pub fn assignment<'a>(&'a self, producer: &'a Id) -> Result<Assignment<'a>, Error> {
        let plan = self.plan()?;
        match plan.list_for(producer.as_str(), self.position_of(producer)) {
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

    /// The consumer's position in the document.
    pub fn consumer(&self, consumer: &Id) -> Result<usize, Error> {
        let document = self.plan()?.document();
        document.position_of(consumer.as_str()).ok_or_else(|| {
            let wanted = folded(consumer.as_str());
            let near = document.consumers.iter().find(|(id, described)| {
                folded(id.as_str()) == wanted || described.address.as_ref() == Some(consumer)
            });
            let near = near.map(|(id, _)| id.clone());
            Error::ConsumerNotFound { pool: self.pool.clone(), consumer: consumer.clone(), near }
        })
    }

    /// About how many bytes it takes, its report included.
    pub fn size(&self) -> usize {
        const FIXED: usize = 1024;
        const PER_PRODUCER: usize = 64;
        const PER_CONSUMER: usize = 320;
        let Some(plan) = &self.state.plan else { return FIXED };
        let per_list = size_of::<u32>() * plan.document().settings.fanout;
        let producers = plan.roster().iter().map(|id| PER_PRODUCER + per_list + id.as_str().len());
        let consumers =
            plan.document().consumers.iter().map(|(id, _)| PER_CONSUMER + 2 * id.as_str().len());
        FIXED + producers.chain(consumers).sum::<usize>()
    }

    fn roster(&self) -> &[Id] {
        self.state.plan.as_deref().map_or(&[], Plan::roster)
    }

    fn position_of(&self, producer: &Id) -> Option<usize> {
        self.find(producer.as_str(), |id| id == producer)
    }

    fn find(&self, like: &str, is_it: impl Fn(&Id) -> bool) -> Option<usize> {
        let roster = self.roster();
        let found = self.index.find(self.hasher.hash_one(folded(like)), |&position| {
            is_it(&roster[position as usize])
        });
        found.map(|&position| position as usize)
    }

    /// Suggests the same name in another case, without its domain, or with one.
    fn producer_not_found(&self, producer: &Id) -> Error {
        let roster = self.roster();
        let alike = |name: &str| {
            self.find(name, |id| folded(id.as_str()) == folded(name)).map(|found| &roster[found])
        };
        let with_domain = |host: &str| {
            let prefix = format!("{host}.");
            roster
                .get(roster.partition_point(|id| id.as_str() < prefix.as_str()))
                .filter(|id| id.as_str().starts_with(&prefix))
        };
        let name = producer.as_str();
        let near = alike(name)
            .or_else(|| alike(name.split_once('.')?.0))
            .or_else(|| with_domain(name))
            .or_else(|| with_domain(&folded(name)));
        Error::ProducerNotFound {
            pool: self.pool.clone(),
            producer: producer.clone(),
            near: near.cloned(),
        }
    }
}
