//! The bytes of an answer, with the checksum that every validator is made from.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use axum::body::Body;
use axum::http::HeaderValue;
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::budget::{Budget, BudgetedBytes};
use super::problem::{Code, Problem};
use crate::plan::Interrupt;

/// No answer may have more bytes than this. Without a limit, ten million places with the longest
/// ids would make a table of 5 GB.
pub const LIMIT: usize = 512 << 20;
const PART_BYTES: usize = 64 << 10;

/// A compressed body is another representation, and needs a strong ETag of its own.
pub const GZIP_SUFFIX: &str = "-gzip";

/// The SHA-256 of the uncompressed bytes, in hex.
pub type Checksum = [u8; 64];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Media {
    Json,
    /// The body is plain JSON, but the route would have compressed it for a client that accepts
    /// gzip, so the answer needs `Vary`.
    CompressibleJson,
    CompressedJson,
    Text,
}

impl Media {
    pub fn content_type(self) -> HeaderValue {
        if self == Self::Text {
            const { HeaderValue::from_static("text/plain; charset=utf-8") }
        } else {
            const { HeaderValue::from_static("application/json") }
        }
    }
}

#[derive(Clone)]
pub struct Representation {
    pub content: Content,
    pub checksum: Checksum,
}

#[derive(Clone)]
pub enum Content {
    /// These bytes are too few to be charged to the budget.
    Small(Bytes),
    Budgeted(Arc<BudgetedBytes>),
}

impl From<Content> for Body {
    fn from(content: Content) -> Self {
        match content {
            Content::Small(bytes) => bytes.into(),
            Content::Budgeted(parts) => parts.into_body(),
        }
    }
}

impl Representation {
    pub fn small(bytes: Vec<u8>) -> Self {
        Self {
            checksum: in_hex(Sha256::new_with_prefix(&bytes)),
            content: Content::Small(bytes.into()),
        }
    }

    /// Drops the bytes and keeps the checksum, which is all that a 304 needs.
    pub fn without_content(self) -> Self {
        Self { content: Content::Small(Bytes::new()), ..self }
    }
}

fn in_hex(hasher: Sha256) -> Checksum {
    let mut checksum = [0; 64];
    hex::encode_to_slice(hasher.finalize(), &mut checksum).expect("32 bytes make 64 digits");
    checksum
}

/// Returns the checksum that [`Renderer::json`] would give, without keeping the bytes.
pub fn checksum_of(value: &impl Serialize) -> Option<Checksum> {
    let interrupt = Interrupt::default();
    hashed(io::sink(), &interrupt, |output| json_line(output, value))
        .ok()
        .map(|(_, checksum)| checksum)
}

/// A renderer makes answers of any size. It gives up if the budget is spent, or if nobody waits for
/// the answer any longer.
#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub budget: &'a Budget,
    pub interrupt: &'a Interrupt,
}

impl Renderer<'_> {
    /// Renders a value as one line of JSON.
    pub fn json(self, value: &impl Serialize) -> Result<Representation, Problem> {
        finish(hashed(self.budget.buffer(), self.interrupt, |output| json_line(output, value)))
    }

    pub fn compressed_json(self, value: &impl Serialize) -> Result<Representation, Problem> {
        let encoder = GzEncoder::new(self.budget.buffer(), Compression::fast());
        let written = hashed(encoder, self.interrupt, |output| json_line(output, value));
        finish(written.and_then(|(encoder, checksum)| Ok((encoder.finish()?, checksum))))
    }

    pub fn lines(
        self,
        mut lines: impl Iterator<Item: std::fmt::Display>,
    ) -> Result<Representation, Problem> {
        finish(hashed(self.budget.buffer(), self.interrupt, |output| {
            lines.try_for_each(|line| writeln!(output, "{line}"))
        }))
    }
}

fn json_line(output: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *output, value)?;
    output.write_all(b"\n")
}

fn finish(written: io::Result<(BudgetedBytes, Checksum)>) -> Result<Representation, Problem> {
    let (parts, checksum) = written.map_err(|error| match error.kind() {
        io::ErrorKind::FileTooLarge => Code::LimitExceeded.because(format_args!(
            "the answer would pass the limit of {} MiB; ask for fewer producers at a time with `lookup`",
            LIMIT >> 20
        )),
        _ => Code::Busy.because("other large answers are being sent; try again"),
    })?;
    Ok(Representation { content: Content::Budgeted(parts.into()), checksum })
}

/// Lets `write` write to `output`, and returns that with the checksum of what was written.
fn hashed<'a, W: Write>(
    output: W,
    interrupt: &'a Interrupt,
    write: impl FnOnce(&mut BufWriter<Hashing<'a, W>>) -> io::Result<()>,
) -> io::Result<(W, Checksum)> {
    let hashing = Hashing { output, interrupt, hasher: Sha256::new(), length: 0 };
    let mut buffered = BufWriter::with_capacity(PART_BYTES, hashing);
    write(&mut buffered)?;
    let Hashing { output, hasher, .. } =
        buffered.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok((output, in_hex(hasher)))
}

/// A writer that hashes what passes through it, and that fails at [`LIMIT`] or on an interrupt.
struct Hashing<'a, W> {
    output: W,
    interrupt: &'a Interrupt,
    hasher: Sha256,
    length: usize,
}

impl<W: Write> Write for Hashing<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.length += bytes.len();
        if self.length > LIMIT {
            return Err(io::ErrorKind::FileTooLarge.into());
        } else if self.interrupt.is_raised() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        self.hasher.update(bytes);
        self.output.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
