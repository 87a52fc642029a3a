//! The bytes of an answer, with the checksum that every validator is made from.

use std::io::{self, Read};

use bytes::Bytes;
use flate2::{Compression, bufread::GzEncoder};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Error;

/// Ten million places with the longest ids would make a table of 5 GB.
pub const LIMIT: usize = 512 << 20;

#[derive(Clone)]
pub struct Body {
    pub bytes: Bytes,
    /// The SHA-256 of the uncompressed bytes, in hex.
    pub checksum: [u8; 64],
}

impl Body {
    pub fn new(bytes: Vec<u8>) -> Self {
        let mut checksum = [0; 64];
        hex::encode_to_slice(Sha256::digest(&bytes), &mut checksum)
            .expect("32 bytes make 64 digits");
        Self { checksum, bytes: bytes.into() }
    }

    pub fn compressed(self) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        let compression =
            GzEncoder::new(&self.bytes[..], Compression::fast()).read_to_end(&mut bytes);
        compression.map_err(|error| Error::Bug(error.to_string()))?;
        Ok(Self { bytes: bytes.into(), ..self })
    }

    /// One line of JSON.
    pub fn json(value: &impl Serialize) -> Result<Self, Error> {
        let mut output = Bounded(Vec::with_capacity(256));
        serde_json::to_writer(&mut output, value).map_err(|_| Error::AnswerTooLarge)?;
        output.0.push(b'\n');
        Ok(Self::new(output.0))
    }
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.0.len() + bytes.len() >= LIMIT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
