//! `allot plan` plans a pool file by itself, without a server.

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::cli::shared::pool_file::read_submission;
use crate::cli::shared::terminal::{self, print, table};
use crate::plan::{Interrupt, Report};
use crate::pool::counted;
use crate::service::Preview;

#[derive(Args)]
pub struct Plan {
    /// A pool document in JSON or YAML, or - for standard input
    file: PathBuf,
    /// Print every list, as POST /v1/plan does
    #[arg(long)]
    json: bool,
}

impl Plan {
    pub fn run(self) -> Result<()> {
        let preview = Preview::of(read_submission(&self.file)?, &Interrupt::default())?;
        if !self.json {
            terminal::warnings(&preview.warnings);
            return print(report(&preview.plan, &preview.report).as_bytes());
        }
        let mut output = BufWriter::new(io::stdout().lock());
        serde_json::to_writer(&mut output, &preview.answer()).map_err(io::Error::from)?;
        writeln!(output)?;
        Ok(output.flush()?)
    }
}

/// Returns a table of each consumer's load against its share, and a line that sums the plan up.
fn report(plan: &crate::Plan, report: &Report) -> String {
    let has_zones = report.consumers.values().any(|row| row.zone.is_some());
    let header =
        ["CONSUMER", "WEIGHT", "LOAD", "SHARE", "PRIMARIES", if has_zones { "ZONE" } else { "" }];
    let rows = report.consumers.iter().map(|(id, row)| {
        let cells: [&dyn fmt::Display; 6] = [
            id,
            &row.weight,
            &row.carries(),
            &row.share,
            &row.leads(),
            &row.zone.as_ref().map_or("", |zone| zone.as_str()),
        ];
        cells.iter().map(ToString::to_string).collect()
    });
    let settings = plan.document().settings;
    let cross_zone =
        report.cross_zone.map(|count| format!(", {count} with a primary in another zone"));
    let cross_zone = cross_zone.unwrap_or_default();
    format!(
        "{}\n{}, {}, fanout {}, strategy {}, pile-up {}{cross_zone}.\n",
        table(&header, rows),
        counted(plan.roster().len(), "producer"),
        counted(report.consumers.len(), "consumer"),
        settings.fanout,
        settings.strategy,
        report.pileup,
    )
}
