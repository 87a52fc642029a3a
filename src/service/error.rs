//! Everything that a read or a write can fail with. Each message gives the cause and the cure.

use crate::plan::PlanError;
use crate::pool::{Id, Invalid, PoolName};
use crate::store::{self, Version};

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
    #[error("pool `{pool}` has no version {version}; its versions go from 1 to {newest}")]
    VersionNotFound { pool: PoolName, version: Version, newest: Version },
    #[error("pool `{pool}` has no producer `{producer}`; {}", or_else(.near, "list it in the document, or enrol it"))]
    ProducerNotFound { pool: PoolName, producer: Id, near: Option<Id> },
    #[error("pool `{pool}` has no consumer `{consumer}`; {}", or_else(.near, "see the pool's document"))]
    ConsumerNotFound { pool: PoolName, consumer: Id, near: Option<Id> },
    #[error("`{0}` is listed in the document and not enrolled; remove it with PUT or PATCH")]
    ProducerListed(Id),
    #[error("this write {0}; if that is meant, repeat it with allow=mass_removal")]
    MassRemoval(String),
    #[error("{0}; read the pool again, then repeat the write")]
    PreconditionFailed(String),
    #[error("the answer would pass the limit of {} MiB; ask for fewer producers at a time with `lookup`", super::body::LIMIT >> 20)]
    AnswerTooLarge,
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("{0}")]
    Bug(String),
}

fn or_else(near: &Option<impl std::fmt::Display>, cure: &str) -> String {
    near.as_ref().map_or_else(|| cure.to_owned(), |near| format!("did you mean `{near}`?"))
}

impl Error {
    /// Whether a generation that this replica has not seen yet could make it go away.
    pub fn is_absence(&self) -> bool {
        matches!(
            self,
            Self::PoolRetired { .. }
                | Self::ProducerNotFound { .. }
                | Self::ConsumerNotFound { .. }
        )
    }

    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Store(store::Error::Unavailable(_)))
    }

    pub(super) fn outage(cause: &str) -> Self {
        store::Error::Unavailable(cause.into()).into()
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Invalid(invalid) => Self::Invalid(invalid),
            PlanError::Unsound(_) => Self::Bug(error.to_string()),
        }
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Bug(error.to_string())
    }
}
