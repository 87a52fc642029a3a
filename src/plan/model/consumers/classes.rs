//! A class is the consumers that have the same zone and weight. They all have the same shares, so
//! those are worked out once for each class.

use std::sync::Arc;

use hashbrown::HashMap;

use super::{Active, PerActive, Topology};

/// The classes are numbered like consumers, so that a topology [among](Topology::among) their first
/// members stands for them.
#[derive(Debug, Default)]
pub struct ConsumerClasses {
    pub class: Arc<PerActive<Active>>,
    pub firsts: Vec<Active>,
    pub sizes: PerActive<u32>,
}

impl ConsumerClasses {
    pub fn of(topology: &Topology) -> Self {
        Self::split_by(topology, |_| 0)
    }

    /// Makes classes whose members also have the same `key`.
    pub fn split_by(topology: &Topology, key: impl Fn(Active) -> i64) -> Self {
        let (mut classes, mut numbers) = (Self::default(), HashMap::new());
        let class = topology.consumers().map(|consumer| {
            let kind = (topology.zone[consumer], topology.weight[consumer], key(consumer));
            let class = *numbers.entry(kind).or_insert_with(|| {
                classes.firsts.push(consumer);
                classes.sizes.push(0);
                Active::new(classes.firsts.len() - 1)
            });
            classes.sizes[class] += 1;
            class
        });
        Self { class: PerActive::from_iter(class).into(), ..classes }
    }
}
