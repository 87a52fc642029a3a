//! Enrolments and their ends, at the cost of what they change wherever that is possible.
//!
//! Among producers that are alike, the short way gives exactly the plan that a [`Transition`] would.
//! Among others it may break a tie in another way. Tests hold it to both.

use super::balancing::{NOTEWORTHY_DRIFT, uneven};
use super::{DrainMemory, Interrupt, Plan, PlanError, Position, Transition, check_change};
use crate::pool::{Id, Producer, Rebalance, Strategy, Warning};

/// Each is sorted, and valid in the pool.
#[derive(Clone, Copy)]
pub enum Enrolments<'a> {
    /// These join, or say something new about themselves.
    Begin(&'a [(Id, Producer)]),
    End(&'a [&'a Id]),
}

impl Plan {
    /// In mid-rollout, this is the plan that it would end at, and `standing` the lists as they stand.
    pub(crate) fn after(
        &self,
        change: Enrolments,
        standing: Option<&Self>,
        interrupt: &Interrupt,
    ) -> Result<(Self, Vec<Warning>), PlanError> {
        let Some((next, warnings)) = self.after_the_short_way(change) else {
            return Transition::to_enrolled(self, change).in_mid_rollout(standing).run(interrupt);
        };
        check_change(self, &next)?;
        Ok((next, warnings))
    }

    /// `None` if another producer's list may change, or if one that stays gets another zone or weight.
    fn after_the_short_way(&self, change: Enrolments) -> Option<(Self, Vec<Warning>)> {
        let settings = self.document.settings;
        let (joiners, leavers) = match change {
            Enrolments::Begin(joiners) => (joiners, &[][..]),
            Enrolments::End(leavers) => (&[][..], leavers),
        };
        let (known, newcomers): (Vec<_>, Vec<_>) =
            joiners.iter().partition(|(id, _)| self.roster.get(id.as_str()).is_some());
        let are_as_known = known.iter().all(|(id, new)| {
            let old = self.description(id);
            (old.weight, &old.zone) == (new.weight, &new.zone)
        });
        let is_mended =
            settings.strategy == Strategy::Balanced && settings.rebalance != Rebalance::Always;
        let some_stay = self.roster.len() > leavers.len();
        (are_as_known && some_stay && (is_mended || settings.strategy == Strategy::Hash))
            .then_some(())?;

        let mut next = self.successor();
        let lists: Vec<Position> = match self.rendezvous().filter(|_| !is_mended) {
            Some(rendezvous) => {
                newcomers.iter().flat_map(|(id, _)| rendezvous.list(id.as_str())).collect()
            }
            None => {
                let producers = Vec::from_iter(newcomers.iter().map(|(_, producer)| producer));
                next.counts.get_or_count(self).seat(&producers, self)
            }
        };
        for ((id, _), list) in newcomers.iter().zip(lists.chunks_exact(settings.fanout)) {
            next.set_list(id, Some(list));
        }
        joiners.iter().for_each(|(id, producer)| next.describe(id, producer));
        leavers.iter().for_each(|id| next.set_list(id, None));

        let mut counts = std::mem::take(&mut next.counts);
        let part = settings.tolerance.unwrap_or(NOTEWORTHY_DRIFT);
        let drift = counts.get().and_then(|counts| counts.drift(&next, part));
        if drift.is_some() && settings.tolerance.is_some() {
            return None;
        }
        let mut warnings = next.warnings_with(counts.get().map(|counts| &counts.totals));
        warnings.extend(drift.map(|drift| uneven(self, self.topology(), drift)));
        next.counts = counts;
        let has_resized = !newcomers.is_empty() || !leavers.is_empty();
        let mut drains =
            if is_mended { std::mem::take(&mut next.drains) } else { DrainMemory::default() };
        drains.former_lists.retain(|(id, _)| leavers.binary_search(&id).is_err());
        drains.is_outdated = drains.is_outdated || has_resized && is_mended && self.has_drains();
        Some((next.with_memories(drains, Default::default()), warnings))
    }

