//! The command line. Results go to standard output, and all else to standard error.

mod ask;
mod client;
mod comparison;
mod database;
mod fetch;
mod plan;
mod pool_file;
mod serve;
mod signals;
mod sync;
mod terminal;
mod time;
mod token;
mod write;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, CommandFactory, FromArgMatches, Parser};
use database::Storage;
use strum::{EnumMessage, VariantArray};
use tokio::runtime::Builder;

const EXIT_CODES: &str = "Exit codes:
  0  done; also when `fetch` keeps an earlier copy in an outage
  1  failed or refused
  2  wrong usage
  3  `status`: the pool is not healthy; with --detailed-exitcode: there is a change";

/// The exit code of a command that has worked, and has found something to look at.
const ATTENTION: u8 = 3;

/// Gives each producer in a fleet a stable, evenly loaded list of consumers
#[derive(Parser)]
#[command(name = "allot", version, after_help = EXIT_CODES)]
enum Command {
    /// Run the service
    Serve(serve::Serve),
    /// Plan a pool file, without a server
    Plan(plan::Plan),
    /// Publish a pool file, and show who moves
    Apply(write::Apply),
    /// Make a pool's members those of a file, an inventory, DNS, Consul or Kubernetes
    Sync(sync::Sync),
    /// Get one producer's list, as a service does when it starts
    Fetch(fetch::Fetch),
    /// List the pools, and say how each is
    Pools(ask::Pools),
    /// Say whether a pool is healthy, how far its rollout is, and who is behind
    Status(ask::Status),
    /// Show a pool's document, or all about one producer or consumer
    Show(ask::Show),
    /// List a pool's generations, or say why one host's list changed
    History(ask::History),
    /// Show what differs between two versions of a pool
    Diff(ask::Diff),
    /// Take consumers out of every list, for maintenance
    Drain(write::Drain),
    /// Give drained consumers their places back
    Undrain(write::Drain),
    /// Even a pool out, once
    Rebalance(write::Rebalance),
    /// Pause, resume or finish a rollout
    Rollout(write::Rollout),
    /// Return a pool to an earlier version
    Rollback(write::Rollback),
    /// Create or update the tables, for servers that lack the right to
    Migrate(Storage),
    /// Rebuild and check every stored generation
    Verify(Storage),
    /// Write every generation to standard output, as JSON Lines
    Export(Storage),
    /// Check and store an export from standard input
    Import(Storage),
    /// Make a token, print it, and add its hash to a tokens file
    Token(token::Token),
    /// Print the OpenAPI document
    Openapi,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let arguments = Command::command().mut_subcommands(|command| command.mut_args(unset_if_empty));
    let command = Command::from_arg_matches(&arguments.get_matches());
    run(command.unwrap_or_else(|error| error.exit())).unwrap_or_else(|error| {
        // Whoever closed the pipe, such as `head`, has all that it wants.
        if !is_broken_pipe(&error) {
            terminal::error(format_args!("{error:#}"));
        }
        ExitCode::FAILURE
    })
}

/// A template leaves an empty variable where it has no value.
fn unset_if_empty(argument: Arg) -> Arg {
    let is_empty =
        argument.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    if is_empty { argument.env(None) } else { argument }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn run(command: Command) -> Result<ExitCode> {
    let done = match command {
        Command::Serve(serve) => {
            serve.storage.trust_only_its_authorities()?;
            block_on(Builder::new_multi_thread(), serve.run())
        }
        Command::Plan(plan) => plan.run(),
        Command::Fetch(fetch) => block_on(Builder::new_current_thread(), fetch.run()),
        Command::History(history) => history.run(),
        Command::Diff(diff) => diff.run(),
        Command::Pools(pools) => pools.run(),
        Command::Show(show) => show.run(),
        Command::Status(status) => return status.run(),
        Command::Apply(apply) => return apply.run(),
        Command::Sync(sync) => return sync.run(),
        Command::Drain(drain) => return drain.drain(),
        Command::Undrain(drain) => return drain.undrain(),
        Command::Rebalance(rebalance) => return rebalance.run(),
        Command::Rollout(rollout) => return rollout.run(),
        Command::Rollback(rollback) => return rollback.run(),
        Command::Migrate(storage) => storage.run(Storage::migrate),
        Command::Verify(storage) => storage.run(Storage::verify),
        Command::Export(storage) => storage.run(Storage::export),
        Command::Import(storage) => storage.run(Storage::import),
        Command::Token(token) => token.run(),
        Command::Openapi => print(crate::http::openapi().as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "allot", &mut script);
            print(&script)
        }
    };
    done.map(|()| ExitCode::SUCCESS)
}

fn block_on(mut runtime: Builder, work: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = runtime.enable_all().build()?;
    let result = runtime.block_on(async {
        // Once this is caught, a write past `ulimit -f` fails as on a full disk, and does not kill.
        #[cfg(unix)]
        let _caught = tokio::signal::unix::signal(rustix::process::Signal::XFSZ.as_raw().into())?;
        work.await
    });
    // A plan or a request that nobody waits for any more must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn print(bytes: &[u8]) -> Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(bytes)?;
    Ok(output.flush()?)
}

/// Parses one of an enum's words, and shows each with its documentation in `--help`.
fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray + EnumMessage + Into<&'static str> + Copy + Send + Sync,
    T: std::str::FromStr<Err = strum::ParseError>,
{
    let described = |&word: &T| {
        PossibleValue::new(word.into()).help(word.get_documentation().unwrap_or_default())
    };
    PossibleValuesParser::new(T::VARIANTS.iter().map(described)).try_map(|word| word.parse::<T>())
}
