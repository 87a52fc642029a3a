use std::sync::Arc;

use super::*;

const NEW_COLUMN: Migration = Migration {
    version: 1001,
    name: "a column",
    sqlite: "ALTER TABLE pool_claims ADD COLUMN note TEXT",
    postgres: "ALTER TABLE pool_claims ADD COLUMN note TEXT",
    creates: &[SchemaObject::column("pool_claims", "note")],
};

const NEW_INDEX: Migration = Migration {
    version: 1002,
    name: "an index",
    sqlite: "CREATE INDEX claims_by_note ON pool_claims (note)",
    postgres: "CREATE INDEX claims_by_note ON pool_claims (note)",
    creates: &[SchemaObject::table_or_index("claims_by_note")],
};

fn sqlite_in(folder: &tempfile::TempDir) -> String {
    format!("sqlite://{}/allot.db", folder.path().display())
}

async fn open(url: &str) -> Arc<Store> {
    Store::open(url.parse().unwrap(), Opening::Write).await.unwrap()
}

async fn run(store: &Store, sql: &str) {
    let mut connection =
        store.database.connect(TransactionMode::WRITE.without_deadline()).await.unwrap();
    execute(&mut connection, sql.into()).await.unwrap();
    connection.commit().await.unwrap();
}

async fn a_new_column_and_a_new_index_are_not_skipped(url: &str) {
    let store = open(url).await;
    let all = Vec::from_iter(MIGRATIONS.iter().chain([&NEW_COLUMN, &NEW_INDEX]));
    let mishaps = [
        "SELECT 'an upgrade'",
        "SELECT 'a restart'",
        "DROP TABLE pool_claims",
        "DROP TABLE _sqlx_migrations; DROP INDEX claims_by_note",
    ];
    for mishap in mishaps {
        run(&store, mishap).await;
        store.apply_migrations(all.iter().copied(), Opening::Write).await.unwrap();
        run(&store, "SELECT note FROM pool_claims; DROP INDEX claims_by_note").await;
        run(&store, NEW_INDEX.sqlite).await;
    }
}

#[tokio::test]
async fn a_new_column_and_a_new_index_are_not_skipped_on_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    a_new_column_and_a_new_index_are_not_skipped(&sqlite_in(&folder)).await;
}

#[tokio::test]
#[ignore = "needs an empty PostgreSQL database in the PG* variables, as pg_virtualenv gives"]
async fn a_new_column_and_a_new_index_are_not_skipped_on_postgres() {
    let [user, password, port, database] =
        ["PGUSER", "PGPASSWORD", "PGPORT", "PGDATABASE"].map(|name| std::env::var(name).unwrap());
    let url = format!("postgres://{user}:{password}@127.0.0.1:{port}/{database}");
    a_new_column_and_a_new_index_are_not_skipped(&url).await;
}

#[tokio::test]
async fn every_file_is_listed_and_proves_itself() {
    for database in ["sqlite", "postgres"] {
        let files =
            std::fs::read_dir(format!("{}/migrations/{database}", env!("CARGO_MANIFEST_DIR")));
        assert_eq!(files.unwrap().count(), MIGRATIONS.len());
    }
    let folder = tempfile::tempdir().unwrap();
    let database: Database = format!("{}?mode=rwc", sqlite_in(&folder)).parse().unwrap();
    let mut connection = database.connect(TransactionMode::WRITE.without_deadline()).await.unwrap();
    for migration in MIGRATIONS {
        let before = missing_objects(&mut connection, migration).await.unwrap();
        assert!(
            !before.is_empty() && before.len() == migration.creates.len(),
            "{}",
            migration.name
        );
        execute(&mut connection, migration.sqlite.into()).await.unwrap();
        assert!(missing_objects(&mut connection, migration).await.unwrap().is_empty());
    }
}
