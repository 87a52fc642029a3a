//! Calls the core to plan and pace each kind of write.

use std::sync::Arc;

use super::admission::Admission;
use super::{Basis, guards};
use crate::plan::health::{Decision, Votes};
use crate::plan::pacing::{self, Leases, RolloutMode};
use crate::plan::{
    self, Change, Diff, Expiry, Interrupt, KeptCounts, Plan, Planned, Scope, Traffic, Urgency,
    Weighing, Widening,
};
use crate::pool::{Adoption, Cases, Id, Measurement, Patch, Submission, Warning};
use crate::service::writer::{Applicant, Control, DrainTarget, Edit, WriteRequest};
use crate::service::{Error, Snapshot};

/// The pool after an edit, and what was noticed on the way there.
#[derive(Default)]
pub struct Edited {
    /// The diff starts at the plan that is being served. A retirement has none.
    pub diff: Option<Diff>,
    pub warnings: Vec<Warning>,
    pub admission: Admission,
    /// The document offered these lists in `adopt`.
    pub offers: Vec<(Id, Adoption)>,
    /// A write of allot's own finds its reason as it is planned.
    pub reason: Option<String>,
    pub scope: Option<Scope>,
    pub widening: Option<Widening>,
}

impl From<Diff> for Edited {
    fn from(diff: Diff) -> Self {
        Self { diff: Some(diff), ..Self::default() }
    }
}

pub struct Editor<'a> {
    request: &'a WriteRequest,
    basis: &'a Basis,
    counts: &'a mut KeptCounts,
    interrupt: &'a Interrupt,
}

impl<'a> Editor<'a> {
    pub fn new(
        request: &'a WriteRequest,
        basis: &'a Basis,
        counts: &'a mut KeptCounts,
        interrupt: &'a Interrupt,
    ) -> Self {
        Self { request, basis, counts, interrupt }
    }

    pub fn apply(&mut self) -> Result<Edited, Error> {
        match &self.request.edit {
            Edit::Put(submission) => self.submit(submission.clone()),
            Edit::PutKeeping(partial) => {
                let present = self.basis.served().map(|plan| &**plan.document());
                self.submit(partial.clone().completed_by(present)?)
            }
            Edit::Patch(patch) => self.patch(patch),
            Edit::Enroll(applicants) => self.enrol(applicants),
            Edit::Unenroll(producer) => self.unenrol(producer),
            Edit::Rollback(_) => self.roll_back(),
            Edit::Retire => self.retire(),
            Edit::Drain(target) | Edit::UrgentDrain(target) => self.set_drained(target, true),
            Edit::Undrain(target) => self.set_drained(target, false),
            Edit::Rebalance => self.plan_and_pace(Change::rebalance(self.served()?)?),
            Edit::Weigh(measurement) => self.weigh(measurement),
            Edit::Unweigh => self.set_traffic(Traffic::of_ids(&[])),
            Edit::Rollout(control) => self.steer(*control),
            Edit::Step => self.step(),
            Edit::Expire => self.expire(),
            Edit::Sweep => self.end_leases(self.leases()?.expiring()),
            Edit::Down | Edit::Up => self.heal(),
        }
    }

