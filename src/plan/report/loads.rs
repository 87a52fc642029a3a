//! How a plan loads its consumers.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::warnings;
use crate::plan::model::{Active, Holding, Measure};
use crate::plan::state::Plan;
use crate::pool::{Id, Labels, Warning, Weight, Zone, counted, natural_key};

/// Each consumer's load against its share.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Report {
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, ConsumerReport>))]
    pub consumers: BTreeMap<Id, ConsumerReport>,
    /// The most producers that share both primary and second choice.
    pub pileup: usize,
    /// The number of producers whose primary is in another zone. It is left out unless producers
    /// have zones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cross_zone: Option<usize>,
    /// The producers and their remote primaries, for each zone that has producers.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, ZoneReport>))]
    pub zones: BTreeMap<Zone, ZoneReport>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ZoneReport {
    pub producers: usize,
    /// The number of this zone's producers whose primary is in another zone.
    pub cross_zone: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct ConsumerReport {
    /// The number of lists that hold it.
    pub load: u32,
    /// The number of lists that start with it.
    pub primaries: u32,
    /// The weight of the lists that hold it. It is left out unless producers have weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weighted_load: Option<f64>,
    /// The weight of the lists that start with it. It is left out unless producers have weights.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weighted_primaries: Option<f64>,
    /// Its fair load, to three decimals. It counts producers' weights.
    pub share: f64,
    /// Its fair number of primaries, to three decimals. It counts producers' weights.
    pub primary_share: f64,
    #[cfg_attr(feature = "server", schema(value_type = f64))]
    pub weight: Weight,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "server", schema(value_type = Option<String>))]
    pub zone: Option<Zone>,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[cfg_attr(feature = "server", schema(value_type = BTreeMap<String, String>))]
    pub labels: Labels,
    /// It is `true` while the document says that the consumer is leaving, and otherwise left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub leaving: bool,
    /// It is `true` while the consumer is drained through a drain route, and otherwise left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drained: bool,
    /// It is `true` while the setting `health` holds the consumer out, and otherwise left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub down: bool,
}

/// How loads, primaries and shares are counted. That depends on whether producers have weights.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Unit {
    #[strum(to_string = "in lists")]
    Lists,
    #[strum(to_string = "by weight")]
    Weight,
}

impl ConsumerReport {
    /// Returns the load in the unit of `share`.
    pub fn carries(&self) -> f64 {
        self.weighted_load.unwrap_or(self.load.into())
    }

    pub fn amount_and_share(&self, measure: Measure) -> (f64, f64) {
        match measure {
            Measure::Load => (self.carries(), self.share),
            Measure::Primaries => (self.leads(), self.primary_share),
        }
    }

    /// Returns the primaries in the unit of `primary_share`.
    pub fn leads(&self) -> f64 {
        self.weighted_primaries.unwrap_or(self.primaries.into())
    }

    pub fn unit(&self) -> Unit {
        if self.weighted_load.is_some() { Unit::Weight } else { Unit::Lists }
    }

    /// Returns words such as `21 for a share of 19.1, in lists`, or `13 for a share of 12.9, by
    /// weight, in 4 lists`.
    pub fn in_words(&self, measure: Measure) -> String {
        let ((amount, share), unit) = (self.amount_and_share(measure), self.unit());
        let lists = if measure == Measure::Load { self.load } else { self.primaries };
        let lists =
            (unit == Unit::Weight).then(|| format!(", in {}", counted(lists as usize, "list")));
        format!("{amount} for a share of {share}, {unit}{}", lists.unwrap_or_default())
    }
}

