//! Searches a pool's history backwards for the writes behind its present state, so that the time
//! depends on how long ago those were, and not on what came before them.

use std::collections::BTreeMap;

use super::queries::PAGE_BYTES;
use crate::plan::Millis;
use crate::pool::{Id, OutState, PoolName};
use crate::store::connection::{TransactionMode, transact};
use crate::store::format::NamedConsumers;
use crate::store::{Action, Cause, Entry, Error, Lane, Store, Version, rfc_3339};

/// SQLite uses the index `pool_decisions` only if a query repeats its condition.
macro_rules! decisions {
    () => {
        "pool_generations WHERE pool = $1 AND action NOT IN ('enroll', 'unenroll', 'step', 'weigh')"
    };
}

/// A consumer, and one thing that keeps it out of the lists.
pub type Absence = (Id, OutState);

/// The write behind each of some absences, with its time.
pub type Causes = BTreeMap<Absence, (Cause, Millis)>;

impl Store {
    /// Finds the writes that are behind some absences in a version. One that the history does not
    /// explain is left out, as is the removal of a consumer that the pool never had.
    pub async fn causes(
        &self,
        pool: &PoolName,
        mut last: Version,
        mut open: Vec<Absence>,
    ) -> Result<Causes, Error> {
        let (mut causes, mut limit) = (Causes::new(), 1);
        while !open.is_empty() {
            let entries = self.entries(pool, &self.decisions(pool, last, limit).await?).await?;
            let Some(oldest) = entries.last() else { break };
            (last, limit) = (oldest.version - 1, (2 * limit).min(512));
            let parse = |entry: Entry| Ok((entry.named_consumers()?, entry));
            let parsed: Vec<_> =
                off_the_runtime(move || entries.into_iter().map(parse).collect()).await?;
            for (named, entry) in parsed {
                open = self.explain(pool, &entry, &named, open, &mut causes).await?;
            }
        }
        Ok(causes)
    }

    /// Notes which of the `open` absences a generation is behind, and returns those that an earlier
    /// one may be behind.
    async fn explain(
        &self,
        pool: &PoolName,
        entry: &Entry,
        named: &NamedConsumers,
        open: Vec<Absence>,
        causes: &mut Causes,
    ) -> Result<Vec<Absence>, Error> {
        let writes_a_document =
            [Action::Put, Action::Patch, Action::Rollback].iter().any(|&it| entry.is(it));
        let (mut still_open, mut described) = (Vec::new(), None);
        for absence @ (id, state) in &open {
            let [is_added, is_changed, is_removed] =
                named.all().map(|ids| ids.binary_search(id).is_ok());
            let (is_cause, is_settled) = match state {
                OutState::Removed => (is_removed, is_removed),
                OutState::Drained | OutState::Down => {
                    let action =
                        if *state == OutState::Down { Action::Down } else { Action::Drain };
                    (is_changed && entry.is(action), is_changed && entry.is(action))
                }
                // A later write may have changed something else about it, so the search goes on.
                OutState::Leaving | OutState::ZeroWeight
                    if writes_a_document && (is_added || is_changed) =>
                {
                    if described.is_none() {
                        let record = self.record(pool, entry.version).await?;
                        described =
                            off_the_runtime(move || Ok(record.delta()?.map(|it| it.consumers)))
                                .await?;
                    }
                    let consumer = described.as_ref().and_then(|all| all.get(id)?.as_ref());
                    let holds = consumer.is_some_and(|it| it.out_states().any(|it| it == *state));
                    (holds, is_added || !holds)
                }
                OutState::Leaving | OutState::ZeroWeight => (false, false),
            };
            causes.extend(
                is_cause.then(|| (absence.clone(), (Cause::from(entry), entry.moment().at))),
            );
            still_open.extend((!is_settled).then(|| absence.clone()));
        }
        Ok(still_open)
    }

    /// Returns the versions up to `last` that may have changed a consumer, newest first.
    async fn decisions(
        &self,
        pool: &PoolName,
        last: Version,
        limit: i64,
    ) -> Result<Vec<Version>, Error> {
        let sql = concat!(
            "SELECT version FROM ",
            decisions!(),
            " AND version <= $2 ORDER BY version DESC LIMIT $3"
        );
        transact!(self, Lane::Read, TransactionMode::LONG_READ, |connection| async {
            let query = sqlx::query_scalar(sql).bind(pool.as_str()).bind(last).bind(limit);
            Ok(query.fetch_all(connection).await?)
        })
    }

    /// Finds the first version after a time, and up to `last`, that removed a producer which had not
    /// asked for that.
    pub async fn first_removal(
        &self,
        pool: &PoolName,
        after: Millis,
        last: Version,
    ) -> Result<Option<Version>, Error> {
        let sql = concat!(
            "SELECT version FROM ",
            decisions!(),
            r#" AND version <= $2 AND action IN ('put', 'patch', 'rollback', 'expire', 'retire')
             AND created_at > $3 AND changes NOT LIKE '%"producers_removed":[]%' ORDER BY version LIMIT 1"#
        );
        transact!(
            self,
            Lane::Read,
            TransactionMode::LONG_READ.moving(8 * PAGE_BYTES),
            |connection| async {
                let query =
                    sqlx::query_scalar(sql).bind(pool.as_str()).bind(last).bind(rfc_3339(after));
                Ok(query.fetch_optional(connection).await?)
            }
        )
    }
}

async fn off_the_runtime<T: Send + 'static>(
    parse: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let parsed = tokio::task::spawn_blocking(parse).await;
    parsed.unwrap_or_else(|panic| Err(Error::Failed(panic.to_string().into())))
}
