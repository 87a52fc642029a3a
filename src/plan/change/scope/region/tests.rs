use std::sync::Arc;

use fastrand::Rng;
use itertools::iproduct;
use serde_json::{Value, json};

use super::*;
use crate::plan::StandingDrains;
use crate::plan::change::pipeline;
use crate::plan::change::scope::{Widening, solve_all};
use crate::plan::change::tests::{changes, planned, run, submit};
use crate::plan::check::{check_change, check_even, check_valid};
use crate::plan::diff::Changes;
use crate::plan::model::Model;
use crate::plan::state::Roster;
use crate::pool::{Document, Patch, Producer};

/// How the producers differ.
#[derive(Clone, Copy, Debug)]
struct Variety {
    zones: bool,
    weights: bool,
    /// The first zone has more producers than it may lead.
    spills: bool,
}

const ALIKE: Variety = Variety { zones: false, weights: false, spills: false };

fn large_plan(rng: &mut Rng, variety: Variety) -> Arc<Plan> {
    let (zones, heaviest) = (rng.usize(if variety.zones { 3..5 } else { 1..6 }), rng.u8(1..3));
    let count = rng.usize(12_000..16_000);
    let consumers = Value::from_iter((0..count / rng.usize(2..6)).map(
        |n| json!({"id": format!("c{n}"), "weight": rng.u8(1..=heaviest), "zone": n % zones}),
    ));
    let producers = Value::from_iter((0..count).map(|n| {
        let weight = if variety.weights && rng.u8(..10) == 0 { 5 } else { 1 };
        let zone = if variety.spills && rng.bool() { 0 } else { n % zones };
        json!({"id": format!("p{n}"), "weight": weight, "zone": variety.zones.then_some(zone)})
    }));
    let pool = json!({"fanout": rng.u8(1..=3), "consumers": consumers, "producers": producers});
    planned(submit(None, &pool))
}

fn patch(plan: &Arc<Plan>, patch: Value) -> Change {
    let patch = Patch::read(patch.to_string().as_bytes()).unwrap();
    Change::submit(
        Some(plan),
        patch.apply(&plan.document, |id| plan.description(id).clone(), |_| ()).unwrap(),
        &StandingDrains::of(plan, 0),
    )
    .unwrap()
}

fn patched(plan: &Arc<Plan>, consumers: Value) -> Change {
    patch(plan, json!({"consumers": consumers}))
}

/// One consumer comes, goes, is drained, or gets another weight or zone.
fn small_change(seed: u64, plan: &Arc<Plan>) -> Change {
    let mut rng = Rng::with_seed(seed);
    let active = Vec::from_iter(plan.document.consumers.iter().filter(|(_, it)| it.is_active()));
    let [(id, _), (_, other)] = [(); 2].map(|()| rng.choice(&active).unwrap());
    match rng.u8(..5) {
        0 => patched(plan, json!({format!("{id}-{seed}"): {"zone": other.zone}})),
        1 => patched(plan, json!({id.as_str(): null})),
        2 => patched(plan, json!({id.as_str(): {"weight": 1.5}})),
        3 => patched(plan, json!({id.as_str(): {"zone": other.zone, "address": "x:1"}})),
        _ => Change::set_drained(plan, true, |it, _| it == id).unwrap().unwrap(),
    }
}

/// Copies a plan the way a replica that has just started would hold it.
fn sharing_nothing(plan: &Plan) -> Arc<Plan> {
    let lists = Vec::from_iter(plan.roster.rows().flat_map(|(_, list)| list).copied());
    let roster = Roster::of_ids(&Vec::from_iter(plan.roster.iter().cloned()));
    let roster = roster.with_values(plan.document.settings.fanout, &lists);
    let enrolments = plan.enrolments.rows().map(|(id, it)| (id.clone(), it[0].clone()));
    let mut document = Document::clone(&plan.document);
    Arc::make_mut(&mut document.producers);
    document.described = Arc::new(document.described.to_vec().into());
    Plan::from_parts(document.into(), roster, enrolments.collect())
        .with_memories(plan.last_writes.clone(), plan.drains.clone(), plan.pacing.clone())
        .into()
}

fn local_weight(lists: &Roster, model: &Model) -> i64 {
    let (Some(mix), number) = (&model.mix, model.topology.numbering()) else { return 0 };
    let primaries = lists.rows().map(|(_, list)| number(list[0])).enumerate();
    let local = primaries.filter(|&(producer, primary)| mix.demand.is_local(producer, primary));
    local.map(|(producer, _)| model.weight(producer)).sum()
}