    fn has_drains(&self) -> bool {
        self.topology().len() < self.document.consumers.len() && self.document.has_drains()
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::{Value, json};

    use super::*;
    use crate::plan::check_valid;
    use crate::plan::model::{Measure, Model};
    use crate::pool::Submission;

    fn random_plan(rng: &mut Rng) -> Plan {
        let (zones, heaviest, most) = (rng.u8(1..5), rng.u8(1..4), [12, 300][rng.usize(..2)]);
        let consumers = (0..rng.usize(5..most)).map(|n| {
            json!({"id": format!("c{n}"), "weight": rng.u8(1..=heaviest), "zone": rng.u8(..zones)})
        });
        let consumers = Value::from_iter(consumers);
        let pool = json!({
            "fanout": rng.u8(1..=4), "consumers": consumers, "producers": format!("p[0:{}]", rng.usize(..2 * most)),
            "strategy": rng.choice(["", "", "", "hash"]), "tolerance": rng.choice(["", "", "30%"]),
        });
        let (plan, _) = Plan::new(Submission::read(pool.to_string().as_bytes()).unwrap()).unwrap();
        let drain = Transition::to_drained(&plan, rng.bool(), |id, _| id.as_str() == "c1").unwrap();
        drain.map(|drain| drain.run(&Interrupt::default()).unwrap().0).unwrap_or(plan)
    }

    #[test]
    fn the_short_way_gives_what_the_long_way_does_whatever_is_kept() {
        let (mut short, mut all) = (0, 0);
        for seed in 0..std::env::var("ALLOT_TEST_CASES").map_or(120, |cases| cases.parse().unwrap())
        {
            let mut rng = Rng::with_seed(seed);
            let mut plan = random_plan(&mut rng);
            for _ in 0..20 {
                let ids = std::iter::repeat_with(|| {
                    format!("p{}-e", rng.u16(..200)).parse::<Id>().unwrap()
                });
                let ids =
                    std::collections::BTreeSet::from_iter(ids.take(1 + seed as usize % 3 * 9));
                let address = rng.bool().then(|| "x:1".parse().unwrap());
                let joiners =
                    Vec::from_iter(ids.into_iter().map(|id| {
                        (id, Producer { address: address.clone(), ..Producer::default() })
                    }));
                let leavers = Vec::from_iter(plan.enrolled().filter(|_| rng.u8(..3) == 0));
                let change = if rng.u8(..3) > 0 {
                    Enrolments::Begin(&joiners)
                } else {
                    Enrolments::End(&leavers)
                };

                let (long, warnings) =
                    Transition::to_enrolled(&plan, change).run(&Interrupt::default()).unwrap();
                let is_uneven =
                    |warnings: &[Warning]| warnings.iter().any(|it| it.code == "uneven");
                // A clone has no counts.
                let ways =
                    [plan.clone().after_the_short_way(change), plan.after_the_short_way(change)];
                for (next, own) in ways.iter().flatten() {
                    assert!(*next == long && is_uneven(own) == is_uneven(&warnings), "seed {seed}");
                }
                let [_, next] = ways;
                (short, all) = (short + usize::from(next.is_some()), all + 1);
                plan = next.map_or(long, |(next, _)| next);
            }
        }
        assert!(short * 4 > all * 3, "{short} of {all}");
    }

    #[test]
    fn among_producers_that_differ_it_keeps_a_pool_as_even_and_as_local_as_the_long_way() {
        let (mut gaps, mut remote) = ([0, 0], [0, 0]);
        for seed in 0..60 {
            let mut rng = Rng::with_seed(seed);
            let plan = random_plan(&mut rng);
            let settings = plan.document.settings;
            if settings.strategy == Strategy::Hash || settings.tolerance.is_some() {
                continue;
            }
            let [mut short, mut long] = [plan.clone(), plan];
            for n in 0..30 {
                let zone = rng.u8(..5).to_string().parse().ok();
                let weight = rng.u64(1..=1 + seed % 2 * 3).to_string().parse().unwrap();
                let joiner = [(
                    format!("p{n}-e").parse().unwrap(),
                    Producer { zone, weight, address: None },
                )];
                let (change, interrupt) = (Enrolments::Begin(&joiner), Interrupt::default());
                // A clone has no counts.
                let (afresh, _) = short.clone().after(change, None, &interrupt).unwrap();
                short = short.after(change, None, &interrupt).unwrap().0;
                assert!(short == afresh, "seed {seed}");
                long = Transition::to_enrolled(&long, change).run(&interrupt).unwrap().0;
            }
            for (way, plan) in [short, long].iter().enumerate() {
                let model = Model::of(plan);
                let Some(fleet) = &model.fleet else { continue };
                let lists =
                    Vec::from_iter(plan.roster.values().copied().map(model.topology.numbering()));
                for measure in Measure::BOTH {
                    let amounts = model.amounts(measure, &lists);
                    let gap = |it| (amounts[it] - model.share(measure, it)).abs();
                    gaps[way] += model.topology.consumers().map(gap).sum::<i64>();
                }
                let primaries = lists.iter().step_by(model.topology.fanout).enumerate();
                remote[way] += primaries.filter(|&(at, &it)| !fleet.may_lead(at, it)).count();
            }
        }
        assert!(gaps[0] > 0 && gaps[0] * 100 <= gaps[1] * 105, "{gaps:?}");
        assert!(remote[0] * 100 <= remote[1] * 105, "{remote:?}");
    }

    #[test]
    fn the_check_of_a_change_agrees_with_the_check_of_the_whole() {
        let mut faulty = 0;
        for seed in 0..300 {
            let mut rng = Rng::with_seed(seed);
            let before = random_plan(&mut rng);
            let (mut after, consumers) = (before.clone(), before.document.consumers.len());
            let list = (0..before.document.settings.fanout)
                .map(|_| Position::new(rng.usize(..=consumers)));
            let list: Vec<_> = list.collect();
            after.set_list(&format!("p{}", rng.u8(..40)).parse().unwrap(), Some(&list));
            assert_eq!(check_change(&before, &after), check_valid(&after), "seed {seed}");
            faulty += usize::from(check_valid(&after).is_err());
        }
        assert!((50..250).contains(&faulty), "{faulty}");
    }
}
