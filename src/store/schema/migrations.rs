//! The migrations, and for each the proof that it has run.
//!
//! The migrator keeps a ledger of what it ran, but a backup of some tables alone lacks that ledger,
//! and a `DROP TABLE` leaves it behind. So the schema itself is asked, and the ledger follows it.

use sqlx::SqlStr;
use sqlx::migrate::{self, MigrationType, Migrator};

use crate::store::connection::Database;

pub struct Migration {
    pub version: i64,
    pub name: &'static str,
    pub sqlite: &'static str,
    pub postgres: &'static str,
    /// A migration has run if all of these exist, so no earlier one may create any of them.
    pub creates: &'static [SchemaObject],
}

/// A table, an index, or a column of a table.
#[derive(Clone, Copy, Debug)]
pub struct SchemaObject {
    pub relation: &'static str,
    pub column: Option<&'static str>,
}

impl SchemaObject {
    pub const fn table_or_index(relation: &'static str) -> Self {
        Self { relation, column: None }
    }

    pub const fn column(table: &'static str, column: &'static str) -> Self {
        Self { relation: table, column: Some(column) }
    }
}

impl std::fmt::Display for SchemaObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.column {
            Some(column) => write!(f, "{}.{column}", self.relation),
            None => f.write_str(self.relation),
        }
    }
}

/// A migration that adds to an earlier table should add to that one alone. Then it can run again
/// if only that table was lost.
pub const MIGRATIONS: &[Migration] = &[
    Migration {
        version: 1,
        name: "generations",
        sqlite: include_str!("../../../migrations/sqlite/0001_generations.sql"),
        postgres: include_str!("../../../migrations/postgres/0001_generations.sql"),
        creates: &[
            SchemaObject::table_or_index("pool_generations"),
            SchemaObject::table_or_index("pool_heads"),
        ],
    },
    Migration {
        version: 2,
        name: "claims",
        sqlite: include_str!("../../../migrations/sqlite/0002_claims.sql"),
        postgres: include_str!("../../../migrations/postgres/0002_claims.sql"),
        creates: &[SchemaObject::table_or_index("pool_claims")],
    },
    Migration {
        version: 3,
        name: "check ins",
        sqlite: include_str!("../../../migrations/sqlite/0003_check_ins.sql"),
        postgres: include_str!("../../../migrations/postgres/0003_check_ins.sql"),
        creates: &[
            SchemaObject::table_or_index("pool_check_ins"),
            SchemaObject::table_or_index("pool_vigils"),
        ],
    },
    Migration {
        version: 4,
        name: "database id",
        sqlite: include_str!("../../../migrations/sqlite/0004_database_id.sql"),
        postgres: include_str!("../../../migrations/postgres/0004_database_id.sql"),
        creates: &[SchemaObject::column("pool_heads", "database_id")],
    },
    Migration {
        version: 5,
        name: "breaks",
        sqlite: include_str!("../../../migrations/sqlite/0005_breaks.sql"),
        postgres: include_str!("../../../migrations/postgres/0005_breaks.sql"),
        creates: &[
            SchemaObject::table_or_index("pool_breaks"),
            SchemaObject::table_or_index("pool_unordered_times"),
        ],
    },
    Migration {
        version: 6,
        name: "check-in details",
        sqlite: include_str!("../../../migrations/sqlite/0006_check_in_details.sql"),
        postgres: include_str!("../../../migrations/postgres/0006_check_in_details.sql"),
        creates: &[
            SchemaObject::column("pool_check_ins", "confirmed_at"),
            SchemaObject::column("pool_check_ins", "repeat_after"),
            SchemaObject::column("pool_check_ins", "sighting"),
        ],
    },
    Migration {
        version: 7,
        name: "probes",
        sqlite: include_str!("../../../migrations/sqlite/0007_probes.sql"),
        postgres: include_str!("../../../migrations/postgres/0007_probes.sql"),
        creates: &[SchemaObject::table_or_index("pool_probes")],
    },
    Migration {
        version: 8,
        name: "listening",
        sqlite: include_str!("../../../migrations/sqlite/0008_listening.sql"),
        postgres: include_str!("../../../migrations/postgres/0008_listening.sql"),
        creates: &[SchemaObject::table_or_index("pool_listening")],
    },
    Migration {
        version: 9,
        name: "decisions",
        sqlite: include_str!("../../../migrations/sqlite/0009_decisions.sql"),
        postgres: include_str!("../../../migrations/postgres/0009_decisions.sql"),
        creates: &[SchemaObject::table_or_index("pool_decisions")],
    },
    Migration {
        version: 10,
        name: "pruning",
        sqlite: include_str!("../../../migrations/sqlite/0010_pruning.sql"),
        postgres: include_str!("../../../migrations/postgres/0010_pruning.sql"),
        creates: &[SchemaObject::column("pool_heads", "first_kept")],
    },
    Migration {
        version: 11,
        name: "list summaries",
        sqlite: include_str!("../../../migrations/sqlite/0011_list_summaries.sql"),
        postgres: include_str!("../../../migrations/postgres/0011_list_summaries.sql"),
        creates: &[SchemaObject::table_or_index("pool_list_summaries")],
    },
];

impl Migration {
    /// Returns a migrator that knows this migration alone. The caller holds the lock.
    pub fn migrator(&self, database: &Database) -> Migrator {
        let sql = match database {
            Database::Sqlite(_) => self.sqlite,
            Database::Postgres(_) => self.postgres,
        };
        let (name, sql) = (self.name.into(), SqlStr::from_static(sql));
        let only = migrate::Migration::new(self.version, name, MigrationType::Simple, sql, false);
        let mut migrator = Migrator::with_migrations(vec![only]);
        migrator.set_ignore_missing(true).set_locking(false);
        migrator
    }
}
