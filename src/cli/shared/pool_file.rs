//! Reads a pool's document, or another of the user's texts, from a file or from standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::pool::{Submission, decode, limits};

/// Reads a file, or standard input if `path` is `-`, and refuses one that is too large.
pub fn read_document(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // One byte past the limit shows that the input is too large, without reading all of it.
    let mut read = |source: &mut dyn Read| {
        source.take(limits::DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes)
    };
    let outcome = if path == "-" {
        read(&mut io::stdin())
    } else {
        File::open(path).and_then(|mut file| read(&mut file))
    };
    let size = outcome.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        size <= limits::DOCUMENT_BYTES,
        "{} passes the limit of {} MiB",
        path.display(),
        limits::DOCUMENT_BYTES >> 20
    );
    Ok(bytes)
}

/// Decodes a file's text, and ends each of its lines with LF alone.
pub fn decode_lines(bytes: &[u8]) -> Result<String> {
    Ok(decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn read_submission(path: &Path) -> Result<Submission> {
    Submission::read(&read_document(path)?).with_context(|| path.display().to_string())
}
