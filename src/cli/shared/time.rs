//! Times and durations, as people type and read them.

use std::time::Duration;

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, Zoned};

/// Parses a number of seconds, or a duration such as `2m`.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim();
    let seconds =
        text.parse().or_else(|_| text.parse().map(|span: SignedDuration| span.as_secs_f64()));
    let seconds = seconds.ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected up to a day, as in 10, 0.5 or 2m")
}

pub fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    parse_time_at(&Zoned::now(), text.trim())
        .ok_or("expected a time as in 14:00, 2h ago, 2026-01-31 14:00 or 2026-01-31T14:00:00Z")
}

/// Shows a server's timestamp in the local time zone, in a form that [`parse_time`] accepts.
pub fn format_local(time: &str) -> String {
    let Ok(time) = time.parse::<Timestamp>() else { return time.to_owned() };
    format!("{:.0}", time.display_with_offset(TimeZone::system().to_offset(time)))
}

/// Parses a time as it is meant at `now`. One without an offset is local, and one without a date
/// is the last such time that has passed.
fn parse_time_at(now: &Zoned, text: &str) -> Option<Timestamp> {
    let on_a_date = || now.time_zone().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let on_the_clock = || {
        let time =
            Time::strptime("%H:%M", text).or_else(|_| Time::strptime("%H:%M:%S", text)).ok()?;
        let today = now.with().time(time).build().ok()?;
        Some(if today > *now { today.yesterday().ok()? } else { today }.timestamp())
    };
    let ago = || {
        let span = text.parse::<Span>().ok().filter(|_| text.ends_with("ago"))?;
        Some(now.checked_add(span).ok()?.timestamp())
    };
    text.parse().ok().or_else(on_a_date).or_else(on_the_clock).or_else(ago)
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_are_local_and_in_the_past() {
        let now = "2026-03-10T09:30:00+02:00[+02:00]".parse().unwrap();
        for (typed, utc) in [
            ("9:00", Some("2026-03-10T07:00:00Z")),
            ("14:00", Some("2026-03-09T12:00:00Z")),
            ("09:29:59", Some("2026-03-10T07:29:59Z")),
            ("2h ago", Some("2026-03-10T05:30:00Z")),
            ("1 day 30 minutes ago", Some("2026-03-09T07:00:00Z")),
            ("2026-01-31", Some("2026-01-30T22:00:00Z")),
            ("2026-01-31 14:00", Some("2026-01-31T12:00:00Z")),
            ("2026-01-31T14:00:00-01:00", Some("2026-01-31T15:00:00Z")),
            ("2h", None),
            ("14", None),
            ("25:00", None),
        ] {
            let time = super::parse_time_at(&now, typed).map(|time| time.to_string());
            assert_eq!(time.as_deref(), utc, "{typed}");
        }
    }
}
