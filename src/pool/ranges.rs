//! Host ranges, as Ansible (`web[01:20]`, `db-[a:f:2]`) and Slurm (`n[1-3,7]`) write them.
//!
//! Brackets around anything else, such as an IPv6 address or the `[0]` of a Terraform resource, are
//! part of the name.

use std::fmt::Write;

use super::{Flaw, Id, Invalid, limits, quoted};

/// Room for a list of thousands of runs. Anything longer is taken for an id, and refused as one.
const LONGEST: usize = 64 << 10;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// A name with at least one range. It knows its size before it is expanded.
pub struct Pattern {
    /// Each range, with the text before it.
    ranges: Vec<(String, Vec<Run>)>,
    end: String,
}

struct Run {
    first: u64,
    last: u64,
    step: u64,
    numerals: Numerals,
}

enum Numerals {
    Digits { width: usize },
    Letters,
}

impl Pattern {
    /// `None` if the name has no range.
    pub fn parse(name: &str) -> Result<Option<Self>, Invalid> {
        if !name.contains('[') || name.len() > LONGEST {
            return Ok(None);
        }
        let (mut ranges, mut text) = (Vec::new(), String::new());
        for piece in name.split_inclusive(']') {
            let bracketed = piece.strip_suffix(']').and_then(|piece| piece.rsplit_once('['));
            let Some((before, runs)) =
                bracketed.and_then(|(before, inside)| Some((before, runs(inside)?)))
            else {
                text += piece;
                continue;
            };
            if let Some(fault) = runs.iter().find_map(Run::fault) {
                return Err(
                    Flaw::InvalidValue.because(format_args!("a range in {} {fault}", quoted(name)))
                );
            }
            ranges.push((std::mem::take(&mut text) + before, runs));
            // Each range adds a byte at least.
            if ranges.len() > limits::ID_BYTES {
                return Err(Flaw::LimitExceeded
                    .because(format_args!("{} has too many ranges for an id", quoted(name))));
            }
        }
        Ok((!ranges.is_empty()).then_some(Self { ranges, end: text }))
    }

    /// Whether this would be read as a range, or refused as a faulty one.
    pub fn is_in(name: &str) -> bool {
        !matches!(Self::parse(name), Ok(None))
    }

    pub fn count(&self) -> u64 {
        let size = |runs: &[Run]| runs.iter().map(Run::count).fold(0, u64::saturating_add);
        self.ranges.iter().map(|(_, runs)| size(runs)).fold(1, u64::saturating_mul)
    }

    /// The length of its longest name.
    pub fn longest(&self) -> u64 {
        let widest = |runs: &[Run]| runs.iter().map(Run::width).max().unwrap_or(0);
        let ranges = self.ranges.iter().map(|(before, runs)| before.len() + widest(runs));
        (ranges.sum::<usize>() + self.end.len()) as u64
    }

    pub fn expand(&self, visit: &mut impl FnMut(Id) -> Result<(), Invalid>) -> Result<(), Invalid> {
        self.expand_from(0, &mut String::new(), visit)
    }

    fn expand_from(
        &self,
        range: usize,
        name: &mut String,
        visit: &mut impl FnMut(Id) -> Result<(), Invalid>,
    ) -> Result<(), Invalid> {
        let Some((before, runs)) = self.ranges.get(range) else {
            name.push_str(&self.end);
            return visit(name.parse()?);
        };
        name.push_str(before);
        let start = name.len();
        for run in runs {
            for number in (0..run.count()).map(|index| run.first + index * run.step) {
                name.truncate(start);
                let _ = match run.numerals {
                    Numerals::Digits { width } => write!(name, "{number:0width$}"),
                    Numerals::Letters => name.write_str(&LETTERS[number as usize..][..1]),
                };
                self.expand_from(range + 1, name, visit)?;
            }
        }
        Ok(())
    }
}

/// What stands between two brackets, if it is a range.
fn runs(inside: &str) -> Option<Vec<Run>> {
    let mut bounds = inside.split(':');
    match [(); 4].map(|()| bounds.next()) {
        [Some(first), Some(last), step, None] => {
            let (first, step) =
                (if first.is_empty() { "0" } else { first }, step.map_or(Some(1), number)?);
            Some(vec![
                Run::of_digits(first, last, step).or_else(|| Run::of_letters(first, last, step))?,
            ])
        }
        _ if inside.contains(['-', ',']) => {
            let bounds = inside.split(',').map(|run| run.split_once('-').unwrap_or((run, run)));
            bounds.map(|(first, last)| Run::of_digits(first.trim(), last.trim(), 1)).collect()
        }
        _ => None,
    }
}

/// One too large to hold is too large to expand, and stands for the largest.
fn number(text: &str) -> Option<u64> {
    let is_number = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| text.parse().unwrap_or(u64::MAX))
}

impl Run {
    fn of_digits(first: &str, last: &str, step: u64) -> Option<Self> {
        // Too wide is refused later, as too long an id.
        let numerals = Numerals::Digits { width: first.len().min(limits::ID_BYTES + 1) };
        Some(Self { first: number(first)?, last: number(last)?, step, numerals })
    }

    fn of_letters(first: &str, last: &str, step: u64) -> Option<Self> {
        let place = |letter: &str| Some(LETTERS.find(letter).filter(|_| letter.len() == 1)? as u64);
        Some(Self { first: place(first)?, last: place(last)?, step, numerals: Numerals::Letters })
    }

    fn fault(&self) -> Option<&'static str> {
        match self {
            Self { first: u64::MAX, .. } => Some("starts at too large a number"),
            Self { step: 0, .. } => Some("has a step of 0; leave the step out"),
            Self { first, last, .. } => {
                (first > last).then_some("runs backwards; put the lower bound first")
            }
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
