//! Creates and migrates the tables, whatever a backup or a `DROP TABLE` has left of them.

use sqlx::migrate::Migrator;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection};

use super::connection::{Connection, Database, Terms, either};
use super::{Error, Opening, Store};

/// The tables that each migration makes, from the first on. They show whether it has run, which the
/// migrator's own ledger does not after a restore of some tables alone.
const TABLES: &[&[&str]] =
    &[&["pool_generations", "pool_heads"], &["pool_claims"], &["pool_check_ins", "pool_vigils"]];
const LEDGER: &str = "_sqlx_migrations";

/// `pg_dump --table` leaves out the function, and so loses the trigger.
const RESTORE_GUARD: &str = "
    CREATE OR REPLACE FUNCTION pool_generations_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        RAISE EXCEPTION 'pool_generations is append-only';
    END
    $$;
    CREATE TRIGGER pool_generations_append_only BEFORE UPDATE OR DELETE OR TRUNCATE
    ON pool_generations FOR EACH STATEMENT EXECUTE FUNCTION pool_generations_refuse()";

impl Store {
    pub(super) async fn prepare_schema(&self, opening: Opening) -> Result<(), Error> {
        let terms = if opening == Opening::Read { Terms::READ } else { Terms::WRITE };
        // This also finds a wrong address or password before anything else is tried.
        let mut connection = self.database.connect(terms.unhurried()).await?;
        let present = tables(&mut connection).await?;
        connection.commit().await?;
        let is_whole = TABLES.concat().iter().all(|table| present.contains(table));
        if opening == Opening::Migrate || opening == Opening::Write && !is_whole {
            self.migrate(&mut connection).await.map_err(|error| match error {
                Error::Failed(cause) => Error::Failed(
                    format!("it needs a migration, which failed: {cause}; run `allot migrate` as the tables' owner").into(),
                ),
                other => other,
            })?;
        }
        connection.close().await;
        Ok(())
    }

    /// One transaction under a lock, so that any number of servers may start at once.
    async fn migrate(&self, connection: &mut Connection) -> Result<(), Error> {
        let (mut migrator, begin): (Migrator, _) = match self.database {
            Database::Sqlite(_) => (sqlx::migrate!("migrations/sqlite"), "BEGIN IMMEDIATE"),
            Database::Postgres(_) => (
                sqlx::migrate!("migrations/postgres"),
                // New tables go beside the old ones, whatever has come before them on the path.
                "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('allot'));
                 SELECT set_config('search_path', CAST(CAST(relnamespace AS regnamespace) AS TEXT), TRUE)
                 FROM pg_class WHERE oid = to_regclass('pool_generations')",
            ),
        };
        // During an upgrade, an older server must still start on what a newer one has migrated.
        migrator.set_ignore_missing(true).set_locking(false);
        // The migrator nests its own transactions only in one that the driver knows of.
        either!(connection, |connection| std::mem::forget(connection.begin_with(begin).await?));

        let present = tables(connection).await?;
        for (tables, version) in TABLES.iter().zip(1..) {
            let lacking: Vec<_> = tables.iter().filter(|table| !present.contains(table)).collect();
            if lacking.is_empty() {
                either!(connection, |connection| migrator.skip(connection, Some(version)).await)?;
                continue;
            }
            if lacking.len() < tables.len() {
                let lack =
                    format!("`{}` is missing; restore a backup into an empty database", lacking[0]);
                return Err(Error::Undecodable(lack.into()));
            }
            if present.contains(&LEDGER) {
                execute(connection, format!("DELETE FROM {LEDGER} WHERE version = {version}"))
                    .await?;
            }
            if version == 1 && matches!(connection, Connection::Postgres(_)) {
                execute(
                    connection,
                    "DROP FUNCTION IF EXISTS pool_generations_refuse() CASCADE".into(),
                )
                .await?;
            }
            either!(connection, |connection| migrator.run_to(version, connection).await)?;
        }
        if let Connection::Postgres(connection) = connection {
            restore_guard(connection).await?;
        }
        connection.commit().await
    }
}

async fn execute(connection: &mut Connection, sql: String) -> Result<(), Error> {
    let sql = sqlx::raw_sql(AssertSqlSafe(sql));
    Ok(either!(connection, |connection| sql.execute(connection).await.map(drop))?)
}

/// Those of our tables, and the ledger, that a statement would find.
async fn tables(connection: &mut Connection) -> Result<Vec<&'static str>, Error> {
    let sql = match connection {
        Connection::Sqlite(_) => "SELECT COUNT(*) > 0 FROM sqlite_schema WHERE name = $1",
        Connection::Postgres(_) => "SELECT to_regclass($1) IS NOT NULL",
    };
    let mut present = Vec::new();
    for table in TABLES.concat().into_iter().chain([LEDGER]) {
        let exists: bool = either!(connection, |connection| sqlx::query_scalar(sql)
            .bind(table)
            .fetch_one(connection)
            .await)?;
        present.extend(exists.then_some(table));
    }
    Ok(present)
}

async fn restore_guard(connection: &mut PgConnection) -> Result<(), Error> {
    let guard = "SELECT 1 FROM pg_trigger
        WHERE tgrelid = to_regclass('pool_generations') AND tgname = 'pool_generations_append_only'";
    if sqlx::query(guard).fetch_optional(&mut *connection).await?.is_none() {
        sqlx::raw_sql(RESTORE_GUARD).execute(connection).await?;
    }
    Ok(())
}
