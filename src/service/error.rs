//! Everything that a read or a write can fail with. Each message gives the cause and the cure.

use crate::plan::{PlanError, Restore, TooFewMeasured};
use crate::pool::{Id, Invalid, Label, PoolName, Zone};
use crate::store::{self, Advice, Version};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("there is no pool `{0}`; see /v1/pools for those there are, or create it with PUT")]
    PoolNotFound(PoolName),
    #[error(
        "pool `{pool}` was retired in version {version}; read an earlier version, or PUT it again"
    )]
    PoolRetired { pool: PoolName, version: Version },
    #[error("pool `{pool}` has no version {version}; its newest is {newest}")]
    VersionNotFound { pool: PoolName, version: Version, newest: Version },
    #[error(
        "pool `{pool}` has no version {version}: its database was restored, and it went on from version {} to {}; use one of those, or `latest`",
        .restore.to.version, .restore.generation.version
    )]
    VersionLost { pool: PoolName, version: Version, restore: Restore },
    #[error(
        "the versions of pool `{pool}` before {first_kept} were pruned; use a later one, or import their archive"
    )]
    VersionPruned { pool: PoolName, first_kept: Version },
    #[error("pool `{pool}` had no version yet at {time}; ask for a later time")]
    TooEarly { pool: PoolName, time: jiff::Timestamp },
    #[error("pool `{pool}` has no producer `{producer}`; {}", or_else(.near, "list it in the document, or enrol it"))]
    ProducerNotFound { pool: PoolName, producer: Id, near: Option<Id> },
    #[error("pool `{pool}` has no consumer `{consumer}`; {}", or_else(.near, "see the pool's document"))]
    ConsumerNotFound { pool: PoolName, consumer: Id, near: Option<Id> },
    #[error("pool `{pool}` has no consumer in zone `{zone}`; {}", or_else(.near, "see the pool's report"))]
    ZoneNotFound { pool: PoolName, zone: Zone, near: Option<Zone> },
    #[error("pool `{pool}` has no consumer with the label `{label}`; see the pool's document")]
    LabelNotFound { pool: PoolName, label: Label },
    #[error("`{0}` is listed in the document and not enrolled; remove it with PUT or PATCH")]
    ProducerListed(Id),
    #[error(transparent)]
    TooFewMeasured(#[from] TooFewMeasured),
    #[error("this write {0}; if that is meant, repeat it with allow=mass_removal")]
    MassRemoval(String),
    #[error(
        "this write changes {lists} lists, and max_changed is {most}; look at a dry run, and raise it if that is meant"
    )]
    MaxChanged { lists: usize, most: usize },
    #[error(
        "{0}, and a document without `rollout` would change all those lists at once; keep the setting, or if that is meant, repeat the write with rollout=now"
    )]
    RolloutHeld(String),
    #[error("{0}; read the pool again, then repeat the write")]
    PreconditionFailed(String),
    #[error("this server cannot confirm what is newest in pool `{pool}`: {cause}")]
    Stale { pool: PoolName, cause: Box<Error> },
    #[error("{}", vanished(.0))]
    Vanished(PoolName),
    #[error("{0}; try again")]
    Busy(String),
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{}", PlanError::Interrupted)]
    Interrupted,
    #[error("{0}")]
    Bug(String),
}

fn or_else(near: &Option<impl std::fmt::Display>, cure: &str) -> String {
    near.as_ref().map_or_else(|| cure.to_owned(), |near| format!("did you mean `{near}`?"))
}

fn vanished(pool: &PoolName) -> Advice {
    Advice {
        detail: format!("pool `{pool}` has vanished from the database"),
        cure: "restore it, or PUT it with if_version=0 to start its history anew",
    }
}

impl Error {
    /// Says what is wrong with a pool that [is damaged](Self::is_damage), and what to do about it.
    pub fn advice_on_damage(&self) -> Advice {
        match self {
            Self::Stale { cause, .. } => cause.advice_on_damage(),
            Self::Vanished(pool) => vanished(pool),
            Self::Store(store::Error::TooNew { pool, version, format }) => {
                Advice::too_new(pool, *version, *format)
            }
            other => Advice {
                detail: other.to_string(),
                cure: "run `allot verify`, and restore a backup into an empty database",
            },
        }
    }

    /// Returns the name that was probably meant, where one was not found.
    pub fn suggestion(&self) -> Option<&str> {
        match self {
            Self::ProducerNotFound { near, .. } | Self::ConsumerNotFound { near, .. } => {
                near.as_ref().map(Id::as_str)
            }
            Self::ZoneNotFound { near, .. } => near.as_ref().map(Zone::as_str),
            _ => None,
        }
    }

    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Store(store::Error::Unavailable(_)))
    }

    /// Tells whether the database answers, but what it holds of a pool cannot be read.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Stale { .. } | Self::Vanished(_) => true,
            Self::Store(error) => error.bad_version().is_some(),
            _ => false,
        }
    }

    /// Tells whether the server is to blame, and not the request.
    pub fn is_failure(&self) -> bool {
        matches!(
            self,
            Self::Stale { .. } | Self::Vanished(_) | Self::Busy(_) | Self::Store(_) | Self::Bug(_)
        )
    }

    pub fn outage(cause: &str) -> Self {
        store::Error::Unavailable(cause.into()).into()
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Invalid(invalid) => Self::Invalid(invalid),
            PlanError::Interrupted => Self::Interrupted,
            PlanError::Unsound(_) => Self::Bug(error.to_string()),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Bug(error.to_string())
    }
}
