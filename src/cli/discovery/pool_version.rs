//! What a round may need to know of a pool besides its document. Most rounds ask for none of it.

use std::cell::OnceCell;

use anyhow::Result;
use hashbrown::HashSet;
use serde::de::DeserializeOwned;

use crate::cli::shared::client::Client;
use crate::cli::shared::client::mirrors::{Members, Roster};
use crate::plan::{ConsumerReport, Report};
use crate::pool::Id;

pub struct PoolVersion<'a> {
    client: &'a Client,
    version: u64,
    report: OnceCell<Report>,
}

impl<'a> PoolVersion<'a> {
    pub fn new(client: &'a Client, version: u64) -> Self {
        Self { client, version, report: OnceCell::new() }
    }

    pub fn consumers_that(&self, matches: fn(&ConsumerReport) -> bool) -> Result<HashSet<Id>> {
        let rows = self.report()?.consumers.iter();
        Ok(rows.filter(|(_, row)| matches(row)).map(|(id, _)| id.clone()).collect())
    }

    pub fn roster(&self) -> Result<Members> {
        Ok(self.get::<Roster>("/producers")?.producers)
    }

    fn report(&self) -> Result<&Report> {
        if let Some(report) = self.report.get() {
            return Ok(report);
        }
        let report = self.get("/report")?;
        Ok(self.report.get_or_init(|| report))
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.client.get(path).with("version", Some(self.version)).json()
    }
}
