//! How the database can fail, sorted by what the caller should do about it.

use std::sync::Arc;

use sqlx::error::DatabaseError;
use sqlx::migrate::MigrateError;
use sqlx::sqlite::SqliteError;

use super::{Format, Version};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A retry may succeed.
    #[error("the database is unavailable: {0}")]
    Unavailable(Arc<str>),
    /// A first connection failed in a way that waiting does not mend. Later, that is an outage too.
    #[error("{0}")]
    Refused(Arc<str>),
    /// The database is full, or read-only.
    #[error("the database cannot be written: {0}")]
    Unwritable(Arc<str>),
    #[error("the database's encoding cannot hold this text: {0}; use a UTF8 database")]
    Unencodable(Arc<str>),
    #[error("this is too large for the database: {0}; split the pool, or shorten its ids")]
    TooLarge(Arc<str>),
    /// What the database holds cannot be decoded. [`Error::at`] names the row.
    #[error("the database holds unreadable data: {0}")]
    Undecodable(Arc<str>),
    #[error("the database failed: {0}")]
    Failed(Arc<str>),
    #[error("{}", Advice::too_new(pool, *version, *format))]
    TooNew { pool: String, version: Version, format: i64 },
    #[error("generation {version} of pool `{pool}` is bad: {fault}")]
    Corrupt { pool: String, version: Version, fault: String },
}

/// An error's message in its two parts, for a caller that shows them apart.
#[derive(Debug, thiserror::Error)]
#[error("{detail}; {cure}")]
pub struct Advice {
    pub detail: String,
    pub cure: &'static str,
}

impl Advice {
    pub fn too_new(pool: &str, version: Version, format: i64) -> Self {
        let newest = Format::NEWEST.number();
        let detail = format!(
            "generation {version} of pool `{pool}` is stored in format {format}, and this version of \
             allot knows formats up to {newest}"
        );
        Self { detail, cure: "upgrade allot" }
    }
}

impl Error {
    pub fn corrupt(pool: impl ToString, version: Version, fault: impl ToString) -> Self {
        Self::Corrupt { pool: pool.to_string(), version, fault: fault.to_string() }
    }

    pub fn missing(pool: impl ToString, version: Version) -> Self {
        Self::corrupt(pool, version, "it is missing")
    }

    pub fn head_mismatch(pool: impl ToString, version: Version) -> Self {
        Self::corrupt(pool, version, "`pool_heads` does not vouch for it")
    }

    pub(super) fn timed_out() -> Self {
        Self::Unavailable("it did not answer in time".into())
    }

    /// Tells a wrong password, name or certificate from a database that is away.
    pub(super) fn of_connecting(error: sqlx::Error) -> Self {
        let is_lasting = match &error {
            sqlx::Error::Database(refusal) => refuses_for_good(&**refusal),
            sqlx::Error::Tls(_) => true,
            sqlx::Error::Io(cause) => cause.get_ref().is_some_and(|it| it.is::<rustls::Error>()),
            _ => false,
        };
        match error.into() {
            Self::Unavailable(cause) if is_lasting => Self::Refused(cause),
            other => other,
        }
    }

    /// Blames the row that was being read, if it was the data that failed.
    pub(super) fn at(self, pool: impl ToString, version: Version) -> Self {
        match self {
            Self::Undecodable(cause) => Self::corrupt(pool, version, cause),
            other => other,
        }
    }

    /// Returns the generation that cannot be read, if that is the trouble.
    pub fn bad_version(&self) -> Option<Version> {
        match *self {
            Self::TooNew { version, .. } | Self::Corrupt { version, .. } => Some(version),
            _ => None,
        }
    }
}

type Kind = fn(Arc<str>) -> Error;

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{ColumnDecode, ColumnNotFound, Configuration, Database, Decode, Encode};
        let kind: Kind = match &error {
            Database(refusal) => return kind_of(&**refusal)(refusal.message().into()),
            ColumnDecode { .. } | Decode(_) => Self::Undecodable,
            Configuration(_) | ColumnNotFound(_) | Encode(_) => Self::Failed,
            _ => Self::Unavailable,
        };
        kind(error.to_string().into())
    }
}

/// A missing table counts as an outage, because that is how a restore looks from outside.
fn kind_of(refusal: &dyn DatabaseError) -> Kind {
    let code = refusal.code().unwrap_or_default();
    if refusal.try_downcast_ref::<SqliteError>().is_some() {
        const ERROR: u32 = 1;
        const READONLY: u32 = 8;
        const IOERR: u32 = 10;
        const CORRUPT: u32 = 11;
        const FULL: u32 = 13;
        const TOOBIG: u32 = 18;
        return match code.parse::<u32>().unwrap_or_default() & 0xff {
            ERROR if !refusal.message().starts_with("no such table") => Error::Failed,
            READONLY | IOERR | FULL => Error::Unwritable,
            CORRUPT => Error::Undecodable,
            TOOBIG => Error::TooLarge,
            _ => Error::Unavailable,
        };
    }
    const READ_ONLY: &str = "25006";
    const DISK_FULL: &str = "53100";
    const UNTRANSLATABLE: &str = "22P05";
    const INVALID_BYTES: &str = "22021";
    const DATA_CORRUPTED: &str = "XX001";
    const TOO_LONG: &str = "22001";
    const LIMIT_EXCEEDED: &str = "54000";
    const NO_SUCH_TABLE: &str = "42P01";
    /// These classes are bad data, a broken constraint, and bad syntax or too few rights.
    const LASTING_CLASSES: [&str; 3] = ["22", "23", "42"];
    match &*code {
        READ_ONLY | DISK_FULL => Error::Unwritable,
        UNTRANSLATABLE => Error::Unencodable,
        INVALID_BYTES | DATA_CORRUPTED => Error::Undecodable,
        TOO_LONG | LIMIT_EXCEEDED => Error::TooLarge,
        // A value that cannot be allocated is reported as an internal error.
        _ if refusal.message().starts_with("invalid memory alloc request size") => Error::TooLarge,
        NO_SUCH_TABLE => Error::Unavailable,
        code if LASTING_CLASSES.iter().any(|class| code.starts_with(class)) => Error::Failed,
        _ => Error::Unavailable,
    }
}

fn refuses_for_good(refusal: &dyn DatabaseError) -> bool {
    let (code, message) = (refusal.code().unwrap_or_default(), refusal.message());
    if refusal.try_downcast_ref::<SqliteError>().is_some() {
        const BUSY: u32 = 5;
        return code.parse::<u32>().unwrap_or_default() & 0xff != BUSY;
    }
    const BAD_LOGIN_CLASS: &str = "28";
    const NO_SUCH_DATABASE: &str = "3D000";
    // PgBouncer gives all its errors one code.
    let pooler_refuses =
        message.contains("authentication failed") || message.starts_with("no such");
    code.starts_with(BAD_LOGIN_CLASS) || code == NO_SUCH_DATABASE || pooler_refuses
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => cause.into(),
            other => Self::Failed(other.to_string().into()),
        }
    }
}
