//! A document planned on its own, with no pool behind it.

use std::sync::Arc;

use serde::Serialize;

use super::Error;
use crate::plan::{
    self, Change, Interrupt, KeptCounts, Plan, Planned, Report, StandingDrains, Table,
};
use crate::pool::{Strategy, Submission, Warning};

pub struct Preview {
    pub plan: Arc<Plan>,
    pub report: Report,
    pub warnings: Vec<Warning>,
}

impl Preview {
    pub fn of(submission: Submission, interrupt: &Interrupt) -> Result<Self, Error> {
        let from_scratch = submission.document.settings.strategy == Strategy::Balanced
            && submission.adopt.is_empty();
        let change = Change::submit(None, submission, &StandingDrains::default())?;
        let Planned { diff, mut warnings, .. } =
            plan::plan(change, &mut KeptCounts::default(), interrupt)?;
        let plan = diff.into_plan();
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
        Answer {
            assignments: Table::whole(&self.plan),
            report: &self.report,
            warnings: &self.warnings,
        }
    }
}
