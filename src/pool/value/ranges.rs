//! A host range names many hosts at once, as Ansible (`web[01:20]`, `db-[a:f:2]`) or Slurm
//! (`n[1-3,7]`) writes it.
//!
//! Brackets around anything else, such as an IPv6 address or the `[0]` of a Terraform resource, are
//! part of the name.

use std::fmt::Write;

use super::name::Id;
use crate::pool::error::{Flaw, Invalid, quoted};
use crate::pool::limits;

/// This leaves room for thousands of runs. A longer name is taken for an id, and refused as one.
const MAX_PATTERN_BYTES: usize = 64 << 10;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// A pattern is a name with at least one range in it. Its size is known before it is expanded.
pub struct Pattern {
    ranges: Vec<Range>,
    /// This text follows the last range.
    suffix: String,
}

struct Range {
    /// This text stands between the previous range, or the start of the name, and this range.
    prefix: String,
    runs: Vec<Run>,
}

/// A run counts from `first` to `last`, inclusive. The range `[1-3,7]` has two runs.
struct Run {
    first: u64,
    last: u64,
    step: u64,
    numerals: Numerals,
}

enum Numerals {
    /// A number is padded with zeros to this width.
    Digits { width: usize },
    /// A number is an index into [`LETTERS`].
    Letters,
}

impl Pattern {
    /// Parses the ranges in `name`, or returns `None` if it has none.
    pub fn parse(name: &str) -> Result<Option<Self>, Invalid> {
        if !name.contains('[') || name.len() > MAX_PATTERN_BYTES {
            return Ok(None);
        }
        let (mut ranges, mut literal) = (Vec::new(), String::new());
        for piece in name.split_inclusive(']') {
            let Some((before, runs)) = split_final_range(piece) else {
                literal += piece;
                continue;
            };
            if let Some(fault) = runs.iter().find_map(Run::fault) {
                let detail = format!("a range in {} {fault}", quoted(name));
                return Err(Flaw::InvalidValue.because(detail));
            }
            ranges.push(Range { prefix: std::mem::take(&mut literal) + before, runs });
            // Each range adds at least one byte to the id.
            if ranges.len() > limits::ID_BYTES {
                let detail = format!("{} has too many ranges for an id", quoted(name));
                return Err(Flaw::LimitExceeded.because(detail));
            }
        }
        if ranges.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { ranges, suffix: literal }))
    }

    /// Returns whether `name` has a range in it, even a faulty one.
    pub fn is_in(name: &str) -> bool {
        !matches!(Self::parse(name), Ok(None))
    }

    /// Returns how many names the pattern expands to, or `u64::MAX` if they are more.
    pub fn count(&self) -> u64 {
        let size = |range: &Range| range.runs.iter().map(Run::count).fold(0, u64::saturating_add);
        self.ranges.iter().map(size).fold(1, u64::saturating_mul)
    }

    /// Returns an upper bound on the length of a name that the pattern expands to.
    pub fn max_name_bytes(&self) -> u64 {
        let widest = |range: &Range| range.runs.iter().map(Run::width).max().unwrap_or(0);
        let ranges = self.ranges.iter().map(|range| range.prefix.len() + widest(range));
        (ranges.sum::<usize>() + self.suffix.len()) as u64
    }

    /// Calls `visit` with each id that the pattern names, and stops at the first error.
    pub fn expand(&self, visit: &mut impl FnMut(Id) -> Result<(), Invalid>) -> Result<(), Invalid> {
        self.expand_from(0, &mut String::new(), visit)
    }

    /// Visits every way to complete `name`, which is written up to the range at `index`.
    fn expand_from(
        &self,
        index: usize,
        name: &mut String,
        visit: &mut impl FnMut(Id) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        let Some(Range { prefix, runs }) = self.ranges.get(index) else {
            name.push_str(&self.suffix);
            return visit(name.parse()?);
        };
        name.push_str(prefix);
        let start = name.len();
        for run in runs {
            for number in (0..run.count()).map(|steps| run.first + steps * run.step) {
                name.truncate(start);
                // Writing to a `String` cannot fail.
                let _ = match run.numerals {
                    Numerals::Digits { width } => write!(name, "{number:0width$}"),
                    Numerals::Letters => name.write_str(&LETTERS[number as usize..][..1]),
                };
                self.expand_from(index + 1, name, visit)?;
            }
        }
        Ok(())
    }
}

/// If `piece` ends in a range, returns the text before that range, and its runs.
fn split_final_range(piece: &str) -> Option<(&str, Vec<Run>)> {
    let (before, inside) = piece.strip_suffix(']')?.rsplit_once('[')?;
    let runs = match ansible_run(inside) {
        Some(run) => vec![run],
        None => slurm_runs(inside)?,
    };
    Some((before, runs))
}

/// Parses `first:last` or `first:last:step`. If `first` is left out, it is 0.
fn ansible_run(inside: &str) -> Option<Run> {
    let (first, rest) = inside.split_once(':')?;
    let first = if first.is_empty() { "0" } else { first };
    let (last, step) = match rest.split_once(':') {
        Some((last, step)) => (last, parse_number(step)?),
        None => (rest, 1),
    };
    Run::of_digits(first, last, step).or_else(|| Run::of_letters(first, last, step))
}

/// Parses a list such as `1-3,7`. A number alone is an index, not a range.
fn slurm_runs(inside: &str) -> Option<Vec<Run>> {
    if !inside.contains(['-', ',']) {
        return None;
    }
    let bounds = inside.split(',').map(|run| run.split_once('-').unwrap_or((run, run)));
    bounds.map(|(first, last)| Run::of_digits(first.trim(), last.trim(), 1)).collect()
}

/// Parses digits. A number that overflows becomes `u64::MAX`, so that its range is still seen as
/// one and refused for its size.
fn parse_number(text: &str) -> Option<u64> {
    let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| text.parse().unwrap_or(u64::MAX))
}

impl Run {
    fn of_digits(first: &str, last: &str, step: u64) -> Option<Self> {
        // The width is capped just past the limit, so that the id is still refused as too long.
        let numerals = Numerals::Digits { width: first.len().min(limits::ID_BYTES + 1) };
        Some(Self { first: parse_number(first)?, last: parse_number(last)?, step, numerals })
    }

    fn of_letters(first: &str, last: &str, step: u64) -> Option<Self> {
        let index = |letter: &str| match letter.len() {
            1 => LETTERS.find(letter).map(|index| index as u64),
            _ => None,
        };
        Some(Self { first: index(first)?, last: index(last)?, step, numerals: Numerals::Letters })
    }

    /// Returns what is wrong with the run, worded to follow "a range in NAME".
    fn fault(&self) -> Option<&'static str> {
        if self.first == u64::MAX {
            Some("starts at too large a number")
        } else if self.step == 0 {
            Some("has a step of 0; leave the step out")
        } else if self.first > self.last {
            Some("runs backwards; put the lower bound first")
        } else {
            None
        }
    }

    fn count(&self) -> u64 {
        ((self.last - self.first) / self.step).saturating_add(1)
    }

    fn width(&self) -> usize {
        match self.numerals {
            Numerals::Digits { width } => width.max(self.last.to_string().len()),
            Numerals::Letters => 1,
        }
    }
}
