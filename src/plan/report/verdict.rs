//! Whether a pool needs someone's attention, and what that person should do.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::pool::Warning;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Verdict {
    /// It is `true` if there is no problem, whatever the notes say.
    pub healthy: bool,
    pub problems: Vec<Trouble>,
    /// What follows from the members and their weights, so that no other lists would mend it. It is
    /// left out if there is nothing to note.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Trouble>,
}

/// One problem of a pool, or one note.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
pub struct Trouble {
    /// A problem is `uneven_load`, `uneven_primaries`, `rollout_halted`, `producers_failed`,
    /// `name_clash`, `consumers_down`, `too_many_down`, `probes_silent` or `pool_unreadable`. A note
    /// is `heavy_producer`, `zone_capped`, `consumer_capped` or `pins_overload`.
    pub code: String,
    /// What is wrong.
    pub detail: String,
    /// What to do about it.
    pub cure: String,
}

impl Verdict {
    pub fn new(problems: impl IntoIterator<Item = Trouble>, notes: Vec<Trouble>) -> Self {
        let problems = Vec::from_iter(problems);
        Self { healthy: problems.is_empty(), problems, notes }
    }
}

impl Trouble {
    pub fn new(code: &str, detail: impl Display, cure: impl Display) -> Self {
        Self { code: code.to_owned(), detail: detail.to_string(), cure: cure.to_string() }
    }
}

impl From<Trouble> for Warning {
    fn from(Trouble { code, detail, cure }: Trouble) -> Self {
        Self::new(&code, format_args!("{detail}; {cure}"))
    }
}
