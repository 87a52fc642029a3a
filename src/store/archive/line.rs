//! An export is JSON Lines, with a generation on each. Several exports may be joined end to end.

use std::io::{BufRead, Write};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::verify::ChainVerifier;
use crate::store::{Entry, Record};

#[derive(Serialize, Deserialize)]
pub struct Line {
    /// The number of lines that follow, so that an export that was cut short cannot pass for a
    /// whole one.
    pub remaining: i64,
    /// The generations before this one had been pruned.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pruned: bool,
    #[serde(flatten)]
    pub record: Record,
}

impl Line {
    pub fn write(&self, mut output: impl Write) -> Result<()> {
        serde_json::to_writer(&mut output, self)?;
        Ok(writeln!(output)?)
    }

    /// Reads lines, and fails at the first that is damaged or does not follow from the one before. It
    /// also fails at the end if that comes too soon.
    pub fn read_all(input: impl BufRead) -> impl Iterator<Item = Result<Self>> {
        let mut lines = serde_json::Deserializer::from_reader(input).into_iter();
        let mut checker = Checker::default();
        std::iter::from_fn(move || match lines.next() {
            Some(line) => Some(
                line.context("the input is not an export of allot")
                    .and_then(|it| checker.check(it)),
            ),
            None => checker.check_end().err().map(Err),
        })
    }
}

#[derive(Default)]
struct Checker {
    remaining: Option<i64>,
    /// The pool of the last line, and the verifier that has judged it.
    chain: Option<(String, ChainVerifier)>,
}

impl Checker {
    fn check(&mut self, line: Line) -> Result<Line> {
        let Entry { pool, version, .. } = &line.record.entry;
        let before = self.remaining.replace(line.remaining).filter(|&before| before != 0);
        self.chain.take_if(|(last, _)| last != pool || before.is_none());
        let first_kept = if line.pruned { *version } else { 1 };
        let (_, verifier) =
            self.chain.get_or_insert_with(|| (pool.clone(), ChainVerifier::new(pool, first_kept)));
        verifier.judge(&line.record)?;
        let in_sequence = before.is_none_or(|before| before.checked_sub(1) == Some(line.remaining));
        ensure!(in_sequence, "lines are missing before generation {version} of `{pool}`");
        Ok(line)
    }

    fn check_end(&self) -> Result<()> {
        let missing =
            self.remaining.context("the input is empty; check that the export succeeded")?;
        ensure!(missing == 0, "the export is cut short by {missing} lines; export it again");
        Ok(())
    }
}
