//! The flags that pin a read to an earlier generation.

use clap::Args;
use jiff::Timestamp;

use crate::cli::shared::time::parse_time;

/// Names the generation to read. If neither flag is set, that is the newest.
#[derive(Args, Clone, Copy, Default)]
pub struct Pin {
    /// Read this version instead of the current one
    #[arg(long, value_name = "N")]
    pub(super) version: Option<u64>,
    /// Read the version of this time instead, such as 14:00 or "2h ago"
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "version")]
    pub(super) at: Option<Timestamp>,
}

impl Pin {
    pub fn is_set(self) -> bool {
        self.version.is_some() || self.at.is_some()
    }
}
