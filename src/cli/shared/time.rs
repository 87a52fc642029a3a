//! Times and durations, as people type and read them.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, Zoned};

use crate::http::TypedTime;

/// Parses a number of seconds, or a duration such as `2m`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim();
    let seconds =
        text.parse().or_else(|_| text.parse().map(|span: SignedDuration| span.as_secs_f64()));
    let seconds = seconds.ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected up to a day, as in 10, 0.5 or 2m")
}

pub fn parse_typed_time(text: &str) -> Result<TypedTime, &'static str> {
    TypedTime::parse(&Zoned::now(), text).ok_or(TypedTime::EXPECTED)
}

/// Returns the first moment that a time names.
pub fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    parse_typed_time(text).map(|time| time.start)
}

/// Shows a server's timestamp in the local time zone, in a form that [`parse_time`] accepts.
pub fn format_local(time: &str) -> String {
    let Ok(time) = time.parse::<Timestamp>() else { return time.to_owned() };
    format!("{:.0}", time.display_with_offset(TimeZone::system().to_offset(time)))
}