    fn snapshot(&self) -> Result<&'a Snapshot, Error> {
        self.basis.current.as_deref().ok_or_else(|| Error::PoolNotFound(self.request.pool.clone()))
    }

    fn served(&self) -> Result<&'a Arc<Plan>, Error> {
        self.snapshot()?.plan()
    }

    fn plan_and_pace(&mut self, change: Change) -> Result<Edited, Error> {
        let Planned { diff, warnings, scope, widening } =
            plan::plan(change, self.counts, self.interrupt)?;
        let paced = self.pace(diff)?;
        Ok(Edited { warnings, scope: Some(scope), widening, ..paced.into() })
    }

    /// Without a `change`, the leavers are inactive already, and yet a rollout may still have them
    /// in lists.
    fn take_out_now(&mut self, change: Option<Change>, urgency: &Urgency) -> Result<Edited, Error> {
        let (served, facts) = (self.served()?, self.basis.facts());
        let mut edited = Edited::default();
        let diff = match change {
            Some(change) => {
                let planned = plan::plan(change, self.counts, self.interrupt)?;
                (edited.warnings, edited.widening) = (planned.warnings, planned.widening);
                edited.scope = Some(planned.scope);
                planned.diff
            }
            None => Diff::unchanged(&served.destination()),
        };
        let mut paced = pacing::pace_urgently(diff, served, urgency, facts);
        if self.request.at_once && served.remaining() > 0 {
            paced = pacing::finish(paced, facts);
        }
        Ok(Edited { diff: Some(paced), ..edited })
    }

    fn pace(&self, diff: Diff) -> Result<Diff, Error> {
        let (mode, facts) = (self.rollout_mode()?, self.basis.facts());
        let Some(served) = self.basis.served() else {
            let retired = self.basis.before_retirement.as_ref();
            let Some(retired) = retired.filter(|_| self.basis.target.is_some()) else {
                return Ok(diff);
            };
            let mut paced = pacing::pace(diff, retired, mode, facts);
            pacing::restart_leases(&mut paced, facts.now);
            // The pool comes back from retirement, so to its readers every list is new.
            return Ok(Diff::between(None, paced.into_plan()));
        };
        // A rollback can return to another point of the same rollout, and must be paced to tell.
        let is_rollback = matches!(mode, RolloutMode::BackTo(_));
        if !is_rollback && diff.is_empty_but_for_pacing() {
            return self.keep_the_plan();
        }
        let paced = pacing::pace(diff, served, mode, facts);
        // A rollback to where the pool is would only restart the rollout's clock.
        let has_no_rollout = served.remaining() + paced.after().remaining() == 0;
        let keeps_rollout = has_no_rollout || served.rollout().stands_like(paced.after().rollout());
        if keeps_rollout && paced.is_empty_but_for_pacing() {
            return self.keep_the_plan();
        }
        Ok(paced)
    }

    fn rollout_mode(&self) -> Result<RolloutMode<'a>, Error> {
        let at_once = self.request.at_once;
        Ok(match (&self.request.edit, &self.basis.target) {
            (Edit::Enroll(_) | Edit::Unenroll(_) | Edit::Expire | Edit::Sweep, _) => {
                RolloutMode::Enrolment { at_once }
            }
            _ if at_once => RolloutMode::AtOnce,
            (_, Some(target)) => RolloutMode::BackTo(target.plan()?),
            (_, None) => RolloutMode::InSteps,
        })
    }

    /// Changes nothing, unless the write asks for the rest of a rollout at once.
    fn keep_the_plan(&self) -> Result<Diff, Error> {
        let served = self.served()?;
        let unchanged = Diff::unchanged(served);
        Ok(match self.rollout_mode()? {
            RolloutMode::AtOnce if served.remaining() > 0 => {
                pacing::finish(unchanged, self.basis.facts())
            }
            _ => unchanged,
        })
    }

    fn unchanged(&self, warnings: impl IntoIterator<Item = Warning>) -> Result<Edited, Error> {
        Ok(Edited { warnings: Vec::from_iter(warnings), ..self.keep_the_plan()?.into() })
    }

    fn submit(&mut self, mut submission: Submission) -> Result<Edited, Error> {
        let served = self.basis.served();
        let present = served.map(|plan| &**plan.document());
        let drains = self.basis.standing_drains();
        submission.document = drains.applied_to(submission.document)?;
        let is_same = present == Some(&submission.document);
        if is_same && submission.adopt.is_empty() {
            return self.unchanged(submission.lints);
        }
        let offers = submission.adopt.clone();
        let edited = self.plan_and_pace(Change::submit(served, submission, &drains)?)?;
        // The same document has no new producer to adopt a list for, which the warnings say.
        if is_same { self.unchanged(edited.warnings) } else { Ok(Edited { offers, ..edited }) }
    }

    fn patch(&mut self, patch: &Patch) -> Result<Edited, Error> {
        let mut absent = Cases::default();
        let note_absent = |id: &_| absent.add(format_args!("`{id}`"));
        let served = self.served()?;
        let enrolled = |id: &_| served.description(id).clone();
        let mut edited = self.submit(patch.apply(served.document(), enrolled, note_absent)?)?;
        edited.warnings.extend(nothing_to_remove(absent));
        Ok(edited)
    }

    fn enrol(&mut self, applicants: &[Applicant]) -> Result<Edited, Error> {
        let served = self.served()?;
        let admission = Admission::of(applicants, self.snapshot()?, served);
        let admitted = admission.admitted();
        let edited = if admitted.is_empty() {
            self.unchanged(None)?
        } else {
            self.plan_and_pace(Change::enrol(served, &admitted))?
        };
        Ok(Edited { admission, ..edited })
    }

    fn unenrol(&mut self, producer: &Id) -> Result<Edited, Error> {
        let served = self.served()?;
        if served.document().lists(producer) {
            Err(Error::ProducerListed(producer.clone()))
        } else if served.has_producer(producer) {
            self.plan_and_pace(Change::unenrol(served, vec![producer.clone()]))
        } else {
            self.unchanged(nothing_to_remove(Cases::of_names([producer])))
        }
    }

    fn roll_back(&mut self) -> Result<Edited, Error> {
        let Basis { target, before_retirement, .. } = self.basis;
        let target = target.as_deref().map_or_else(|| self.snapshot(), Ok)?.plan()?;
        let current = self.basis.served().or(before_retirement.as_ref());
        self.plan_and_pace(Change::roll_back(current, target, &self.basis.standing_drains())?)
    }

    fn retire(&self) -> Result<Edited, Error> {
        let enrolled = self.snapshot()?.plan().into_iter().flat_map(|plan| plan.enrolled());
        let what = "a rollback brings these enrolments back, and a new PUT does not";
        let warning = Cases::of_names(enrolled).warning("enrolments_ended", what);
        Ok(Edited { diff: None, warnings: Vec::from_iter(warning), ..Edited::default() })
    }

    fn set_drained(&mut self, target: &DrainTarget, is_drained: bool) -> Result<Edited, Error> {
        let absent =
            target.absent_consumers(self.snapshot()?, &self.basis.former_consumers, is_drained)?;
        let (served, is_chosen) =
            (self.served()?, |id: &_, consumer: &_| target.includes(id, consumer));
        let chosen = served.document().consumers.iter().filter(|(id, it)| is_chosen(id, it));
        let mut edited = match Change::set_drained(served, is_drained, is_chosen)? {
            change if self.request.edit.is_urgent() => {
                let urgency = self.votes()?.urgency(chosen.map(|(id, _)| id));
                self.take_out_now(change.map(|change| change.urgently(&urgency)), &urgency)?
            }
            Some(change) => self.plan_and_pace(change)?,
            None => {
                let down = chosen.filter(|(_, consumer)| consumer.is_down && !is_drained);
                self.unchanged(plan::about_still_down(down.map(|(id, _)| id)))?
            }
        };
        if let Some(diff) = &mut edited.diff {
            plan::set_absent_drained(diff, &absent, is_drained, self.basis.facts().now);
        }
        let what = "these have left the pool, so this takes effect if they come back";
        edited.warnings.extend(Cases::of_names(&absent).warning("consumer_absent", what));
        Ok(edited)
    }

    fn weigh(&mut self, measurement: &Measurement) -> Result<Edited, Error> {
        let Weighing { traffic, warnings } = Weighing::of(self.served()?, measurement)?;
        let mut edited = self.set_traffic(traffic)?;
        edited.warnings.extend(warnings);
        Ok(edited)
    }

    fn set_traffic(&mut self, traffic: Traffic) -> Result<Edited, Error> {
        match Change::set_traffic(self.served()?, traffic)? {
            Some(change) => self.plan_and_pace(change),
            None => self.unchanged(None),
        }
    }

    fn votes(&self) -> Result<Votes<'a>, Error> {
        Ok(Votes::of(self.served()?, &self.basis.reports, self.basis.facts().now))
    }

    /// Decides anew, because another replica may have been quicker. If something else is due than
    /// this write is for, that is left to the next.
    fn heal(&mut self) -> Result<Edited, Error> {
        let Some(decision) = Decision::of(&self.votes()?, self.basis.began_listening) else {
            return self.unchanged(None);
        };
        let served = self.served()?;
        let edited = match (&self.request.edit, &decision.urgency) {
            (Edit::Down, Some(urgency)) => {
                self.take_out_now(Some(decision.change(served)?), urgency)?
            }
            (Edit::Up, None) => self.plan_and_pace(decision.change(served)?)?,
            _ => return self.unchanged(None),
        };
        Ok(Edited { reason: Some(decision.reason), ..edited })
    }

    fn steer(&self, control: Control) -> Result<Edited, Error> {
        let (served, facts) = (self.served()?, self.basis.facts());
        if served.remaining() == 0 {
            let detail = "no rollout is under way, so nothing was done";
            return self.unchanged([Warning::new("no_rollout", detail)]);
        }
        Ok(Edited::from(match control {
            Control::Pause => pacing::pause(served),
            Control::Resume => pacing::resume(served, facts),
            Control::Finish => pacing::finish(Diff::unchanged(served), facts),
        }))
    }

    fn step(&self) -> Result<Edited, Error> {
        let (served, facts) = (self.served()?, self.basis.facts());
        match pacing::lists_due(served, facts) {
            0 => self.unchanged(None),
            lists => Ok(pacing::advance(Diff::unchanged(served), lists, facts).into()),
        }
    }

    fn leases(&self) -> Result<Leases<'a>, Error> {
        Ok(Leases::of(self.served()?, self.basis.facts()))
    }

    fn expire(&mut self) -> Result<Edited, Error> {
        let leases = self.leases()?;
        let (overdue, mut warning) = (leases.overdue(), None);
        if overdue.len() > leases.allowance() && !self.request.origin.mass_removal {
            let removal = format!("ends {} overdue enrolments at once", overdue.len());
            warning =
                Some(guards::refuse(self.request, "mass_removal", Error::MassRemoval(removal))?);
        }
        let mut edited = self.end_leases(overdue)?;
        edited.warnings.extend(warning);
        Ok(edited)
    }

    fn end_leases(&mut self, leavers: Vec<&Id>) -> Result<Edited, Error> {
        if leavers.is_empty() {
            return self.unchanged(None);
        }
        let mut leavers = Vec::from_iter(leavers.into_iter().cloned());
        leavers.sort();
        let count = leavers.len();
        let mut edited = self.plan_and_pace(Change::unenrol(self.served()?, leavers))?;
        // A removal that somebody has allowed does not use up the sweeps' allowance.
        if let Some(diff) = edited.diff.as_mut().filter(|_| !self.request.origin.mass_removal) {
            pacing::note_expiry(diff, Expiry { at: self.basis.facts().now, count });
        }
        Ok(edited)
    }
}

fn nothing_to_remove(absent: Cases) -> Option<Warning> {
    let what =
        "these were not there to remove; check the spelling, and undo an enrolment with DELETE";
    absent.warning("nothing_to_remove", what)
}
