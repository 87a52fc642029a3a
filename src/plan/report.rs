//! How a plan loads its consumers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Plan;
use super::shares::{Shares, in_proportion};
use super::topology::Topology;
use super::warning::Warning;
use crate::pool::{Document, Id, Weight, Zone};

/// Each consumer's load against its share.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Report {
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, ConsumerReport>))]
    pub consumers: BTreeMap<Id, ConsumerReport>,
    /// The most producers that share both primary and second choice.
    pub pileup: usize,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ConsumerReport {
    /// The number of lists that hold it.
    pub load: u32,
    /// The number of lists that start with it.
    pub primaries: u32,
    /// Its fair load, to three decimals.
    pub share: f64,
    /// Its fair number of primaries, to three decimals.
    pub primary_share: f64,
    #[cfg_attr(feature = "server", schema(value_type = f64))]
    pub weight: Weight,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub zone: Option<Zone>,
}

impl Report {
    pub fn of(plan: &Plan) -> Self {
        let document = &plan.document;
        let topology = Topology::of(document);
        let shares = Shares::of(&topology, plan.roster.len());
        let mut rows: Vec<_> = (document.consumers.iter())
            .map(|(_, consumer)| ConsumerReport {
                load: 0,
                primaries: 0,
                share: 0.0,
                primary_share: 0.0,
                weight: consumer.weight,
                zone: consumer.zone.clone(),
            })
            .collect();
        for (number, &position) in topology.position.iter().enumerate() {
            let row = &mut rows[position as usize];
            row.share = shares.load[number].rounded();
            row.primary_share = shares.primaries[number].rounded();
        }
        let mut pairs = Vec::with_capacity(plan.roster.len());
        for (_, list) in plan.lists() {
            list.iter().for_each(|&consumer| rows[consumer as usize].load += 1);
            rows[list[0] as usize].primaries += 1;
            pairs.extend(list.first_chunk::<2>().copied());
        }
        pairs.sort_unstable();
        Self {
            consumers: document.consumers.iter().map(|(id, _)| id.clone()).zip(rows).collect(),
            pileup: pairs.chunk_by(PartialEq::eq).map(<[_]>::len).max().unwrap_or(0),
            warnings: cap_warnings(document, &topology, &shares, plan.roster.len()),
        }
    }

    /// The highest ratio of load to the ceiling of the share. It is at most 1 in a balanced pool.
    pub fn worst_load_ratio(&self) -> f64 {
        let ratio = |row: &ConsumerReport| f64::from(row.load) / row.share.ceil().max(1.0);
        self.consumers.values().map(ratio).fold(0.0, f64::max)
    }
}

/// One warning for each cap that takes a share away from its weight.
pub fn cap_warnings(
    document: &Document,
    topology: &Topology,
    shares: &Shares,
    producers: usize,
) -> Vec<Warning> {
    if !shares.is_capped() {
        return Vec::new();
    }
    let by_weight = in_proportion(topology, producers * topology.fanout);
    let member = |consumer: u32| &document.consumers[topology.position[consumer as usize] as usize];
    let compare = |consumer: u32| {
        let (share, wanted) =
            (shares.load[consumer as usize].rounded(), by_weight[consumer as usize].rounded());
        format!(
            "`{}` has a share of {share} where its weight asks for {wanted}",
            member(consumer).0
        )
    };
    let extra = |&consumer: &u32| {
        shares.load[consumer as usize].gap(0) - by_weight[consumer as usize].gap(0)
    };
    let burdened = topology.consumers().rev().max_by_key(extra).map(compare).unwrap_or_default();

    let consumers = shares.capped_consumers.iter().map(|&consumer| {
        let detail = format!(
            "{}, because it is in every list; lower its weight or add consumers",
            compare(consumer)
        );
        Warning::new("consumer_capped", detail)
    });
    let zones = shares.capped_zones.iter().filter_map(|&zone| {
        let name = member(topology.zone_members[zone][0]).1.zone.as_ref()?;
        let detail = format!(
            "zone `{name}` is held to {} of each list, so other zones carry more: {burdened}; \
             even out the zones or set `spread: none`",
            topology.zone_limit
        );
        Some(Warning::new("zone_capped", detail))
    });
    consumers.chain(zones).collect()
}
