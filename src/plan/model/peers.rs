//! Consumers of one zone and weight. They have the same shares, which are so worked out once.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Active, PerActive, Topology};

/// The groups are numbered like consumers, so that a topology [among](Topology::among) their
/// first members stands for them.
#[derive(Debug, Default)]
pub struct Peers {
    pub group: Arc<PerActive<Active>>,
    pub firsts: Vec<Active>,
    pub sizes: PerActive<u32>,
}

impl Peers {
    pub fn of(topology: &Topology) -> Self {
        let (mut peers, mut numbers) = (Self::default(), HashMap::new());
        let group = topology.consumers().map(|consumer| {
            let kind = (topology.zone[consumer], topology.weight[consumer]);
            let group = *numbers.entry(kind).or_insert_with(|| {
                peers.firsts.push(consumer);
                peers.sizes.push(0);
                Active::new(peers.firsts.len() - 1)
            });
            peers.sizes[group] += 1;
            group
        });
        Self { group: PerActive::from_iter(group).into(), ..peers }
    }
}