/// `on_moves` is told of each change that is planned in a region: its moves there and in the whole.
fn compare_with_the_whole(variety: Variety, mut on_moves: impl FnMut(u64, [usize; 2])) {
    let cases = std::env::var("ALLOT_TEST_CASES").map_or(1, |it| it.parse::<u64>().unwrap() / 50);
    let (interrupt, mut local, mut all) = (Interrupt::default(), 0, 0);
    for pool in 0..cases.max(1) {
        let mut plan = large_plan(&mut Rng::with_seed(pool), variety);
        for seed in (pool * 100..).take(5) {
            let (cold, change) = (sharing_nothing(&plan), small_change(seed, &plan));
            let result = run(small_change(seed, &plan));
            let (own_changes, next) = (Changes::of(&result.diff), result.diff.into_plan());
            assert!(planned(small_change(seed, &cold)) == next, "seed {seed}");
            assert_eq!(own_changes, changes(&cold, &next), "seed {seed}");
            assert_eq!(check_valid(&next), Ok(()), "seed {seed}");

            all += usize::from(!change.keeps_active_consumers());
            if result.scope == Scope::Region {
                let model = next.model();
                let lists = next
                    .roster
                    .rows()
                    .flat_map(|(_, list)| list)
                    .copied()
                    .map(model.topology.numbering());
                assert_eq!(check_even(&Vec::from_iter(lists), &model), Ok(()));
                let solution = solve_all(&change, &interrupt).unwrap();
                let whole = pipeline::finish(change, solution).unwrap().0.into_plan();
                let [own, best] = [&next, &whole].map(|plan| local_weight(&plan.roster, &model));
                assert!(own > best - model.heaviest(), "seed {seed}: {own} local of {best}");
                on_moves(seed, [own_changes.moves, changes(&plan, &whole).moves]);
                local += 1;
            }
            // Enrolments leave a pool a little off its shares.
            let joiner = [(format!("p{seed}-e").parse().unwrap(), Producer::default())];
            plan = planned(Change::enrol(&next, &joiner));
        }
    }
    println!("{variety:?}: {local} of {all} changes were planned in a region");
    assert!(local * 2 > all);
}

#[test]
fn among_producers_that_are_alike_it_makes_as_few_moves_as_a_plan_of_the_whole() {
    compare_with_the_whole(ALIKE, |seed, [own, fewest]| assert_eq!(own, fewest, "seed {seed}"));
}

#[test]
fn among_others_it_makes_about_as_few() {
    let zoned = iproduct!([true], [false, true], [false, true]);
    for (zones, weights, spills) in zoned.chain([(false, true, false)]) {
        let (variety, mut sums) = (Variety { zones, weights, spills }, [0, 0]);
        compare_with_the_whole(variety, |_, [a, b]| sums = [sums[0] + a, sums[1] + b]);
        println!("moves there, and in plans of the whole: {sums:?}");
        assert!(sums[0] * 10 <= sums[1] * 11);
    }
}

#[test]
fn a_new_address_an_undrain_and_a_replacement_get_the_lists_of_a_plan_of_the_whole() {
    let mixed = Variety { zones: true, weights: true, spills: false };
    for variety in [ALIKE, mixed] {
        let plan = large_plan(&mut Rng::with_seed(2), variety);
        let (id, consumer) = &plan.document.consumers[7];
        let drain = |plan, is_drained| {
            Change::set_drained(plan, is_drained, |it, _| it == id).unwrap().unwrap()
        };
        let drained = planned(drain(&plan, true));
        let twin = json!({"zone": consumer.zone, "weight": consumer.weight});
        let changes: [&dyn Fn() -> Change; 3] = [
            &|| patched(&plan, json!({id.as_str(): {"address": "x:1"}})),
            &|| drain(&drained, false),
            &|| patched(&plan, json!({id.as_str(): null, "twin": twin})),
        ];
        for (change, n) in changes.into_iter().zip(0..) {
            let result = run(change());
            assert_eq!((result.scope, result.widening), (Scope::Region, None), "{variety:?} {n}");
            let solution = solve_all(&change(), &Interrupt::default()).unwrap();
            let whole = pipeline::finish(change(), solution).unwrap().0.into_plan();
            assert!(result.diff.into_plan() == whole, "{variety:?} {n}");
        }

        // After an enrolment the former lists may be uneven, so they are only a start.
        let joiner = [("guest".parse().unwrap(), Producer::default())];
        let outdated = planned(Change::enrol(&drained, &joiner));
        let result = run(drain(&outdated, false));
        let back = result.diff.after();
        assert!(result.scope == Scope::Region || back.model().has_heavy_producer(), "{variety:?}");
        assert_eq!(check_even(&back.numbered_lists(), &back.model()), Ok(()));
    }
}

