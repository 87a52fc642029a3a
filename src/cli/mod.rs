//! The command line: six programs in one binary.
//!
//! - `server` runs the service, and looks after its database and its tokens.
//! - `operator` has the commands with which people inspect and change pools.
//! - `agent` runs on each host, and keeps a file at that host's list.
//! - `discovery` keeps a pool's members the same as those of another system.
//! - `prober` checks a pool's consumers, and reports which are down.
//! - `weigher` tells a pool how much its producers send.
//!
//! No program imports another, and what several need is in `shared`. Every command writes its
//! results to standard output, and all else to standard error.

mod agent;
mod discovery;
mod operator;
mod prober;
mod server;
mod shared;
mod weigher;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches, Parser};
use server::Storage;
use shared::environment::unset_if_empty;
use shared::exit_code;
use shared::terminal::{self, is_broken_pipe, print};

/// Gives each producer in a fleet a stable, evenly loaded list of consumers
#[derive(Parser)]
#[command(name = "allot", version, after_help = exit_code::HELP)]
enum Command {
    /// Run the service
    Serve(server::Serve),
    /// Plan a pool file, without a server
    Plan(operator::Plan),
    /// Publish a pool file, and show who moves
    Apply(operator::Apply),
    /// Make a pool's members those of a file, an inventory, DNS, Consul or Kubernetes
    Sync(discovery::Sync),
    /// Get one producer's list, as a service does when it starts
    Fetch(agent::Fetch),
    /// Check a pool's consumers, and report which are down
    Probe(prober::Probe),
    /// Balance a pool by what its producers really send, from a file or from Prometheus
    Weigh(weigher::Weigh),
    /// List the pools, and say how each is
    Pools(operator::Pools),
    /// Say whether a pool is healthy, how far its rollout is, and who is behind
    Status(operator::Status),
    /// Show a pool's document, or all about one producer or consumer
    Show(operator::Show),
    /// List a pool's generations, or say why one host's list changed
    History(operator::History),
    /// Show what differs between two versions of a pool
    Diff(operator::Diff),
    /// Take consumers out of every list, for maintenance
    Drain(operator::Drain),
    /// Give drained consumers their places back
    Undrain(operator::Undrain),
    /// Even a pool out, once
    Rebalance(operator::Rebalance),
    /// End the enrolments whose lease has run out
    Expire(operator::Expire),
    /// Pause, resume or finish a rollout
    Rollout(operator::Rollout),
    /// Return a pool to an earlier version
    Rollback(operator::Rollback),
    /// Create or update the tables, for servers that lack the right to
    Migrate(Storage),
    /// Rebuild and check every stored generation
    Verify(Storage),
    /// Write every generation to standard output, as JSON Lines
    Export(Storage),
    /// Check and store an export from standard input
    Import(Storage),
    /// Move a pool's old generations to an archive
    Prune(server::Prune),
    /// Say that the database was restored in a way that allot cannot notice, as with its machine
    Restored(Storage),
    /// Make a token, print it, and add its hash to a tokens file
    Token(server::Token),
    /// Print the OpenAPI document
    Openapi,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write a manual page for each command
    Man {
        /// Where the pages go. It is made if need be
        folder: PathBuf,
    },
}

/// Runs the command that the arguments name.
pub fn main() -> ExitCode {
    let arguments = Command::command().mut_subcommands(|command| command.mut_args(unset_if_empty));
    let matches = arguments.get_matches();
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    run(command).unwrap_or_else(|error| {
        // A reader that closed the pipe, such as `head`, has all that it wants and needs no
        // message.
        if !is_broken_pipe(&error) {
            terminal::error(format_args!("{error:#}"));
        }
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> Result<ExitCode> {
    // The commands that choose their own exit code return from the `match`.
    let done = match command {
        Command::Serve(serve) => serve.run(),
        Command::Plan(plan) => plan.run(),
        Command::Fetch(fetch) => agent::run(fetch),
        Command::Probe(probe) => prober::run(probe),
        Command::History(history) => history.run(),
        Command::Diff(diff) => diff.run(),
        Command::Pools(pools) => pools.run(),
        Command::Show(show) => show.run(),
        Command::Status(status) => return status.run(),
        Command::Apply(apply) => return apply.run(),
        Command::Sync(sync) => return discovery::run(sync),
        Command::Weigh(weigh) => return weigher::run(weigh),
        Command::Drain(drain) => return drain.run(),
        Command::Undrain(undrain) => return undrain.run(),
        Command::Rebalance(rebalance) => return rebalance.run(),
        Command::Expire(expire) => return expire.run(),
        Command::Rollout(rollout) => return rollout.run(),
        Command::Rollback(rollback) => return rollback.run(),
        Command::Migrate(storage) => storage.run(Storage::migrate),
        Command::Verify(storage) => storage.run(Storage::verify),
        Command::Export(storage) => storage.run(Storage::export),
        Command::Import(storage) => storage.run(Storage::import),
        Command::Prune(prune) => prune.run(),
        Command::Restored(storage) => storage.run(Storage::restored),
        Command::Token(token) => token.run(),
        Command::Openapi => print(crate::http::openapi().as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "allot", &mut script);
            print(&script)
        }
        Command::Man { folder } => write_manual_pages(&folder)
            .with_context(|| format!("cannot write in {}", folder.display())),
    };
    done.map(|()| ExitCode::SUCCESS)
}

fn write_manual_pages(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    // A page must not show the settings of whoever made it.
    let without_values =
        |command: clap::Command| command.mut_args(|flag| flag.hide_env_values(true));
    clap_mangen::generate_to(Command::command().mut_subcommands(without_values), folder)
}
