//! Each consumer's fair part where producers have zones or weights, by water-filling.
//!
//! The primaries are shared out first, and the loads then stand on them.

use std::ops::Index;
use std::sync::Arc;

use super::{Active, Demand, Peers, PerActive, Share, Shares, Topology};
use crate::pool::Percent;

/// Thousandths of a weight, with [`Amount::POINT`] bits after the point.
#[derive(Clone, Copy, Default)]
pub struct Amount(i128);

impl Amount {
    const POINT: u32 = 42;

    pub fn thousandths(self) -> i64 {
        ((self.0 + (1 << (Self::POINT - 1))) >> Self::POINT) as i64
    }

    /// In lists of the usual weight. What rounding has taken from a whole number is given back.
    pub fn share(self) -> Share {
        const ROUNDING: i128 = 1 << 28;
        let unit = i128::from(Demand::UNIT) << Self::POINT;
        let whole = (self.0 + unit / 2) / unit * unit;
        let amount = if (self.0 - whole).abs() < ROUNDING { whole } else { self.0 };
        Share::new(amount.max(0).unsigned_abs(), unit.unsigned_abs())
    }
}

pub struct Targets {
    /// Each consumer's group of peers.
    group: Arc<PerActive<Active>>,
    by_group: PerActive<Target>,
    /// For each site, the primaries of all its consumers.
    pub by_site: Vec<Amount>,
    /// For each site, whether its own producers take all that it may lead.
    pub is_full: Vec<bool>,
    /// How much of the producers' weight can have a local primary.
    pub local: i64,
}

#[derive(Clone, Copy)]
pub struct Target {
    pub load: Amount,
    pub primaries: Amount,
    /// The most that the consumer may lead, in thousandths.
    pub bound: i64,
}

impl Index<Active> for Targets {
    type Output = Target;

    fn index(&self, consumer: Active) -> &Target {
        &self.by_group[self.group[consumer]]
    }
}

impl Targets {
    /// It takes time in proportion to the groups of peers, not to the consumers.
    pub fn of(all: &Topology, peers: &Peers, demand: &Demand, overload: Percent) -> Self {
        let [groups, sites] = [all, &demand.sites].map(|topology| topology.among(&peers.firsts));
        let fixed = |thousandths: i64| i128::from(thousandths) << Amount::POINT;
        let size = |group: Active| i128::from(peers.sizes[group]);
        let all_weight: i128 =
            groups.consumers().map(|group| i128::from(groups.weight[group]) * size(group)).sum();
        let bound = |&weight: &u64| {
            let part =
                i128::from(demand.total) * i128::from(weight) * (Percent::WHOLE + overload.parts());
            let step = all_weight * Percent::WHOLE * i128::from(demand.lightest);
            (((part + step - 1) / step) as i64 * demand.lightest).min(demand.total)
        };
        let bound: PerActive<_> = groups.weight.values().map(bound).collect();
        let everyone: Vec<_> = groups.consumers().collect();

        let mut vessels = Vessels::new(&groups, peers, |group| (0, fixed(bound[group])));
        let (mut is_full, mut local) = (Vec::new(), 0);
        for (members, &wanted) in sites.zone_members.iter().zip(&demand.by_site) {
            let room: i64 = members.iter().map(|&group| bound[group] * size(group) as i64).sum();
            for (member, amount) in vessels.fill(members, fixed(wanted.min(room))) {
                vessels.limits[member].0 = amount;
            }
            is_full.push(wanted >= room);
            local += wanted.min(room);
        }
        let primaries = vessels.fill_all(&everyone, fixed(demand.total));

        let mut vessels =
            Vessels::new(&groups, peers, |group| (primaries[group].0, fixed(demand.total)));
        let zones = groups.zone_members.iter().zip(all.zone_members.iter());
        for (members, _) in zones.filter(|(_, consumers)| consumers.len() > all.zone_limit) {
            for (member, amount) in
                vessels.fill(members, fixed(demand.total * all.zone_limit as i64))
            {
                vessels.limits[member].1 = amount;
            }
        }
        let load = vessels.fill_all(&everyone, fixed(demand.total * all.fanout as i64));

        let target =
            |group| Target { load: load[group], primaries: primaries[group], bound: bound[group] };
        let of_site = |members: &[Active]| {
            Amount(members.iter().map(|&group| primaries[group].0 * size(group)).sum())
        };
        Self {
            group: peers.group.clone(),
            by_group: groups.consumers().map(target).collect(),
            by_site: sites.zone_members.iter().map(of_site).collect(),
            is_full,
            local,
        }
    }

    /// Only some consumers, which are numbered anew, with so much weight that can be local.
    pub fn among(&self, consumers: &[Active], local: i64) -> Self {
        Self {
            group: Arc::new(Active::up_to(consumers.len()).collect()),
            by_group: consumers.iter().map(|&consumer| self[consumer]).collect(),
            by_site: self.by_site.clone(),
            is_full: self.is_full.clone(),
            local,
        }
    }

    /// Only for producers of the usual weight.
    pub fn in_lists(&self, plain: Shares) -> Shares {
        let shares: PerActive<_> =
            self.by_group.values().map(|it| (it.load.share(), it.primaries.share())).collect();
        let (load, primaries) = self.group.values().map(|&group| shares[group]).unzip();
        Shares { load, primaries, ..plain }
    }
}

/// Groups of consumers whose amounts rise together by weight, each between a least and a most of
/// its own. An amount is that of one consumer.
struct Vessels<'a> {
    weight: &'a PerActive<u64>,
    sizes: &'a PerActive<u32>,
    limits: PerActive<(i128, i128)>,
}

impl<'a> Vessels<'a> {
    fn new(
        groups: &'a Topology,
        peers: &'a Peers,
        limits: impl Fn(Active) -> (i128, i128),
    ) -> Self {
        let limits = groups.consumers().map(limits).collect();
        Self { weight: &groups.weight, sizes: &peers.sizes, limits }
    }

    fn fill_all(&self, everyone: &[Active], total: i128) -> PerActive<Amount> {
        let mut amounts = PerActive::filled(Amount::default(), everyone.len());
        self.fill(everyone, total)
            .into_iter()
            .for_each(|(group, amount)| amounts[group] = Amount(amount));
        amounts
    }

    /// The pegging method of Bitran and Hax: share out by weight, fix those that break a limit on
    /// the side where more is broken, and repeat with the rest.
    fn fill(&self, members: &[Active], mut total: i128) -> Vec<(Active, i128)> {
        let mut open: Vec<_> = members.iter().map(|&member| (member, 0)).collect();
        let mut pegged = Vec::with_capacity(open.len());
        let size = |group: Active| i128::from(self.sizes[group]);
        while !open.is_empty() {
            let weight: i128 =
                open.iter().map(|&(it, _)| i128::from(self.weight[it]) * size(it)).sum();
            let (mut over, mut under) = (0, 0);
            for (member, amount) in &mut open {
                let (least, most) = self.limits[*member];
                *amount = total * i128::from(self.weight[*member]) / weight;
                over += (*amount - most).max(0) * size(*member);
                under += (least - *amount).max(0) * size(*member);
            }
            open.retain(|&(member, amount)| {
                let (least, most) = self.limits[member];
                let stays_open = over > under && amount < most || over < under && amount > least;
                if !stays_open {
                    let amount = amount.min(most).max(least);
                    pegged.push((member, amount));
                    total -= amount * size(member);
                }
                stays_open
            });
        }
        pegged
    }
}
