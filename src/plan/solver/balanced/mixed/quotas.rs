//! Rounds each share of the primaries to a whole number, keeping what consumers lead already.
//!
//! Each site's total is its own floor or ceiling, and no quota asks for more than the loads can give.

use std::cmp::Reverse;

use super::task::Task;
use crate::plan::model::{Active, Demand, Measure, PerActive, scramble};
use crate::plan::solver::balanced::draft::Draft;

pub fn round(task: Task, kept: &Draft, seed: u64) -> PerActive<u32> {
    let (topology, shares) = (kept.topology, kept.shares);
    let mut leads: PerActive<_> =
        topology.consumers().map(|it| kept.elsewhere(Measure::Primaries, &[it]) as u32).collect();
    for producer in kept.producers() {
        let primary = kept.list(producer)[0];
        if task.may_keep(producer, primary) {
            leads[primary] += 1;
        }
    }
    let mut candidates: Vec<_> = topology
        .consumers()
        .filter(|&c| shares.primaries[c].ceiling() > shares.primaries[c].floor())
        .collect();
    candidates.sort_by_cached_key(|&consumer| {
        // One that must gain places anyway gains a primary for nothing, and likewise for losing.
        let load = shares.load[consumer];
        let room = (i64::from(load.floor() + load.ceiling()) - 2 * i64::from(kept.load(consumer)))
            .clamp(-2, 2);
        let has_it = leads[consumer] > shares.primaries[consumer].floor();
        (
            !has_it,
            Reverse(if seed % 3 == 2 { 0 } else { room }),
            scramble(seed << 32 | consumer.index() as u64),
        )
    });
    Rounding::new(task, kept).complete(&candidates).unwrap_or_else(|_| {
        candidates.sort_by_key(|&consumer| needs_load_ceiling(kept, consumer));
        Rounding::new(task, kept).complete(&candidates).unwrap_or_else(|short| short)
    })
}

/// Tells whether rounding a consumer's primaries up means rounding its load up.
fn needs_load_ceiling(draft: &Draft, consumer: Active) -> bool {
    draft.shares.primaries[consumer].ceiling() > draft.shares.load[consumer].floor()
}

struct Rounding<'a> {
    task: Task<'a>,
    draft: &'a Draft<'a>,
    quotas: PerActive<u32>,
    /// This many more consumers must round up in all.
    left: i64,
    /// The least and the most that must still round up in each site.
    left_in_site: Vec<[i64; 2]>,
    /// This many more loads may round up, in all and in each zone.
    ceilings: i64,
    ceilings_in_zone: Vec<i64>,
}

impl<'a> Rounding<'a> {
    fn new(task: Task<'a>, draft: &'a Draft<'a>) -> Self {
        let (topology, shares, producers) =
            (draft.topology, draft.shares, draft.producers().len() as i64);
        let quotas: PerActive<_> = shares.primaries.values().map(|share| share.floor()).collect();
        let sites = task.mix.demand.sites.zone_members.iter().zip(&task.mix.targets.by_site);
        let left_in_site = sites.enumerate().map(|(site, (members, amount))| {
            let floors: u32 = members.iter().map(|&member| quotas[member]).sum();
            let taken = i64::from(floors) + task.model.outsiders(site).led / Demand::UNIT;
            [amount.share().floor(), amount.share().ceiling()].map(|total| i64::from(total) - taken)
        });
        let floors = |members: &[Active]| {
            members.iter().map(|&member| i64::from(shares.load[member].floor())).sum::<i64>()
        };
        Self {
            left: draft.total(Measure::Primaries)
                - quotas.values().copied().map(i64::from).sum::<i64>(),
            left_in_site: left_in_site.collect(),
            ceilings: draft.total(Measure::Load) - floors(topology.zone_members.items()),
            ceilings_in_zone: (topology.zone_members.iter())
                .map(|members| {
                    producers * topology.zone_limit as i64 + draft.elsewhere(Measure::Load, members)
                        - floors(members)
                })
                .collect(),
            task,
            draft,
            quotas,
        }
    }

    /// Rounds up the first candidates that may. The error has quotas that fall short.
    fn complete(mut self, candidates: &[Active]) -> Result<PerActive<u32>, PerActive<u32>> {
        // Every site gets its least before any gets its most.
        for limit in [0, 1] {
            for &consumer in candidates {
                let (site, zone) = (
                    self.task.mix.demand.sites.zone_of(consumer),
                    self.draft.topology.zone_of(consumer),
                );
                let ceilings = i64::from(needs_load_ceiling(self.draft, consumer));
                if self.left > 0
                    && self.left_in_site[site][limit] > 0
                    && self.ceilings.min(self.ceilings_in_zone[zone]) >= ceilings
                    && self.quotas[consumer] < self.draft.shares.primaries[consumer].ceiling()
                {
                    self.quotas[consumer] += 1;
                    self.left -= 1;
                    self.left_in_site[site] = self.left_in_site[site].map(|left| left - 1);
                    self.ceilings -= ceilings;
                    self.ceilings_in_zone[zone] -= ceilings;
                }
            }
        }
        let is_complete = self.left == 0 && self.left_in_site.iter().all(|&[least, _]| least <= 0);
        if is_complete { Ok(self.quotas) } else { Err(self.quotas) }
    }
}
