//! `allot plan` and `allot token`, which work on files and need no server.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::{print, show};
use crate::http::{Grant, Role, Tokens};
use crate::pool::{Id, PoolName, Submission, limits};
use crate::service::Preview;

#[derive(Args)]
pub struct Plan {
    /// A pool document in JSON or YAML, or - for standard input
    file: PathBuf,
    /// Print every list, as POST /v1/plan does
    #[arg(long)]
    json: bool,
}

impl Plan {
    pub fn run(self) -> Result<()> {
        let preview = Preview::of(read_submission(&self.file)?)?;
        if !self.json {
            show::warnings(&preview.warnings);
            return print(show::report(&preview.plan, &preview.report).as_bytes());
        }
        let mut output = BufWriter::new(io::stdout().lock());
        serde_json::to_writer(&mut output, &preview.answer()).map_err(io::Error::from)?;
        writeln!(output)?;
        Ok(output.flush()?)
    }
}

pub fn read_document(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| {
        source.take(limits::DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes)
    };
    let outcome = if path == "-" {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    let size = outcome.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        size <= limits::DOCUMENT_BYTES,
        "{} passes the limit of {} MiB",
        path.display(),
        limits::DOCUMENT_BYTES >> 20
    );
    Ok(bytes)
}

pub fn read_submission(path: &Path) -> Result<Submission> {
    Submission::read(&read_document(path)?).with_context(|| path.display().to_string())
}

#[derive(Args)]
pub struct Token {
    /// What the history will show as the actor
    name: Id,
    /// What the token may do
    #[arg(long, ignore_case = true)]
    role: Role,
    /// Limit the token to this pool. May be repeated
    #[arg(long = "pool", value_name = "NAME", value_delimiter = ',')]
    pools: Vec<PoolName>,
    /// The file that `allot serve --tokens` reads
    #[arg(long, env = "ALLOT_TOKENS", value_name = "FILE")]
    tokens: PathBuf,
}

impl Token {
    pub fn run(self) -> Result<()> {
        let Self { name, role, pools, tokens } = self;
        let token = Tokens::issue(&tokens, &Grant { name, role, pools })
            .with_context(|| format!("cannot add to {}", tokens.display()))?;
        print(format!("{token}\n").as_bytes())
    }
}
