//! Says which consumers are out, in the same words for every command.

use crate::cli::shared::client::{Client, Pin};
use crate::cli::shared::display::DisplayOptions;
use crate::cli::shared::terminal::{self, one_line};
use crate::cli::shared::time::format_local;
use crate::http::Out;
use crate::service::OutGroup;

/// Asks who is out. The answer only adds to another, so a failure is no more than a warning.
pub fn fetch(client: &Client, pin: Pin) -> Vec<OutGroup> {
    match client.get("/out").at(pin).json() {
        Ok(Out { out }) => out,
        Err(error) => {
            terminal::warning(format_args!("cannot tell which consumers are out: {error:#}"));
            Vec::new()
        }
    }
}

/// Returns a line for each group that may be shown, each after the `prefix`.
pub fn lines<'a>(
    prefix: &str,
    groups: impl IntoIterator<Item = &'a OutGroup>,
    display: &DisplayOptions,
) -> String {
    let mut groups = groups.into_iter();
    let line = |group: &OutGroup| {
        format!("{prefix}{}: {}\n", display.names(&group.consumers), in_words(group))
    };
    let mut text: String = groups.by_ref().take(display.rows()).map(line).collect();
    if let hidden @ 1.. = groups.map(|group| group.consumers.len()).sum::<usize>() {
        text += &format!("{prefix}and {hidden} more; --all shows them\n");
    }
    text
}

/// Returns words such as `drained by alice at …, in version 4: new disks`.
pub fn in_words(group: &OutGroup) -> String {
    let version = group.by.as_ref().map(|cause| format!(", in version {}", cause.version));
    let reason = group.reason().map(|reason| format!(": {}", one_line(reason)));
    [Some(group.in_words(format_local)), version, reason].into_iter().flatten().collect()
}
