//! The token that a client presents.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use ureq::http::HeaderValue;

use crate::pool::decode;

#[derive(Args, Clone)]
pub(super) struct Credentials {
    /// A token from `allot token`. Prefer the variable or a file: other users can see arguments
    #[arg(long, env = "ALLOT_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Read the token from this file instead, anew for each request
    #[arg(long, env = "ALLOT_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl Credentials {
    /// Returns the `Authorization` header, unless there is no token or it is blank.
    pub fn authorization(&self) -> Result<Option<HeaderValue>> {
        let token = match &self.token_file {
            Some(file) => Some(read_token(file)?),
            None => self.token.clone(),
        };
        let token = token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let header = token.map(|token| HeaderValue::try_from(format!("Bearer {token}")));
        header.transpose().context("the token holds a control character, or has several lines")
    }
}

/// Reads a token from a file, without the white space around it.
pub fn read_token(path: &Path) -> Result<String> {
    let token = || anyhow::Ok(decode(&std::fs::read(path)?)?.trim().to_owned());
    token().with_context(|| format!("cannot read the token in {}", path.display()))
}
