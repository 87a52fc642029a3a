//! The plan that each kind of write leads to.

use std::sync::Arc;

use super::admission::Admission;
use super::request::{Basis, WriteRequest};
use super::{Applicant, Control, Edit, Machines};
use crate::plan::live::{Expiry, Manner};
use crate::plan::{Enrolments, Interrupt, Plan, Transition};
use crate::pool::{Adoption, Cases, Id, Patch, Submission, Warning};
use crate::service::{Error, Snapshot};

/// The pool after an edit, and what was noticed on the way there.
#[derive(Default)]
pub(super) struct Edited {
    /// `None` if it is retired.
    pub plan: Option<Arc<Plan>>,
    pub warnings: Vec<Warning>,
    pub admission: Admission,
    pub offers: Vec<(Id, Adoption)>,
}

pub(super) struct Editor<'a> {
    request: &'a WriteRequest,
    basis: &'a Basis,
    interrupt: &'a Interrupt,
    /// In mid-rollout, the plan that it would end at.
    destination: Option<Plan>,
}

impl<'a> Editor<'a> {
    pub fn new(request: &'a WriteRequest, basis: &'a Basis, interrupt: &'a Interrupt) -> Self {
        let replans = !matches!(request.edit, Edit::Step | Edit::Rollout(_));
        let latest = basis.live().or(basis.before_retirement.as_ref());
        let rolling = latest.filter(|plan| replans && plan.remaining() > 0);
        let destination = rolling.map(|plan| plan.successor().into_destination());
        Self { request, basis, interrupt, destination }
    }

    pub fn apply(&self) -> Result<Edited, Error> {
        match &self.request.edit {
            Edit::Put(submission) => self.submit(submission.clone()),
            Edit::Patch(patch) => self.patch(patch),
            Edit::Enroll(applicants) => self.enrol(applicants),
            Edit::Unenroll(producer) => self.unenrol(producer),
            Edit::Rollback(_) => self.roll_back(),
            Edit::Retire => self.retire(),
            Edit::Drain(machines) => self.set_drained(machines, true),
            Edit::Undrain(machines) => self.set_drained(machines, false),
            Edit::Rebalance => self.run(Transition::to_even(self.plan()?)?),
            Edit::Rollout(control) => self.steer(*control),
            Edit::Step => self.step(),
            Edit::Expire => self.expire(),
            Edit::Sweep => self.sweep(),
        }
    }

    fn snapshot(&self) -> Result<&Snapshot, Error> {
        self.basis.current.as_deref().ok_or_else(|| Error::PoolNotFound(self.request.pool.clone()))
    }

    /// What the next plan is made from.
    fn plan(&self) -> Result<&Plan, Error> {
        let standing = self.snapshot()?.plan()?;
        Ok(self.destination.as_ref().unwrap_or(standing))
    }

    fn run(&self, transition: Transition) -> Result<Edited, Error> {
        self.pace(transition.in_mid_rollout(self.standing()).run(self.interrupt)?)
    }

    fn run_for(&self, change: Enrolments) -> Result<Edited, Error> {
        self.pace(self.plan()?.after(change, self.standing(), self.interrupt)?)
    }

    /// In mid-rollout, the lists as they stand.
    fn standing(&self) -> Option<&Plan> {
        self.basis.live().map(Arc::as_ref).filter(|plan| plan.remaining() > 0)
    }

    fn pace(&self, (plan, warnings): (Plan, Vec<Warning>)) -> Result<Edited, Error> {
        let manner = self.manner()?;
        let previous = self.basis.live().or(self.basis.before_retirement.as_ref());
        let is_rollback = matches!(manner, Manner::BackTo(_));
        let plan = match previous {
            _ if !is_rollback && self.plan().is_ok_and(|known| known.is_planned_like(&plan)) => {
                return Ok(self.unchanged(warnings));
            }
            Some(previous) => plan.paced(previous, manner, self.basis.facts()),
            None => plan,
        };
        // A rollback to where the pool is would only restart the rollout's clock.
        if self.basis.live().is_some_and(|live| {
            live.remaining() + plan.remaining() == 0 && live.is_planned_like(&plan)
        }) {
            return Ok(self.unchanged(warnings));
        }
        Ok(Edited { warnings, ..plan.into() })
    }

