//! Environment variables. An empty one counts as unset, because that is what a template leaves
//! where it has no value.

use std::env;

use clap::Arg;

/// Returns a variable's value, unless it is unset, empty or not Unicode.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// Makes a flag ignore its variable if that is empty, since clap would take it as a value.
pub fn unset_if_empty(argument: Arg) -> Arg {
    let is_empty = argument.get_env().and_then(env::var_os).is_some_and(|value| value.is_empty());
    if is_empty { argument.env(None) } else { argument }
}
