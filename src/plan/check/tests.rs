use super::*;
use crate::plan::model::{Active, Groups, Position};
use crate::plan::state::{Plan, Roster};
use crate::pool::Submission;

fn actives(numbers: &[usize]) -> Vec<Active> {
    numbers.iter().copied().map(Active::new).collect()
}

fn plan(lists: &[usize]) -> Plan {
    plan_for("p q", lists)
}

fn plan_for(producers: &str, lists: &[usize]) -> Plan {
    let consumers = "{a: {zone: x}, b: {zone: x}, c: {zone: y}, d: {zone: y}, e: {weight: 0}}";
    let pool = format!("{{fanout: 2, producers: {producers}, consumers: {consumers}}}");
    let document = Submission::read(pool.as_bytes()).unwrap().document;
    let lists: Vec<_> = lists.iter().copied().map(Position::new).collect();
    let roster = Roster::of_ids(&document.producers).with_values(2, &lists);
    Plan::from_parts(document.into(), roster, Vec::new())
}

fn fault_for(producers: &str, lists: &[usize]) -> Result<(), String> {
    check_even(&actives(lists), &plan_for(producers, &[]).model()).map_err(|v| v.to_string())
}

#[test]
fn refuses_a_needless_remote_primary_and_lopsided_weights() {
    let zoned = "{p: {zone: x}, q: {zone: y}}";
    assert_eq!(fault_for(zoned, &[0, 2, 3, 1]), Ok(()));
    assert!(fault_for(zoned, &[2, 0, 1, 3]).unwrap_err().contains("0 producers have a local"));
    let weighted = "{p: {weight: 2}, q: {weight: 2}, r: , s: }";
    assert_eq!(fault_for(weighted, &[0, 2, 3, 1, 1, 2, 2, 0]), Ok(()));
    assert!(fault_for(weighted, &[0, 2, 3, 0, 0, 2, 2, 0]).unwrap_err().contains("load 6000"));
}

#[test]
fn refuses_each_kind_of_invalid_list() {
    assert_eq!(check_valid(&plan(&[0, 2, 3, 1])), Ok(()));
    for (lists, fault) in [
        (&[0, 2, 3][..], "differ in number"),
        (&[0, 2, 3, 3], "`q` holds a consumer twice"),
        (&[0, 1, 3, 1], "`p` holds too many consumers of one zone"),
        (&[0, 2, 3, 4], "`q` holds a consumer that is not active"),
        (&[0, 2, 3, 9], "`q` holds a consumer that is not active"),
    ] {
        let violation = check_valid(&plan(lists)).unwrap_err().to_string();
        assert!(violation.contains(fault), "{violation}");
    }
}

#[test]
fn refuses_uneven_loads_and_needless_changes() {
    let model = plan(&[]).model();
    let check = |lists: &[usize]| fault_for("p q r s", lists);
    assert_eq!(check(&[0, 2, 1, 3, 2, 1, 3, 0]), Ok(()));
    assert!(check(&[0, 2, 1, 3, 2, 0, 3, 0]).unwrap_err().contains("3 places"));
    assert!(check(&[0, 2, 1, 3, 1, 2, 3, 0]).unwrap_err().contains("2 primaries"));

    let mut before = Groups::new();
    before.push([Active::new(0), Active::VACANT]);
    before.push(actives(&[1, 3]));
    assert_eq!(check_undisturbed(&actives(&[0, 2, 1, 3]), &before, &[], &model), Ok(()));
    assert_eq!(
        check_undisturbed(&actives(&[0, 2, 3, 1]), &before, &[], &model),
        Err(Violation::Disturbed(1))
    );
}

#[test]
fn refuses_a_list_that_gains_an_inactive_consumer_but_not_one_that_keeps_it() {
    let (without, with) = (plan(&[0, 2, 3, 1]), plan(&[0, 2, 3, 4]));
    assert!(check_drains(&without, &with).unwrap_err().to_string().contains("`q` gains"));
    assert_eq!(check_drains(&with, &plan(&[0, 2, 4, 1])), Ok(()));
}
