//! The weigher, `allot weigh`, tells a pool how much its producers send. It decides nothing: the
//! server does, from the figures.
//!
//! `file` and `prometheus` read a figure for each name, and `names` finds the producer that a name
//! stands for.

mod file;
mod names;
mod options;
mod prometheus;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use names::Names;
pub use options::Weigh;
use ureq::http::Method;

use crate::cli::shared::client::Client;
use crate::cli::shared::client::mirrors::Roster;
use crate::cli::shared::rounds::repeat_until_stopped;
use crate::cli::shared::terminal::WarnOnce;

/// A name as the source has it, and how much that host sends.
type Figure = (String, f64);

/// Runs `allot weigh`.
pub fn run(options: Weigh) -> Result<ExitCode> {
    let client = options.write.connection.pool_client(&options.pool)?;
    if options.reset {
        return options.write.run(&client, client.request(Method::DELETE, "/traffic"));
    }
    if !options.watch {
        return weigh(&options, &client);
    }
    let follows_input = options.file.as_ref().is_some_and(|file| file == "-");
    ensure!(!follows_input, "--watch cannot follow standard input");
    let mut warnings = WarnOnce::default();
    repeat_until_stopped(options.interval, move || match weigh(&options, &client) {
        Ok(_) => warnings.recover("the weights follow the traffic again"),
        Err(error) => {
            let error = format!("{error:#}");
            warnings.warn(&error, format_args!("{error}; keeping the weights, and trying again"));
        }
    })
}

fn weigh(options: &Weigh, client: &Client) -> Result<ExitCode> {
    let mut request = client.get("/producers");
    request.no_cache = true;
    let Roster { producers } = request.json()?;
    let names = Names::of(&producers);
    let figures = match &options.file {
        Some(path) => file::read(path, &names).with_context(|| path.display().to_string())?,
        None => prometheus::read(&options.prometheus).context("Prometheus")?,
    };
    let body = serde_json::to_vec(&names.by_producer(&figures))?;
    options.write.run(client, client.request(Method::PUT, "/traffic").body(&body))
}
