//! `allot token`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use super::{one_of, print};
use crate::http::{Grant, IdPattern, Role, Tokens};
use crate::pool::{Id, PoolName};

#[derive(Args)]
pub struct Token {
    /// What the history will show as the actor
    name: Id,
    /// What the token may do
    #[arg(long, ignore_case = true, value_parser = one_of::<Role>())]
    role: Role,
    /// Limit the token to this pool. May be repeated
    #[arg(long = "pool", value_name = "NAME", value_delimiter = ',')]
    pools: Vec<PoolName>,
    /// With the role `enroll`: let it enrol, check in and un-enrol only the ids that match, as in 'web-*'. May be repeated
    #[arg(long = "producer", value_name = "PATTERN", value_delimiter = ',')]
    producers: Vec<IdPattern>,
    /// The file that `allot serve --tokens` reads
    #[arg(long, env = "ALLOT_TOKENS", value_name = "FILE")]
    tokens: PathBuf,
}

impl Token {
    pub fn run(self) -> Result<()> {
        let Self { name, role, pools, producers, tokens } = self;
        let token = Tokens::issue(&tokens, &Grant { name, role, pools, producers })
            .with_context(|| format!("cannot add to {}", tokens.display()))?;
        print(format!("{token}\n").as_bytes())
    }
}
