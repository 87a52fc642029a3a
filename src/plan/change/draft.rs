//! A draft is the next plan with its members, and no lists yet.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::plan::state::{Plan, Roster};
use crate::pool::{Document, Flaw, Id, Invalid, Producer, Strategy};

/// Drafts a plan that has a new document and the enrolments and traffic of the `current` plan.
pub fn draft_under(
    current: Option<&Arc<Plan>>,
    mut document: Arc<Document>,
) -> Result<Plan, Invalid> {
    let Some(current) = current else { return draft_of(document, [], []) };
    let earlier = &current.document;
    if earlier.producers != document.producers {
        let draft = draft_of(document, current.enrolled(), current.enrolled_descriptions())?;
        return with_traffic_of(Some(current), draft);
    }
    // What is equal is shared, which saves memory and makes later comparisons instant.
    if !Arc::ptr_eq(earlier, &document) {
        let document = Arc::make_mut(&mut document);
        document.producers = earlier.producers.clone();
        if earlier.described == document.described {
            document.described = earlier.described.clone();
        }
    }
    document.check_roster_size(current.roster.len())?;
    if document.settings.strategy != earlier.settings.strategy {
        for (id, producer) in current.enrolled_descriptions() {
            document.check_producer(id, producer)?;
        }
    }
    let draft = current.with_document(document, current.roster.without_values());
    check_takes_traffic(&draft).map(|()| draft)
}

/// Gives a draft with a new roster the measured weights of the producers that stay.
pub fn with_traffic_of(current: Option<&Arc<Plan>>, draft: Plan) -> Result<Plan, Invalid> {
    let Some(current) = current.filter(|plan| plan.is_measured()) else { return Ok(draft) };
    let draft = draft.with_traffic(current.traffic.clone());
    check_takes_traffic(&draft).map(|()| draft)
}

pub fn check_takes_traffic(draft: &Plan) -> Result<(), Invalid> {
    let strategy = draft.document.settings.strategy;
    if strategy == Strategy::Balanced || !draft.is_measured() {
        return Ok(());
    }
    let detail = format!(
        "`{strategy}` is a fixed function of ids that never changes, so it cannot follow measured \
         traffic; use `balanced`, or first end any measurement with `allot weigh POOL --reset`"
    );
    Err(Flaw::InvalidValue.because(detail).at("strategy"))
}

/// Drafts a plan with a new roster. The document wins over an enrolment of the same producer.
pub fn draft_of<'a>(
    document: Arc<Document>,
    enrolled: impl IntoIterator<Item = &'a Id>,
    descriptions: impl IntoIterator<Item = (&'a Id, &'a Producer)>,
) -> Result<Plan, Invalid> {
    let mut roster = Cow::Borrowed(&*document.producers);
    enrolled.into_iter().for_each(|id| roster.to_mut().push(id.clone()));
    if let Cow::Owned(roster) = &mut roster {
        roster.sort();
        roster.dedup();
        document.check_roster_size(roster.len())?;
        check_spellings(&document, roster)?;
    }
    let mut enrolments = Vec::new();
    for (id, producer) in BTreeMap::from_iter(descriptions) {
        if !document.lists(id) {
            document.check_producer(id, producer)?;
            enrolments.push((id.clone(), producer.clone()));
        }
    }
    let roster = Roster::of_ids(&roster);
    Ok(Plan::from_parts(document, roster, enrolments))
}

/// The document's own producers are distinct, so of two look-alikes at least one is enrolled.
fn check_spellings(document: &Document, roster: &[Id]) -> Result<(), Invalid> {
    let Some((first, second)) = Document::look_alikes(roster.iter()) else { return Ok(()) };
    let (listed, enrolled) = if document.lists(first) { (first, second) } else { (second, first) };
    let clash = format!(
        "`{enrolled}` is an enrolment, and differs from `{listed}` only in letter case, Unicode form \
         or a final dot; list that spelling, or end the enrolment with \
         DELETE /v1/pools/POOL/producers/{enrolled}"
    );
    Err(Flaw::ConflictingMembers.because(clash).at(listed).at("producers"))
}
