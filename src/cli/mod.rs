//! The command line. Results go to standard output, and all else to standard error.

mod audit;
mod client;
mod fetch;
mod history;
mod local;
mod output_file;
mod publish;
mod serve;
mod show;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

const EXIT_CODES: &str = "Exit codes:
  0  done; also when `fetch` keeps an earlier copy in an outage
  1  failed or refused
  2  wrong usage";

/// Gives each producer in a fleet a stable, evenly loaded list of consumers
#[derive(Parser)]
#[command(name = "allot", version, after_help = EXIT_CODES)]
enum Command {
    /// Run the service
    Serve(serve::Serve),
    /// Plan a pool file, without a server
    Plan(local::Plan),
    /// Publish a pool file, and show who moves
    Apply(publish::Apply),
    /// Get one producer's list, as a service does when it starts
    Fetch(fetch::Fetch),
    /// List a pool's generations
    History(history::History),
    /// Show what differs between two versions of a pool
    Diff(history::Diff),
    /// Return a pool to an earlier version
    Rollback(publish::Rollback),
    /// Rebuild and check every stored generation
    Verify(audit::Storage),
    /// Write every generation to standard output, as JSON Lines
    Export(audit::Storage),
    /// Check and store an export from standard input
    Import(audit::Storage),
    /// Make a token, print it, and add its hash to a tokens file
    Token(local::Token),
    /// Print the OpenAPI document
    Openapi,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let Err(error) = run(Command::parse()) else { return ExitCode::SUCCESS };
    // Whoever closed the pipe, such as `head`, has all that it wants.
    if error
        .downcast_ref::<io::Error>()
        .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
    {
        show::error(format_args!("{error:#}"));
    }
    ExitCode::FAILURE
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::Serve(serve) => block_on(serve.run()),
        Command::Plan(plan) => plan.run(),
        Command::Apply(apply) => apply.run(),
        Command::Fetch(fetch) => fetch.run(),
        Command::History(history) => history.run(),
        Command::Diff(diff) => diff.run(),
        Command::Rollback(rollback) => rollback.run(),
        Command::Verify(storage) => block_on(storage.verify()),
        Command::Export(storage) => block_on(storage.export()),
        Command::Import(storage) => block_on(storage.import()),
        Command::Token(token) => token.run(),
        Command::Openapi => print(crate::http::openapi().as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "allot", &mut script);
            print(&script)
        }
    }
}

fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(work);
    // A plan that nobody waits for any more must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn print(bytes: &[u8]) -> Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(bytes)?;
    Ok(output.flush()?)
}
