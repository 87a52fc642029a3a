use std::sync::Arc;

use fastrand::Rng;
use itertools::iproduct;
use serde_json::{Value, json};

use super::*;
use crate::plan::{Changes, Enrolments, Position, check_change, check_valid};
use crate::pool::{Document, Patch, Producer, Submission};

/// How the producers differ.
#[derive(Clone, Copy, Debug)]
struct Variety {
    zones: bool,
    weights: bool,
    /// The first zone has more producers than it may lead.
    spills: bool,
}

const ALIKE: Variety = Variety { zones: false, weights: false, spills: false };

fn large_plan(rng: &mut Rng, variety: Variety) -> Plan {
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
    Plan::new(Submission::read(pool.to_string().as_bytes()).unwrap()).unwrap().0
}

fn patched<'a>(plan: &'a Plan, consumers: Value) -> Transition<'a> {
    let patch = Patch::read(json!({"consumers": consumers}).to_string().as_bytes()).unwrap();
    Transition::to_document(Some(plan), patch.apply(&plan.document, |_| ()).unwrap()).unwrap()
}

/// One consumer comes, goes, is drained, or gets another weight or zone.
fn small_change(seed: u64, plan: &Plan) -> Transition<'_> {
    let mut rng = Rng::with_seed(seed);
    let active = Vec::from_iter(plan.document.consumers.iter().filter(|(_, it)| it.is_active()));
    let [(id, _), (_, other)] = [(); 2].map(|()| rng.choice(&active).unwrap());
    match rng.u8(..5) {
        0 => patched(plan, json!({format!("{id}-{seed}"): {"zone": other.zone}})),
        1 => patched(plan, json!({id.as_str(): null})),
        2 => patched(plan, json!({id.as_str(): {"weight": 1.5}})),
        3 => patched(plan, json!({id.as_str(): {"zone": other.zone, "address": "x:1"}})),
        _ => Transition::to_drained(plan, true, |it, _| it == id).unwrap().unwrap(),
    }
}

/// The same plan as a replica has it that has just started.
fn sharing_nothing(plan: &Plan) -> Plan {
    let lists = Vec::from_iter(plan.roster.values().copied());
    let roster = Roster::of_ids(&Vec::from_iter(plan.roster.iter().cloned()));
    let roster = roster.with_values(plan.document.settings.fanout, &lists);
    let enrolments = plan.enrolments.rows().map(|(id, it)| (id.clone(), it[0].clone()));
    let mut document = Document::clone(&plan.document);
    Arc::make_mut(&mut document.producers);
    document.described = Arc::new(document.described.to_vec().into());
    Plan::from_parts(document.into(), roster, enrolments.collect())
        .with_memories(plan.drains.clone(), plan.live.clone())
}

fn local_weight(lists: &Roster, model: &Model) -> i64 {
    let (Some(fleet), number) = (&model.fleet, model.topology.numbering()) else { return 0 };
    let primaries = lists.rows().map(|(_, list)| number(list[0])).enumerate();
    let local = primaries.filter(|&(producer, primary)| fleet.demand.is_local(producer, primary));
    local.map(|(producer, _)| model.weight(producer)).sum()
}

/// `on_moves` is told of each change that is planned in a region: its moves there and in the whole.
fn compare_with_the_whole(variety: Variety, mut on_moves: impl FnMut(u64, [usize; 2])) {
    let cases = std::env::var("ALLOT_TEST_CASES").map_or(1, |it| it.parse::<u64>().unwrap() / 50);
    let (interrupt, mut local, mut all) = (Interrupt::default(), 0, 0);
    for pool in 0..cases.max(1) {
        let mut plan = large_plan(&mut Rng::with_seed(pool), variety);
        for seed in (pool * 100..).take(5) {
            let (next, _) = small_change(seed, &plan).run(&interrupt).unwrap();
            let (cold, transition) = (sharing_nothing(&plan), small_change(seed, &plan));
            assert!(small_change(seed, &cold).run(&interrupt).unwrap().0 == next, "seed {seed}");
            let changes = Changes::between(Some(&plan), Some(&next));
            assert_eq!(changes, Changes::between(Some(&cold), Some(&next)), "seed {seed}");
            assert_eq!(check_valid(&next), Ok(()), "seed {seed}");

            let model = Model::of(&next);
            all += usize::from(!transition.has_same_consumers(Consumer::is_active));
            if transition.in_a_region(&model, &interrupt).is_some() {
                let lists = next.roster.values().copied().map(model.topology.numbering());
                assert_eq!(check::check_even(&Vec::from_iter(lists), &model), Ok(()));
                let roster =
                    transition.as_a_whole(Model::of(&next), &interrupt, &mut Vec::new()).unwrap();
                let [own, best] = [&next.roster, &roster].map(|lists| local_weight(lists, &model));
                assert!(own > best - model.heaviest(), "seed {seed}: {own} local of {best}");
                let whole = Changes::between(Some(&plan), Some(&Plan { roster, ..next.clone() }));
                on_moves(seed, [changes.moves, whole.moves]);
                local += 1;
            }
            // Enrolments leave a pool a little off its shares.
            let joiner = [(format!("p{seed}-e").parse().unwrap(), Producer::default())];
            plan = next.after(Enrolments::Begin(&joiner), None, &interrupt).unwrap().0;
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
fn it_is_not_taken_if_a_full_zone_elsewhere_gains_room() {
    let variety = Variety { zones: true, weights: true, spills: true };
    let plan = large_plan(&mut Rng::with_seed(0), variety);
    let patch = json!({"overload": "50%", "consumers": {"c1": null}}).to_string();
    let document = Patch::read(patch.as_bytes()).unwrap().apply(&plan.document, |_| ()).unwrap();
    let transition = Transition::to_document(Some(&plan), document).unwrap();
    let (next, _) = transition.run(&Interrupt::default()).unwrap();
    let model = Model::of(&next);
    let most = model.fleet.as_ref().unwrap().targets.local;
    assert!(local_weight(&plan.roster, &Model::of(&plan)) < most - 100 * model.heaviest());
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
    let plan = Plan::new(Submission::read(pool.to_string().as_bytes()).unwrap()).unwrap().0;
    let (interrupt, mut local) = (Interrupt::default(), 0);
    for leaver in (0..10).map(|n| n * 1013) {
        let transition = patched(&plan, json!({format!("c{leaver}"): null}));
        let model = Model::of(&transition.next);
        let Some(lists) = transition.in_a_region(&model, &interrupt) else { continue };
        let (demand, number) = (&model.fleet.as_ref().unwrap().demand, model.topology.numbering());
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
        let (planned, _) = small_change(seed, &before).run(&Interrupt::default()).unwrap();
        // A planner that forgets some of the lists that the change has made invalid.
        let mut after = Plan { roster: planned.lists_from(&before), ..planned.clone() };
        let changed = Changes::between(Some(&before), Some(&planned)).producers_changed;
        for id in changed.iter().skip(rng.usize(..2)) {
            let list: &[Position] = planned.roster.get(id.as_str()).unwrap();
            after.set_list(id, Some(list));
        }
        assert_eq!(check_change(&before, &after), check_valid(&after), "seed {seed}");
        faulty += usize::from(check_valid(&after).is_err());
    }
    assert!((3..27).contains(&faulty), "{faulty}");
}
