//! Tells a client that has left from one that has only closed its sending side, as `nc` does.
//!
//! Both look the same until something is sent: the first answers that with a reset, and the next
//! write fails. Every answer begins with the same few bytes, so those are sent ahead, one at a time.

use std::io::IoSlice;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::io::AsyncWrite;
use tokio::time::{Sleep, sleep};

const START_OF_EVERY_ANSWER: &[u8] = b"HTTP/1.";
/// Each pause is four times the last, since nobody knows how long a reset takes to come.
const FIRST_PAUSE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct DepartureProbe {
    /// This many bytes of the next answer have been sent.
    sent_ahead: u8,
    pause: Option<Pin<Box<Sleep>>>,
}

impl DepartureProbe {
    /// Completes once it is certain that the client has left. No answer may be on its way.
    pub fn poll(&mut self, cx: &mut Context, mut stream: Pin<&mut impl AsyncWrite>) -> Poll<()> {
        while let Some(&byte) = START_OF_EVERY_ANSWER.get(usize::from(self.sent_ahead)) {
            if let Some(pause) = &mut self.pause {
                ready!(pause.poll_unpin(cx));
            }
            if !matches!(ready!(stream.as_mut().poll_write(cx, &[byte])), Ok(1)) {
                return Poll::Ready(());
            }
            self.pause = Some(Box::pin(sleep(FIRST_PAUSE * 4_u32.pow(self.sent_ahead.into()))));
            self.sent_ahead += 1;
        }
        Poll::Pending
    }

    /// Returns how many bytes at the start of a write have been sent already, if any have.
    pub fn skip(&mut self, parts: &[IoSlice]) -> Option<usize> {
        if self.sent_ahead == 0 {
            return None;
        }
        let length: usize = parts.iter().map(|part| part.len()).sum();
        let skipped = self.sent_ahead.min(length.try_into().unwrap_or(u8::MAX));
        (self.sent_ahead, self.pause) = (self.sent_ahead - skipped, None);
        Some(skipped.into())
    }
}
