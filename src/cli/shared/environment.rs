//! The host's name, and environment variables. An empty variable counts as unset, because that is
//! what a template leaves where it has no value.

use std::env;

use anyhow::{Context, Result};
use clap::Arg;

use crate::pool::Id;

/// Returns the id that was `given`, or else this host's name. The `cure` tells how to give one.
pub fn id_or_host_name(given: Option<&Id>, cure: &str) -> Result<Id> {
    let host_name = || gethostname::gethostname().to_string_lossy().parse();
    let id = given.cloned().map_or_else(host_name, Ok);
    id.with_context(|| format!("this host's name is no id; {cure}"))
}

/// Returns a variable's value, unless it is unset, empty or not Unicode.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Makes a flag ignore its variable if that is empty, since clap would take it as a value.
pub fn unset_if_empty(argument: Arg) -> Arg {
    let is_empty = argument.get_env().and_then(env::var_os).is_some_and(|value| value.is_empty());
    if is_empty { argument.env(None) } else { argument }
}
