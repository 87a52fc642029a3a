//! The kinds of write.

use super::DrainTarget;
use crate::pool::{Enrolment, Id, Patch, Submission};
use crate::store::{Action, Origin, Version};

pub enum Edit {
    Put(Submission),
    Patch(Patch),
    Enroll(Vec<Applicant>),
    Unenroll(Id),
    Rollback(Version),
    Retire,
    Drain(DrainTarget),
    UrgentDrain(DrainTarget),
    Undrain(DrainTarget),
    Rebalance,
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

    pub(super) fn action(&self) -> Action {
        match self {
            Self::Put(_) => Action::Put,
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
