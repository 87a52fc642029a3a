//! Finds the producer that a name stands for: by its id, by its address, or by the host in either.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use smol_str::SmolStr;

use super::Figure;
use crate::cli::shared::client::mirrors::Members;
use crate::cli::shared::endpoint::Endpoint;
use crate::pool::{Id, folded};

/// In both maps, a name that would fit several producers has `None`.
pub struct Names<'a> {
    producers: &'a Members,
    by_address: HashMap<SmolStr, Option<&'a Id>>,
    by_host: HashMap<SmolStr, Option<&'a Id>>,
}

/// How well a name fits its producer, the best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Exact,
    /// An exporter often listens on another port than the producer does.
    SameHost,
}

impl<'a> Names<'a> {
    pub fn of(producers: &'a Members) -> Self {
        let (mut by_address, mut by_host) = (HashMap::new(), HashMap::new());
        for (id, member) in producers {
            let address = member.address_or(id);
            add(&mut by_address, folded(address), id);
            add(&mut by_host, host_of(address), id);
            add(&mut by_host, host_of(id.as_str()), id);
        }
        Self { producers, by_address, by_host }
    }

    pub fn knows(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// Adds up the figures of each producer, or only those that fit it exactly if there are any. A
    /// name that fits nobody stays as it is, so that the server can warn of it.
    pub fn by_producer<'f>(&'f self, figures: &'f [Figure]) -> BTreeMap<&'f str, f64> {
        let mut sums = BTreeMap::new();
        for (name, figure) in figures {
            let (key, fit) =
                self.find(name).map_or((&**name, Fit::Exact), |(id, fit)| (id.as_str(), fit));
            let (best, sum) = sums.entry(key).or_insert((fit, 0.0));
            if fit < *best {
                (*best, *sum) = (fit, 0.0);
            }
            if fit == *best {
                *sum = (*sum + figure).min(f64::MAX);
            }
        }
        sums.into_iter().map(|(key, (_, sum))| (key, sum)).collect()
    }

    fn find(&self, name: &str) -> Option<(&'a Id, Fit)> {
        let by_id = self.producers.get_key_value(name).map(|(id, _)| id);
        let exact = by_id.or_else(|| *self.by_address.get(&folded(name))?);
        let on_host = || Some(((*self.by_host.get(&host_of(name))?)?, Fit::SameHost));
        exact.map(|id| (id, Fit::Exact)).or_else(on_host)
    }
}

fn add<'a>(producers: &mut HashMap<SmolStr, Option<&'a Id>>, name: SmolStr, id: &'a Id) {
    producers.entry(name).or_insert(Some(id)).take_if(|first| *first != id);
}

fn host_of(name: &str) -> SmolStr {
    folded(Endpoint::of(name, None).as_ref().map_or(name, |endpoint| &endpoint.host))
}
