//! Times as people type them, on the command line and in the page's forms.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ToSpan, Zoned};

/// All the moments that a typed time names: a date is a whole day, and `14:00` a whole minute.
#[derive(Clone, Copy)]
pub struct TypedTime {
    pub start: Timestamp,
    /// The last millisecond, since generations' times have no finer steps.
    pub end: Timestamp,
}

impl TypedTime {
    pub const EXPECTED: &str =
        "expected a time as in 14:00, 2h ago, 2026-01-31, 2026-01-31 14:00 or 2026-01-31T14:00:00Z";

    /// Parses a time as it is meant at `now`. One without an offset or `UTC` is in the zone of `now`,
    /// and one without a date is the last such time that has passed.
    pub fn parse(now: &Zoned, text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (text, now) = match text.strip_suffix("utc") {
            Some(rest) => (rest.trim_end(), now.with_time_zone(TimeZone::UTC)),
            None => (&*text, now.clone()),
        };
        if text.ends_with("ago") {
            let start = now.checked_add(text.parse::<Span>().ok()?).ok()?.timestamp();
            return Some(Self { start, end: start });
        }
        let in_zone = |time: DateTime| now.time_zone().to_zoned(time).ok();
        let with_offset = || Some(text.parse::<Timestamp>().ok()?.to_zoned(TimeZone::UTC));
        let on_the_clock = || {
            let time = Time::strptime("%H:%M", text).or_else(|_| Time::strptime("%H:%M:%S", text));
            let today = in_zone(now.date().to_datetime(time.ok()?))?;
            if today > now { today.yesterday().ok() } else { Some(today) }
        };
        let start = with_offset().or_else(|| in_zone(text.parse().ok()?)).or_else(on_the_clock)?;
        let after = start.checked_add(smallest_unit(text)).ok()?.timestamp();
        let end = after.checked_sub(SignedDuration::from_millis(1)).ok()?;
        Some(Self { start: start.timestamp(), end })
    }
}

/// Returns the last unit that a valid time spells out.
fn smallest_unit(text: &str) -> Span {
    let time_of_day = text.split_once(['t', ' ']).map_or(text, |(_, time)| time);
    let without_offset = time_of_day.split(['+', '-']).next().unwrap_or_default();
    match without_offset.matches(':').count() {
        _ if without_offset.contains(['.', ',']) => 1.millisecond(),
        0 if text.parse::<Date>().is_ok_and(|date| date.to_string() == text) => 1.day(),
        1 => 1.minute(),
        _ => 1.second(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_are_local_and_in_the_past_and_last_as_long_as_their_smallest_unit() {
        const DAY: i64 = 86_400_000;
        let now = "2026-03-10T09:30:00+02:00[+02:00]".parse().unwrap();
        for (typed, expected) in [
            ("9:00", Some(("2026-03-10T07:00:00Z", 60_000))),
            ("14:00", Some(("2026-03-09T12:00:00Z", 60_000))),
            ("7:15 UTC", Some(("2026-03-10T07:15:00Z", 60_000))),
            ("09:29:59", Some(("2026-03-10T07:29:59Z", 1000))),
            ("2h ago", Some(("2026-03-10T05:30:00Z", 1))),
            (" 1 day 30 minutes Ago ", Some(("2026-03-09T07:00:00Z", 1))),
            ("2026-01-31", Some(("2026-01-30T22:00:00Z", DAY))),
            ("2026-01-31 14:00", Some(("2026-01-31T12:00:00Z", 60_000))),
            ("2026-12-29 16:55:32 UTC", Some(("2026-12-29T16:55:32Z", 1000))),
            ("2026-01-31T14:00+01:00", Some(("2026-01-31T13:00:00Z", 60_000))),
            ("2026-01-31T14:00:00-01:00", Some(("2026-01-31T15:00:00Z", 1000))),
            ("2026-01-31T14:00:00.000Z", Some(("2026-01-31T14:00:00Z", 1))),
            ("2h", None),
            ("14", None),
            ("25:00", None),
            ("9999999 years ago", None),
        ] {
            let time = super::TypedTime::parse(&now, typed);
            let time = time.map(|it| {
                (it.start.to_string(), it.end.as_millisecond() - it.start.as_millisecond() + 1)
            });
            assert_eq!(
                time.as_ref().map(|(start, length)| (&**start, *length)),
                expected,
                "{typed}"
            );
        }
    }
}