#[test]
fn it_is_not_taken_if_a_full_zone_elsewhere_gains_room() {
    let variety = Variety { zones: true, weights: true, spills: true };
    let plan = large_plan(&mut Rng::with_seed(1), variety);
    let next = planned(patch(&plan, json!({"overload": "50%", "consumers": {"c1": null}})));
    let model = next.model();
    let most = model.mix.as_ref().unwrap().targets.local;
    assert!(local_weight(&plan.roster, &plan.model()) < most - 100 * model.heaviest());
    assert!(!model.has_heavy_producer(), "that alone would rule a region out");
    assert!(local_weight(&next.roster, &model) >= most - model.heaviest());
}

#[test]
fn among_many_zones_it_keeps_every_primary_at_home() {
    const ZONES: usize = 400;
    let mut rng = Rng::with_seed(1);
    let member = |prefix: &str, n: usize, weight: u8| json!({"id": format!("{prefix}{n}"), "zone": n % ZONES, "weight": weight});
    let producers = (0..24_000).map(|n| member("p", n, if rng.u8(..10) == 0 { 2 } else { 1 }));
    let consumers = (0..12_000).map(|n| member("c", n, 1));
    let pool = json!({
        "fanout": 2,
        "producers": Value::from_iter(producers),
        "consumers": Value::from_iter(consumers),
    });
    let plan = planned(submit(None, &pool));
    let mut local = 0;
    for leaver in (0..10).map(|n| n * 1013) {
        let result = run(patched(&plan, json!({format!("c{leaver}"): null})));
        if result.scope != Scope::Region {
            continue;
        }
        let (lists, model) = (&result.diff.after().roster, result.diff.after().model());
        let (demand, number) = (&model.mix.as_ref().unwrap().demand, model.topology.numbering());
        let mut primaries = lists.rows().map(|(_, list)| number(list[0])).enumerate();
        assert!(primaries.all(|(producer, it)| demand.is_local(producer, it)), "c{leaver}");
        local += 1;
    }
    assert!(local > 5, "{local}");
}

#[test]
fn the_check_of_a_change_of_consumers_agrees_with_the_check_of_the_whole() {
    let (mut rng, mut faulty) = (Rng::with_seed(3), 0);
    let before = large_plan(&mut rng, ALIKE);
    for seed in 0..30 {
        let diff = run(small_change(seed, &before)).diff;
        // This stands for a planner that forgets a list which the change has made invalid.
        let mut after = Plan::clone(diff.after());
        after.roster = diff.consumer_diff().carry_over(&before.roster);
        for list in diff.lists().skip(rng.usize(..2)) {
            after.set_list(list.id, list.after.unwrap());
        }
        assert_eq!(check_change(&before, &after), check_valid(&after), "seed {seed}");
        faulty += usize::from(check_valid(&after).is_err());
    }
    assert!((3..27).contains(&faulty), "{faulty}");
}

#[test]
fn a_change_that_is_planned_among_all_lists_says_why() {
    let plan = large_plan(&mut Rng::with_seed(0), ALIKE);
    let widening = |change| run(patch(&plan, change)).widening;
    assert_eq!(widening(json!({"consumers": {"c1": null}})), None);
    for (change, obstacle) in [
        (json!({"rebalance": "never", "consumers": {"c1": null}}), Obstacle::RebalanceSetting),
        (json!({"producers": {"p1": null}, "consumers": {"c1": null}}), Obstacle::ProducersChange),
        (
            json!({"consumers": {"c1": null, "new": {"zone": 0, "weight": 3}}}),
            Obstacle::PossibleReplacement,
        ),
    ] {
        assert_eq!(widening(change), Some(Widening::Region(obstacle)));
    }
    assert_eq!(Widening::Region(Obstacle::SmallPool).to_string(), "region:small_pool");
}
