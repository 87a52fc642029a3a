//! Each consumer's fair part where producers have zones or weights, by water-filling.
//!
//! The primaries are shared out first, and the loads then stand on them.

use std::ops::Index;
use std::sync::Arc;

use super::{Active, ConsumerClasses, Demand, PerActive, Share, Shares, Topology};
use crate::pool::Percent;

/// An amount in thousandths of a weight, with [`Amount::POINT`] bits after the point.
#[derive(Clone, Copy, Default)]
pub struct Amount(i128);

impl Amount {
    const POINT: u32 = 42;

    pub fn thousandths(self) -> i64 {
        ((self.0 + (1 << (Self::POINT - 1))) >> Self::POINT) as i64
    }

    /// Converts the amount to lists of weight 1. One that rounding has left a hair from a whole
    /// number becomes that number.
    pub fn share(self) -> Share {
        const ROUNDING: i128 = 1 << 28;
        let unit = i128::from(Demand::UNIT) << Self::POINT;
        let whole = (self.0 + unit / 2) / unit * unit;
        let amount = if (self.0 - whole).abs() < ROUNDING { whole } else { self.0 };
        Share::new(amount.max(0).unsigned_abs(), unit.unsigned_abs())
    }
}

pub struct Targets {
    /// Each consumer's class.
    class: Arc<PerActive<Active>>,
    by_class: PerActive<Target>,
    /// The share of the primaries that each site's consumers have together.
    pub by_site: Vec<Amount>,
    /// A site is full if its own producers take all the primaries that it may have.
    pub is_full: Vec<bool>,
    /// The most weight of producers that can have a local primary.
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
        &self.by_class[self.class[consumer]]
    }
}

impl Targets {
    /// Works the targets out, in time that follows the number of classes and not of consumers.
    pub fn of(
        all: &Topology,
        classes: &ConsumerClasses,
        demand: &Demand,
        overload: Percent,
    ) -> Self {
        let [firsts, sites] = [all, &demand.sites].map(|topology| topology.among(&classes.firsts));
        let fixed = |thousandths: i64| i128::from(thousandths) << Amount::POINT;
        let size = |class: Active| i128::from(classes.sizes[class]);
        let all_weight: i128 =
            firsts.consumers().map(|class| i128::from(firsts.weight[class]) * size(class)).sum();
        let bound = |&weight: &u64| {
            let part =
                i128::from(demand.total) * i128::from(weight) * (Percent::WHOLE + overload.parts());
            let step = all_weight * Percent::WHOLE * i128::from(demand.lightest);
            (((part + step - 1) / step) as i64 * demand.lightest).min(demand.total)
        };
        let pinned = PerActive::from_iter(classes.firsts.iter().map(|&it| demand.pinned_to(it)));
        let bounds = firsts.weight.values().map(bound).zip(pinned.values());
        let bound: PerActive<_> = bounds.map(|(bound, &pinned)| bound.max(pinned)).collect();
        let everyone: Vec<_> = firsts.consumers().collect();

        let mut filling = WaterFilling::new(&firsts, classes, |class| {
            (fixed(pinned[class]), fixed(bound[class]))
        });
        let (mut is_full, mut local) = (Vec::new(), 0);
        for (members, &wanted) in sites.zone_members.iter().zip(&demand.by_site) {
            let sum = |of: &PerActive<i64>| {
                members.iter().map(|&it| of[it] * size(it) as i64).sum::<i64>()
            };
            let (taken, room) = (sum(&pinned), sum(&bound) - sum(&pinned));
            for (member, amount) in filling.fill(members, fixed(taken + wanted.min(room))) {
                filling.limits[member].0 = amount;
            }
            is_full.push(wanted >= room);
            local += wanted.min(room);
        }
        let primaries = filling.fill_all(&everyone, fixed(demand.total));

        let mut filling =
            WaterFilling::new(&firsts, classes, |class| (primaries[class].0, fixed(demand.total)));
        let zones = firsts.zone_members.iter().zip(all.zone_members.iter());
        for (members, _) in zones.filter(|(_, consumers)| consumers.len() > all.zone_limit) {
            for (member, amount) in
                filling.fill(members, fixed(demand.total * all.zone_limit as i64))
            {
                filling.limits[member].1 = amount;
            }
        }
        let load = filling.fill_all(&everyone, fixed(demand.total * all.fanout as i64));

        let target =
            |class| Target { load: load[class], primaries: primaries[class], bound: bound[class] };
        let of_site = |members: &[Active]| {
            Amount(members.iter().map(|&class| primaries[class].0 * size(class)).sum())
        };
        Self {
            class: classes.class.clone(),
            by_class: firsts.consumers().map(target).collect(),
            by_site: sites.zone_members.iter().map(of_site).collect(),
            is_full,
            local,
        }
    }

    /// Keeps only some consumers, and numbers them anew. `local` is the weight that can have a
    /// local primary among them.
    pub fn among(&self, consumers: &[Active], local: i64) -> Self {
        Self {
            class: Arc::new(Active::up_to(consumers.len()).collect()),
            by_class: consumers.iter().map(|&consumer| self[consumer]).collect(),
            by_site: self.by_site.clone(),
            is_full: self.is_full.clone(),
            local,
        }
    }

    /// Converts the targets to shares in lists. Every producer must have a weight of 1.
    pub fn in_lists(&self, plain: Shares) -> Shares {
        let shares: PerActive<_> =
            self.by_class.values().map(|it| (it.load.share(), it.primaries.share())).collect();
        let (load, primaries) = self.class.values().map(|&class| shares[class]).unzip();
        Shares { load, primaries, ..plain }
    }
}

/// Classes of consumers whose amounts rise together by weight, each between a least and a most of
/// its own. An amount is that of one consumer.
struct WaterFilling<'a> {
    weight: &'a PerActive<u64>,
    sizes: &'a PerActive<u32>,
    limits: PerActive<(i128, i128)>,
}

impl<'a> WaterFilling<'a> {
    fn new(
        firsts: &'a Topology,
        classes: &'a ConsumerClasses,
        limits: impl Fn(Active) -> (i128, i128),
    ) -> Self {
        let limits = firsts.consumers().map(limits).collect();
        Self { weight: &firsts.weight, sizes: &classes.sizes, limits }
    }

    fn fill_all(&self, everyone: &[Active], total: i128) -> PerActive<Amount> {
        let mut amounts = PerActive::filled(Amount::default(), everyone.len());
        self.fill(everyone, total)
            .into_iter()
            .for_each(|(class, amount)| amounts[class] = Amount(amount));
        amounts
    }

    /// Shares out `total` by the pegging method of Bitran and Hax: divide it by weight, fix those
    /// that break a limit on the side where more is broken, and repeat with the rest.
    fn fill(&self, members: &[Active], mut total: i128) -> Vec<(Active, i128)> {
        let mut open: Vec<_> = members.iter().map(|&member| (member, 0)).collect();
        let mut pegged = Vec::with_capacity(open.len());
        let size = |class: Active| i128::from(self.sizes[class]);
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
