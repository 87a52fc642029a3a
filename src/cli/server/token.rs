//! `allot token` makes a token, and adds its hash to the file that the server reads.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::{EnumMessage, VariantArray};

use crate::cli::shared::terminal::print;
use crate::http::{Grant, IdPattern, Role, Tokens};
use crate::pool::{Id, PoolName};

#[derive(Args)]
pub struct Token {
    /// What the history will show as the actor
    name: Id,
    /// What the token may do
    #[arg(long, ignore_case = true, value_parser = role_parser())]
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

/// Parses a role's name, and lists each role with its documentation in `--help`.
fn role_parser() -> impl TypedValueParser<Value = Role> {
    let described = |&role: &Role| {
        PossibleValue::new(<&str>::from(role)).help(role.get_documentation().unwrap_or_default())
    };
    PossibleValuesParser::new(Role::VARIANTS.iter().map(described))
        .try_map(|name| name.parse::<Role>())
}
