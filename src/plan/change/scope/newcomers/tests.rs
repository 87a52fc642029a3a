use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::plan::change::tests::{planned, run, seeds, submit};
use crate::plan::change::{pipeline, scope};
use crate::plan::check::{check_change, check_valid};
use crate::plan::model::{Measure, Position};
use crate::plan::solver::Interrupt;
use crate::pool::{Producer, Warning};

fn among_all(change: Change) -> (Arc<Plan>, Vec<Warning>) {
    let solution = scope::solve_all(&change, &Interrupt::default()).unwrap();
    let (diff, warnings) = pipeline::finish(change, solution).unwrap();
    (diff.into_plan(), warnings)
}

fn random_plan(rng: &mut Rng) -> Arc<Plan> {
    let (zones, heaviest, most) = (rng.u8(1..5), rng.u8(1..4), [12, 300][rng.usize(..2)]);
    let consumers = (0..rng.usize(5..most)).map(
        |n| json!({"id": format!("c{n}"), "weight": rng.u8(1..=heaviest), "zone": rng.u8(..zones)}),
    );
    let consumers = Value::from_iter(consumers);
    let pool = json!({
        "fanout": rng.u8(1..=4), "consumers": consumers, "producers": format!("p[0:{}]", rng.usize(..2 * most)),
        "strategy": rng.choice(["", "", "", "hash"]), "tolerance": rng.choice(["", "", "30%"]),
    });
    let plan = planned(submit(None, &pool));
    let drain = Change::set_drained(&plan, rng.bool(), |id, _| id.as_str() == "c1").unwrap();
    drain.map_or(plan, planned)
}

#[test]
fn it_gives_what_planning_all_lists_does_whether_counts_are_kept_or_not() {
    let (mut narrow, mut all) = (0, 0);
    for seed in seeds(120) {
        let mut rng = Rng::with_seed(seed);
        let (mut plan, mut counts) = (random_plan(&mut rng), KeptCounts::default());
        for _ in 0..20 {
            let ids =
                std::iter::repeat_with(|| format!("p{}-e", rng.u16(..200)).parse::<Id>().unwrap());
            let ids = std::collections::BTreeSet::from_iter(ids.take(1 + seed as usize % 3 * 9));
            let address = rng.bool().then(|| "x:1".parse().unwrap());
            let joiners = Vec::from_iter(
                ids.into_iter()
                    .map(|id| (id, Producer { address: address.clone(), ..Producer::default() })),
            );
            let leavers = Vec::from_iter(plan.enrolled().filter(|_| rng.u8(..3) == 0).cloned());
            let enrols = rng.u8(..3) > 0;
            let change = || match enrols {
                true => Change::enrol(&plan, &joiners),
                false => Change::unenrol(&plan, leavers.clone()),
            };

            let (expected, warnings) = among_all(change());
            let is_uneven = |warnings: &[Warning]| warnings.iter().any(|it| it.code == "uneven");
            let kept = pipeline::plan(change(), &mut counts, &Interrupt::default()).unwrap();
            (narrow, all) = (narrow + usize::from(kept.scope == Scope::Newcomers), all + 1);
            for planned in [run(change()), kept] {
                assert!(*planned.diff.after() == expected, "seed {seed}");
                assert_eq!(is_uneven(&planned.warnings), is_uneven(&warnings), "seed {seed}");
            }
            // The counts must also survive a write that is refused, and another replica's.
            plan = match rng.u8(..6) {
                0 => plan,
                1 => planned(Change::enrol(
                    &expected,
                    &[("other".parse().unwrap(), Producer::default())],
                )),
                _ => planned(change()),
            };
        }
    }
    assert!(narrow * 4 > all * 3, "{narrow} of {all}");
}

#[test]
fn among_producers_that_differ_it_keeps_a_pool_as_even_and_as_local_as_planning_all_does() {
    let (mut gaps, mut remote) = ([0, 0], [0, 0]);
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let plan = random_plan(&mut rng);
        let settings = plan.document.settings;
        if settings.strategy == Strategy::Hash || settings.tolerance.is_some() {
            continue;
        }
        let (mut narrow, mut wide, mut counts) = (plan.clone(), plan, KeptCounts::default());
        for n in 0..30 {
            let zone = rng.u8(..5).to_string().parse().ok();
            let weight = rng.u64(1..=1 + seed % 2 * 3).to_string().parse().unwrap();
            let joiner = [(
                format!("p{n}-e").parse().unwrap(),
                Producer { zone, weight, ..Producer::default() },
            )];
            let (afresh, change) =
                (planned(Change::enrol(&narrow, &joiner)), Change::enrol(&narrow, &joiner));
            narrow = pipeline::plan(change, &mut counts, &Interrupt::default())
                .unwrap()
                .diff
                .into_plan();
            assert!(narrow == afresh, "seed {seed}");
            wide = among_all(Change::enrol(&wide, &joiner)).0;
        }
        for (way, plan) in [narrow, wide].iter().enumerate() {
            let model = plan.model();
            let Some(mix) = &model.mix else { continue };
            let lists = Vec::from_iter(
                plan.roster
                    .rows()
                    .flat_map(|(_, list)| list)
                    .copied()
                    .map(model.topology.numbering()),
            );
            for measure in Measure::BOTH {
                let amounts = model.amounts(measure, &lists);
                let gap = |it| (amounts[it] - model.share(measure, it)).abs();
                gaps[way] += model.topology.consumers().map(gap).sum::<i64>();
            }
            let primaries = lists.iter().step_by(model.topology.fanout).enumerate();
            remote[way] += primaries.filter(|&(at, &it)| !mix.may_lead(at, it)).count();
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
        let (mut after, consumers) = (Plan::clone(&before), before.document.consumers.len());
        let list =
            (0..before.document.settings.fanout).map(|_| Position::new(rng.usize(..=consumers)));
        let list: Vec<_> = list.collect();
        after.set_list(&format!("p{}", rng.u8(..40)).parse().unwrap(), &list);
        assert_eq!(check_change(&before, &after), check_valid(&after), "seed {seed}");
        faulty += usize::from(check_valid(&after).is_err());
    }
    assert!((50..250).contains(&faulty), "{faulty}");
}
