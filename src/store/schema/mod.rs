//! Creates and migrates the tables, whatever a backup or a `DROP TABLE` has left of them.

mod migrations;
#[cfg(test)]
mod tests;

pub(super) use migrations::SchemaObject;
use migrations::{MIGRATIONS, Migration};
use sqlx::{AssertSqlSafe, Connection as _, PgConnection};

use super::connection::{Connection, Database, TransactionMode, either};
use super::{Error, Opening, Store};

const LEDGER: SchemaObject = SchemaObject::table_or_index("_sqlx_migrations");

/// `pg_dump --table` leaves out the function, and so loses the trigger.
const RESTORE_GUARD: &str = "
    CREATE OR REPLACE FUNCTION pool_generations_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        RAISE EXCEPTION 'pool_generations is append-only';
    END
    $$;
    CREATE TRIGGER pool_generations_append_only BEFORE UPDATE OR DELETE OR TRUNCATE
    ON pool_generations FOR EACH STATEMENT EXECUTE FUNCTION pool_generations_refuse()";

/// New tables go beside the old ones, whatever has come before them on the search path.
const BEGIN_ON_POSTGRES: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT pg_advisory_xact_lock(hashtext('allot'));
    SELECT set_config('search_path', CAST(CAST(relnamespace AS regnamespace) AS TEXT), TRUE)
    FROM pg_class WHERE oid = to_regclass('pool_generations')";

impl Store {
    pub(super) async fn prepare_schema(&self, opening: Opening) -> Result<(), Error> {
        self.apply_migrations(MIGRATIONS.iter(), opening).await
    }

    async fn apply_migrations(
        &self,
        migrations: impl Iterator<Item = &Migration> + Clone,
        opening: Opening,
    ) -> Result<(), Error> {
        let mode =
            if opening == Opening::Read { TransactionMode::READ } else { TransactionMode::WRITE };
        // This also finds a wrong address or password before anything else is tried.
        let mut connection = self.database.connect(mode.without_deadline()).await?;
        let mut is_complete = true;
        for migration in migrations.clone() {
            is_complete &= missing_objects(&mut connection, migration).await?.is_empty();
        }
        connection.commit().await?;
        if opening == Opening::Migrate || opening == Opening::Write && !is_complete {
            migrate(&self.database, &mut connection, migrations).await.map_err(with_advice)?;
        }
        connection.close().await;
        Ok(())
    }
}

fn with_advice(error: Error) -> Error {
    let Error::Failed(cause) = error else { return error };
    let advice = "run `allot migrate` as the tables' owner";
    Error::Failed(format!("it needs a migration, which failed: {cause}; {advice}").into())
}

/// Migrates in one transaction under a lock, so that any number of servers may start at once.
async fn migrate(
    database: &Database,
    connection: &mut Connection,
    migrations: impl Iterator<Item = &Migration>,
) -> Result<(), Error> {
    let begin = match database {
        Database::Sqlite(_) => "BEGIN IMMEDIATE",
        Database::Postgres(_) => BEGIN_ON_POSTGRES,
    };
    // The migrator nests its own transactions only in one that the driver knows of.
    either!(connection, |connection| std::mem::forget(connection.begin_with(begin).await?));
    for migration in migrations {
        run_unless_proven(database, connection, migration).await?;
    }
    if let Connection::Postgres(connection) = connection {
        restore_guard(connection).await?;
    }
    connection.commit().await
}

/// Runs a migration unless what it creates is there. Either way, the ledger then lists it.
async fn run_unless_proven(
    database: &Database,
    connection: &mut Connection,
    migration: &Migration,
) -> Result<(), Error> {
    let migrator = migration.migrator(database);
    let missing = missing_objects(connection, migration).await?;
    let Some(first_missing) = missing.first() else {
        return Ok(either!(connection, |connection| migrator.skip(connection, None).await)?);
    };
    if missing.len() < migration.creates.len() {
        let cause =
            format!("`{first_missing}` is missing; restore a backup into an empty database");
        return Err(Error::Undecodable(cause.into()));
    }
    if exists(connection, LEDGER).await? {
        let version = migration.version;
        execute(connection, format!("DELETE FROM {LEDGER} WHERE version = {version}")).await?;
    }
    // Dropping the first migration's tables leaves its function behind.
    if migration.version == 1 && matches!(connection, Connection::Postgres(_)) {
        let drop_function = "DROP FUNCTION IF EXISTS pool_generations_refuse() CASCADE";
        execute(connection, drop_function.into()).await?;
    }
    Ok(either!(connection, |connection| migrator.run(connection).await)?)
}

async fn execute(connection: &mut Connection, sql: String) -> Result<(), Error> {
    let sql = sqlx::raw_sql(AssertSqlSafe(sql));
    Ok(either!(connection, |connection| sql.execute(connection).await.map(drop))?)
}

async fn missing_objects(
    connection: &mut Connection,
    migration: &Migration,
) -> Result<Vec<SchemaObject>, Error> {
    let mut missing = Vec::new();
    for &object in migration.creates {
        if !exists(connection, object).await? {
            missing.push(object);
        }
    }
    Ok(missing)
}

/// Asks whether a statement that names this object would find it.
pub(super) async fn exists(
    connection: &mut Connection,
    object: SchemaObject,
) -> Result<bool, Error> {
    let sql = match connection {
        Connection::Sqlite(_) => {
            "SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = $1) AND ($2 IS NULL
                 OR EXISTS (SELECT 1 FROM pragma_table_info($1) WHERE name = $2))"
        }
        Connection::Postgres(_) => {
            "SELECT to_regclass($1) IS NOT NULL AND ($2 IS NULL
                 OR EXISTS (SELECT 1 FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = $2))"
        }
    };
    Ok(either!(connection, |connection| {
        let query = sqlx::query_scalar(sql).bind(object.relation).bind(object.column);
        query.fetch_one(connection).await
    })?)
}

async fn restore_guard(connection: &mut PgConnection) -> Result<(), Error> {
    let guard = "SELECT 1 FROM pg_trigger
        WHERE tgrelid = to_regclass('pool_generations') AND tgname = 'pool_generations_append_only'";
    if sqlx::query(guard).fetch_optional(&mut *connection).await?.is_none() {
        sqlx::raw_sql(RESTORE_GUARD).execute(connection).await?;
    }
    Ok(())
}
