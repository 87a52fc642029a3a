//! Each reporter's last report, in a table outside the audit chain.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::connection::{TransactionMode, transact};
use super::{Error, Lane, Store};
use crate::plan::health::{ProbeReport, Reports};
use crate::plan::{Millis, Version};
use crate::pool::{Id, PoolName, limits};

/// A silent reporter is still shown for this long.
const KEPT_FOR: Millis = 5 * 60_000;

/// How a report is spelled in its row.
#[derive(Serialize, Deserialize)]
#[serde(remote = "ProbeReport")]
struct StoredReport {
    version: Version,
    at: Millis,
    counts_since: Millis,
    is_cut_off: bool,
    down: BTreeMap<Id, (Millis, String)>,
    unchecked: BTreeSet<Id>,
    recovered: BTreeMap<Id, Millis>,
}

/// A pool's reports as they were read. Parsing them takes time in proportion to their size.
pub struct UnparsedReports(Vec<(String, String)>);

impl UnparsedReports {
    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(_, report)| report.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A report that cannot be read is as good as none, and the next one replaces it.
    pub fn parse(&self) -> Reports {
        let parse = |(name, report): &(String, String)| {
            let report = StoredReport::deserialize(&mut serde_json::Deserializer::from_str(report));
            name.parse().ok().zip(report.ok())
        };
        self.0.iter().filter_map(parse).collect()
    }
}

/// A report that is ready to be stored.
pub struct ReportRow {
    heard: Millis,
    json: String,
}

impl From<&ProbeReport> for ReportRow {
    fn from(report: &ProbeReport) -> Self {
        let json = StoredReport::serialize(report, serde_json::value::Serializer);
        Self {
            heard: report.at,
            json: json.expect("a report has only numbers and text").to_string(),
        }
    }
}

impl Store {
    /// Returns a pool's recent reports, or only that of one `reporter`.
    pub async fn reports(
        &self,
        pool: &PoolName,
        reporter: Option<&Id>,
        now: Millis,
    ) -> Result<UnparsedReports, Error> {
        let sql = "SELECT name, report FROM pool_probes
             WHERE pool = $1 AND heard >= $2 AND ($3 = '' OR name = $3)";
        transact!(self, Lane::Read, TransactionMode::READ, |connection| async {
            let query = sqlx::query_as(sql).bind(pool.as_str()).bind(now - KEPT_FOR);
            let query = query.bind(reporter.map_or("", Id::as_str));
            Ok(UnparsedReports(query.fetch_all(connection).await?))
        })
    }

    /// Replaces a reporter's report. Returns `false`, and stores nothing, if the pool has as many
    /// other reporters as it may.
    ///
    /// It forgets those who have long been silent. It also forgets reports from before the clock
    /// was set back, which would count again once it has caught up.
    pub async fn store_report(
        &self,
        pool: &PoolName,
        reporter: &Id,
        ReportRow { heard, json }: &ReportRow,
    ) -> Result<bool, Error> {
        let forget = "DELETE FROM pool_probes
             WHERE pool = $1 AND name <> $2 AND heard NOT BETWEEN $3 AND $4";
        let insert = "INSERT INTO pool_probes (pool, name, heard, report) SELECT $1, $2, $3, $4
             WHERE (SELECT COUNT(*) FROM pool_probes WHERE pool = $1 AND name <> $2) < $5
             ON CONFLICT (pool, name) DO UPDATE SET heard = excluded.heard, report = excluded.report";
        let mode = TransactionMode::WRITE.moving(json.len());
        transact!(self, Lane::Write, mode, |connection| async {
            let [forget, insert] = [forget, insert]
                .map(|sql| sqlx::query(sql).bind(pool.as_str()).bind(reporter.as_str()));
            let forget = forget.bind(heard - KEPT_FOR).bind(heard + ProbeReport::LIFETIME);
            forget.execute(&mut *connection).await?;
            let insert = insert.bind(heard).bind(json).bind(limits::REPORTERS as i64);
            Ok(insert.execute(connection).await?.rows_affected() > 0)
        })
    }
}
