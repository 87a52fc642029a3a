//! The exit codes, which mean the same for every command.

/// This text ends `allot --help`.
pub const HELP: &str = "Exit codes:
  0  done; also when `fetch` keeps an earlier copy in an outage
  1  failed or refused
  2  wrong usage
  3  `status`: the pool is not healthy; with --detailed-exitcode: there is a change";

/// The command has worked, and has found something to look at.
pub const ATTENTION: u8 = 3;
