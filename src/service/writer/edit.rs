//! The kinds of write.

use super::DrainTarget;
use crate::pool::{Enrolment, Id, Measurement, PartialSubmission, Patch, Submission};
use crate::store::{Action, Origin, Version};

pub enum Edit {
    Put(Submission),
    /// Replaces the document, but for the parts that the submission keeps.
    PutKeeping(PartialSubmission),
    Patch(Patch),
    Enroll(Vec<Applicant>),
    Unenroll(Id),
    Rollback(Version),
    Retire,
    Drain(DrainTarget),
    UrgentDrain(DrainTarget),
    Undrain(DrainTarget),
    Rebalance,
    Weigh(Measurement),
    /// Goes back to the declared weights.
    Unweigh,
    Rollout(Control),
    /// Ends every enrolment that is overdue.
    Expire,
    /// Takes the rollout's next step, if one is due.
    Step,
    /// Ends as many of the overdue enrolments as may end without a person.
    Sweep,
    /// Takes out the consumers that are due to go for being down.
    Down,
    /// Brings back the consumers that have been up for long enough.
    Up,
}

/// A producer that asks to be enrolled.
#[derive(Clone)]
pub struct Applicant {
    pub producer: Id,
    pub enrolment: Enrolment,
    /// A producer that is in the roster stays as it is described.
    pub if_absent: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub enum Control {
    Pause,
    Resume,
    Finish,
}

impl Edit {
    /// Tells whether it changes the lists that hold some consumers at once, and no others.
    pub(super) fn is_urgent(&self) -> bool {
        matches!(self, Self::UrgentDrain(_) | Self::Down)
    }

    /// Tells whether it is a `PUT` or a `PATCH` of the pool's document.
    pub(super) fn is_document(&self) -> bool {
        matches!(self.action(), Action::Put | Action::Patch)
    }

    pub(super) fn action(&self) -> Action {
        match self {
            Self::Put(_) | Self::PutKeeping(_) => Action::Put,
            Self::Weigh(_) => Action::Weigh,
            Self::Unweigh => Action::Unweigh,
            Self::Patch(_) => Action::Patch,
            Self::Enroll(_) => Action::Enroll,
            Self::Unenroll(_) => Action::Unenroll,
            Self::Rollback(_) => Action::Rollback,
            Self::Retire => Action::Retire,
            Self::Drain(_) | Self::UrgentDrain(_) => Action::Drain,
            Self::Undrain(_) => Action::Undrain,
            Self::Rebalance => Action::Rebalance,
            Self::Rollout(Control::Pause) => Action::Pause,
            Self::Rollout(Control::Resume) => Action::Resume,
            Self::Rollout(Control::Finish) => Action::Finish,
            Self::Step => Action::Step,
            Self::Expire | Self::Sweep => Action::Expire,
            Self::Down => Action::Down,
            Self::Up => Action::Up,
        }
    }
}