impl Report {
    pub fn of(plan: &Plan) -> Self {
        let (document, model) = (&plan.document, plan.model());
        let is_weighted = model.mix.as_ref().is_some_and(|mix| mix.demand.is_weighted);
        let mut rows: Vec<_> = (document.consumers.iter())
            .map(|(_, consumer)| ConsumerReport {
                load: 0,
                primaries: 0,
                weighted_load: None,
                weighted_primaries: None,
                share: 0.0,
                primary_share: 0.0,
                weight: consumer.weight,
                zone: consumer.zone.clone(),
                labels: consumer.labels.clone(),
                leaving: consumer.is_leaving,
                drained: consumer.is_drained,
                down: consumer.is_down,
            })
            .collect();
        let (mut pairs, mut zones) =
            (Vec::with_capacity(plan.roster.len()), BTreeMap::<_, ZoneReport>::new());
        let mut holdings = vec![Holding::default(); rows.len()];
        for ((_, list), (_, producer, weight)) in plan.lists().zip(plan.producers_weighed()) {
            for (place, consumer) in list.iter().enumerate() {
                rows[consumer.index()].load += 1;
                holdings[consumer.index()].add(place, weight.thousandths() as i64);
            }
            let primary = &mut rows[list[0].index()];
            primary.primaries += 1;
            pairs.extend(list.first_chunk::<2>().copied());
            if let Some(zone) = &producer.zone {
                let zone = zones.entry(zone.clone()).or_default();
                zone.producers += 1;
                zone.cross_zone += usize::from(primary.zone != producer.zone);
            }
        }
        let whole = |thousandths: i64| thousandths as f64 / 1000.0;
        // A consumer that is out has no share, but a rollout may still have it in lists.
        for (row, holding) in rows.iter_mut().zip(holdings).filter(|_| is_weighted) {
            row.weighted_load = Some(whole(holding[Measure::Load]));
            row.weighted_primaries = Some(whole(holding[Measure::Primaries]));
        }
        for (position, number) in model.topology.position.values().zip(Active::all()) {
            let row = &mut rows[position.index()];
            row.share = whole(model.share(Measure::Load, number));
            row.primary_share = whole(model.share(Measure::Primaries, number));
        }
        pairs.sort_unstable();
        Self {
            consumers: document.consumers.iter().map(|(id, _)| id.clone()).zip(rows).collect(),
            pileup: pairs.chunk_by(PartialEq::eq).map(<[_]>::len).max().unwrap_or(0),
            cross_zone: zones.values().map(|zone| zone.cross_zone).reduce(|a, b| a + b),
            zones,
            warnings: warnings::about_members(plan),
        }
    }

    pub fn unit(&self) -> Unit {
        self.consumers.values().next().map_or(Unit::Lists, ConsumerReport::unit)
    }

    /// Returns the consumer that has the most, unless there is no list.
    pub fn busiest(&self, measure: Measure) -> Option<(&Id, &ConsumerReport)> {
        self.highest_by(|row| Some(row.amount_and_share(measure).0).filter(|&amount| amount > 0.0))
    }

    /// Returns the consumer whose load is the largest part of its share.
    pub fn busiest_for_its_share(&self) -> Option<(&Id, &ConsumerReport)> {
        self.highest_by(|row| (row.share > 0.0).then(|| row.carries() / row.share))
    }

    /// A tie goes to the first name in the order of the tables, where `db-2` is before `db-10`.
    fn highest_by(
        &self,
        figure: impl Fn(&ConsumerReport) -> Option<f64>,
    ) -> Option<(&Id, &ConsumerReport)> {
        let rated = self.consumers.iter().filter_map(|entry| Some((entry, figure(entry.1)?)));
        let highest = rated.max_set_by(|a, b| a.1.total_cmp(&b.1));
        highest.into_iter().map(|(entry, _)| entry).min_by_key(|(id, _)| natural_key(id.as_str()))
    }

    /// Tells whether no consumer stands out: producers have no weights, and all that have a load or
    /// a share are within one list of each other.
    pub fn is_level(&self) -> bool {
        let rows = self.consumers.values().filter(|row| row.load > 0 || row.share > 0.0);
        let are_close = |count: fn(&ConsumerReport) -> u32| {
            rows.clone().map(count).minmax().into_option().is_none_or(|(low, high)| high - low <= 1)
        };
        self.unit() == Unit::Lists && are_close(|row| row.load) && are_close(|row| row.primaries)
    }

    /// Returns the highest ratio of a load to the ceiling of the share. It is at most 1 in a balanced pool
    /// whose producers have no weights.
    pub fn worst_load_ratio(&self) -> f64 {
        let ratio = |row: &ConsumerReport| row.carries() / row.share.ceil().max(1.0);
        self.consumers.values().map(ratio).fold(0.0, f64::max)
    }
}