    fn manner(&self) -> Result<Manner<'a>, Error> {
        let at_once = self.request.at_once;
        Ok(match (&self.request.edit, &self.basis.target) {
            (Edit::Enroll(_) | Edit::Unenroll(_) | Edit::Expire | Edit::Sweep, _) => {
                Manner::Aside { at_once }
            }
            _ if at_once => Manner::AtOnce,
            (_, Some(target)) => Manner::BackTo(target.plan()?),
            (_, None) => Manner::InSteps,
        })
    }

    /// The plan stays, unless the write asks for the rest of a rollout at once.
    fn unchanged(&self, warnings: Vec<Warning>) -> Edited {
        let plan = self.basis.live().map(|plan| match self.manner() {
            Ok(Manner::AtOnce) if plan.remaining() > 0 => {
                Arc::new(Plan::clone(plan).advanced(plan.remaining(), self.basis.facts()))
            }
            _ => plan.clone(),
        });
        Edited { plan, warnings, ..Edited::default() }
    }

    fn submit(&self, mut submission: Submission) -> Result<Edited, Error> {
        let live = self.plan().ok();
        let present = live.map(|plan| &**plan.document());
        submission.document = submission.document.with_drains_of(present)?;
        let is_same = present == Some(&submission.document);
        if is_same && submission.adopt.is_empty() {
            return Ok(self.unchanged(submission.slips));
        }
        let offers = submission.adopt.clone();
        let planned = self.run(Transition::to_document(live, submission)?)?;
        // There is no producer left to adopt for, which the warnings will say.
        Ok(if is_same { self.unchanged(planned.warnings) } else { Edited { offers, ..planned } })
    }

    fn patch(&self, patch: &Patch) -> Result<Edited, Error> {
        let mut absent = Cases::default();
        let patched = patch.apply(self.plan()?.document(), |id| absent.add(format_args!("`{id}`")));
        let mut edited = self.submit(patched?)?;
        edited.warnings.extend(nothing_to_remove(absent));
        Ok(edited)
    }

    fn enrol(&self, applicants: &[Applicant]) -> Result<Edited, Error> {
        let plan = self.plan()?;
        let admission = Admission::of(applicants, self.snapshot()?, plan);
        let admitted = admission.admitted();
        let edited = if admitted.is_empty() {
            self.unchanged(Vec::new())
        } else {
            self.run_for(Enrolments::Begin(&admitted))?
        };
        Ok(Edited { admission, ..edited })
    }

    fn unenrol(&self, producer: &Id) -> Result<Edited, Error> {
        let plan = self.plan()?;
        if plan.document().lists(producer) {
            Err(Error::ProducerListed(producer.clone()))
        } else if self.snapshot()?.is_in_roster(producer) {
            self.run_for(Enrolments::End(&[producer]))
        } else {
            let absent = Cases::of_names([producer]);
            Ok(self.unchanged(Vec::from_iter(nothing_to_remove(absent))))
        }
    }

    fn roll_back(&self) -> Result<Edited, Error> {
        let Basis { target, before_retirement, .. } = self.basis;
        let target = target.as_deref().map_or_else(|| self.snapshot(), Ok)?.plan()?;
        let current = self.basis.live().or(before_retirement.as_ref()).map(Arc::as_ref);
        let end = target.destination();
        self.run(Transition::back_to(
            end.as_ref().unwrap_or(target),
            self.destination.as_ref().or(current),
        )?)
    }

    fn retire(&self) -> Result<Edited, Error> {
        let enrolled = self.snapshot()?.plan().into_iter().flat_map(|plan| plan.enrolled());
        let ended = Cases::of_names(enrolled);
        let what = "a rollback brings these enrolments back, and a new PUT does not";
        let warnings = Vec::from_iter(ended.warning("enrolments_ended", what));
        Ok(Edited { warnings, ..Edited::default() })
    }

    fn set_drained(&self, machines: &Machines, drains: bool) -> Result<Edited, Error> {
        match machines {
            Machines::Named(ids) => {
                ids.iter().try_for_each(|id| self.snapshot()?.consumer(id).map(drop))?
            }
            Machines::In(zone) => self.snapshot()?.check_has_zone(zone)?,
        }
        let transition =
            Transition::to_drained(self.plan()?, drains, |id, consumer| match machines {
                Machines::Named(chosen) => chosen.contains(id),
                Machines::In(zone) => consumer.zone.as_ref() == Some(zone),
            });
        transition?
            .map_or_else(|| Ok(self.unchanged(Vec::new())), |transition| self.run(transition))
    }

    fn steer(&self, control: Control) -> Result<Edited, Error> {
        let (plan, facts) = (self.plan()?, self.basis.facts());
        if plan.remaining() == 0 {
            let warning =
                Warning::new("no_rollout", "no rollout is under way, so nothing was done");
            return Ok(self.unchanged(vec![warning]));
        }
        Ok(Edited::from(match control {
            Control::Pause => plan.successor().paused(),
            Control::Resume => plan.successor().resumed(facts),
            Control::Finish => plan.successor().advanced(plan.remaining(), facts),
        }))
    }

    fn step(&self) -> Result<Edited, Error> {
        let (plan, facts) = (self.plan()?, self.basis.facts());
        Ok(match plan.lists_due(facts) {
            0 => self.unchanged(Vec::new()),
            lists => plan.successor().advanced(lists, facts).into(),
        })
    }

    fn sweep(&self) -> Result<Edited, Error> {
        self.end_enrolments(self.plan()?.expiring(self.basis.facts()))
    }

    fn expire(&self) -> Result<Edited, Error> {
        let (plan, facts) = (self.plan()?, self.basis.facts());
        let overdue = plan.overdue(facts);
        let is_refused =
            overdue.len() > plan.allowance(facts.now) && !self.request.origin.mass_removal;
        let refusal = is_refused.then(|| {
            Error::MassRemoval(format!("ends {} overdue enrolments at once", overdue.len()))
        });
        if let Some(refusal) = refusal.clone().filter(|_| !self.request.dry_run) {
            return Err(refusal);
        }
        let mut edited = self.end_enrolments(overdue)?;
        edited.warnings.extend(refusal.map(|refusal| Warning::new("mass_removal", refusal)));
        Ok(edited)
    }

    fn end_enrolments(&self, mut leavers: Vec<&Id>) -> Result<Edited, Error> {
        if leavers.is_empty() {
            return Ok(self.unchanged(Vec::new()));
        }
        leavers.sort();
        let mut edited = self.run_for(Enrolments::End(&leavers))?;
        if let Some(plan) = edited.plan.as_mut().filter(|_| !self.request.origin.mass_removal) {
            Arc::make_mut(plan).note_expiry(Expiry(self.basis.facts().now, leavers.len()));
        }
        Ok(edited)
    }
}

impl From<Plan> for Edited {
    fn from(plan: Plan) -> Self {
        Self { plan: Some(plan.into()), ..Self::default() }
    }
}

fn nothing_to_remove(absent: Cases) -> Option<Warning> {
    let what =
        "these were not there to remove; check the spelling, and undo an enrolment with DELETE";
    absent.warning("nothing_to_remove", what)
}
