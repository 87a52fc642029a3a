//! Decides which of a batch of enrolments get in. One bad id must not fail the others.

use hashbrown::HashMap;
use smol_str::SmolStr;

use crate::plan::Plan;
use crate::pool::{Document, Id, Invalid, Producer, folded};
use crate::service::Snapshot;
use crate::service::writer::Applicant;
use crate::store::Origin;

#[derive(Default)]
pub struct Admission {
    pub cohorts: Vec<Cohort>,
    /// The producers of all cohorts are here under their folded ids.
    admitted: HashMap<SmolStr, (Id, Producer)>,
    newcomers: usize,
    pub refused: HashMap<Id, Invalid>,
}

/// The producers that join or change for one origin. A row records one actor and one reason, so
/// each cohort gets a row of its own.
pub struct Cohort {
    pub origin: Origin,
    /// The ids are sorted.
    pub producers: Vec<Id>,
}

impl Admission {
    pub fn of(applicants: &[Applicant], snapshot: &Snapshot, plan: &Plan) -> Self {
        let (mut admission, mut cohorts) = (Self::default(), HashMap::new());
        for applicant @ Applicant { producer, origin, .. } in applicants {
            let description = match admission.judge(applicant, snapshot, plan) {
                Ok(Some(description)) => description,
                Ok(None) => continue,
                Err(refusal) => {
                    admission.refused.insert(producer.clone(), refusal);
                    continue;
                }
            };
            let key = folded(producer.as_str());
            if admission.admitted.insert(key, (producer.clone(), description)).is_none() {
                admission.newcomers += usize::from(!snapshot.is_in_roster(producer));
                let cohort = *cohorts.entry(origin).or_insert_with(|| {
                    admission
                        .cohorts
                        .push(Cohort { origin: origin.clone(), producers: Vec::new() });
                    admission.cohorts.len() - 1
                });
                admission.cohorts[cohort].producers.push(producer.clone());
            }
        }
        admission.cohorts.iter_mut().for_each(|cohort| cohort.producers.sort());
        admission
    }

    /// Returns the producer's new description, or `None` if its enrolment would change nothing.
    fn judge(
        &self,
        Applicant { producer, enrolment, if_absent, .. }: &Applicant,
        snapshot: &Snapshot,
        plan: &Plan,
    ) -> Result<Option<Producer>, Invalid> {
        let (document, name) = (plan.document(), producer.as_str());
        let in_batch = self.admitted.get(&folded(name)).map(|(id, known)| (id, known));
        let in_roster = || snapshot.look_alike(name).map(|id| (id, plan.description(id)));
        let known = match in_batch.or_else(in_roster) {
            Some((id, _)) if id != producer => {
                return Err(Document::look_alike(id, producer).at(producer).at("producers"));
            }
            Some(_) if *if_absent || document.lists(producer) => return Ok(None),
            Some((_, known)) => Some(known),
            None => {
                document.check_roster_size(plan.roster().len() + self.newcomers + 1)?;
                None
            }
        };
        let description = enrolment.applied_to(producer, known.unwrap_or(Producer::PLAIN));
        document.check_producer(producer, &description)?;
        Ok(Some(description).filter(|description| Some(description) != known))
    }

    /// Returns the producers of all cohorts, sorted.
    pub fn admitted(&self) -> Vec<(Id, Producer)> {
        let mut admitted: Vec<_> = self.admitted.values().cloned().collect();
        admitted.sort_by(|a, b| a.0.cmp(&b.0));
        admitted
    }
}
