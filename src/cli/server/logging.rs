//! The server's log.

use std::io::IsTerminal;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Args)]
pub struct Logging {
    /// What to log: a level, or a filter such as `warn,allot=debug`. `debug` logs every read
    #[arg(long, env = "ALLOT_LOG", default_value = "info", value_name = "FILTER")]
    log: String,
    /// How to write the log
    #[arg(
        long,
        env = "ALLOT_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT",
        ignore_case = true
    )]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Logging {
    pub fn start(&self) -> Result<()> {
        let filter = log_filter(&self.log)?;
        let log = tracing_subscriber::fmt::layer()
            .with_target(false)
            // The subscriber would otherwise panic when standard error cannot be written.
            .log_internal_errors(false)
            .with_writer(std::io::stderr);
        let filtered = tracing_subscriber::registry().with(filter);
        match self.log_format {
            LogFormat::Text => filtered.with(log.with_ansi(std::io::stderr().is_terminal())).init(),
            LogFormat::Json => {
                filtered.with(log.json().flatten_event(true).with_span_list(false)).init()
            }
        }
        Ok(())
    }
}

/// Reads `--log`. The parser of `Targets` is not used, because it takes an unknown word for a
/// module's name and an empty one for `error`. Either would silence nearly everything.
fn log_filter(text: &str) -> Result<Targets> {
    const FORM: &str = "--log takes error, warn, info, debug or trace, or MODULE=LEVEL";
    let is_module = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_:-".contains(c))
    };
    let level = |word: &str| word.parse::<LevelFilter>().ok().filter(|_| !word.is_empty());
    let mut filter = Targets::new().with_target("sqlx", LevelFilter::WARN);
    for directive in text.split(',').map(str::trim).filter(|directive| !directive.is_empty()) {
        filter = match directive.split_once('=') {
            None => filter.with_default(level(directive).context(FORM)?),
            Some((module, word)) => {
                ensure!(is_module(module), FORM);
                filter.with_target(module, level(word).context(FORM)?)
            }
        };
    }
    // The driver's warnings about its options are off, since they quote URLs and password files.
    Ok(filter.with_target("sqlx_postgres::options", LevelFilter::OFF))
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::log_filter;

    #[test]
    fn a_log_filter_is_read_as_it_is_typed_or_refused() {
        for text in ["info", "info,", "warn, allot=info", "error,allot::service=INFO"] {
            let filter = log_filter(text).unwrap();
            assert!(filter.would_enable("allot::service", &Level::INFO), "{text}");
            assert!(!filter.would_enable("allot::service", &Level::DEBUG), "{text}");
        }
        assert!(
            !log_filter("trace").unwrap().would_enable("sqlx_postgres::options", &Level::ERROR)
        );
        for text in ["verbose", "allot=", "=info", "allot=loud", "allot[request]=info"] {
            assert!(log_filter(text).is_err(), "{text}");
        }
    }
}
