//! A document planned on its own, with no pool behind it.

use serde::Serialize;

use super::Error;
use crate::plan::{Interrupt, Plan, Report, Table, Transition};
use crate::pool::{Strategy, Submission, Warning};

pub struct Preview {
    pub plan: Plan,
    pub report: Report,
    pub warnings: Vec<Warning>,
}

impl Preview {
    pub fn of(submission: Submission, interrupt: &Interrupt) -> Result<Self, Error> {
        let from_scratch = submission.document.settings.strategy == Strategy::Balanced
            && submission.adopt.is_empty();
        let (plan, mut warnings) = Transition::to_document(None, submission)?.run(interrupt)?;
        if from_scratch {
            warnings.push(Warning::new(
                "no_history",
                "planned from nothing, so any change to the document may reshuffle every list; \
                 publish it as a pool, or give today's lists in `adopt`",
            ));
        }
        Ok(Self { report: Report::of(&plan), plan, warnings })
    }

    pub fn answer(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer<'a> {
            assignments: Table<'a>,
            report: &'a Report,
            warnings: &'a [Warning],
        }
        Answer { assignments: self.plan.table(), report: &self.report, warnings: &self.warnings }
    }
}
