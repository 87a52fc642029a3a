//! The setting `health` says when a consumer that reporters see down is taken out, and when it
//! comes back.

use serde::Serialize;

use super::percent::Percent;
use super::period::Period;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Health {
    /// A consumer is taken out once it has been down for this long.
    pub after: Period,
    /// It comes back once it has been up for this long.
    pub back: Period,
    /// At least this many reporters must see it down.
    pub reporters: usize,
    /// At most this part of the pool's weight may be out.
    pub max_down: Percent,
}

impl Default for Health {
    fn default() -> Self {
        Self {
            after: Period::seconds(10),
            back: Period::seconds(60),
            reporters: 1,
            max_down: Percent::new(35),
        }
    }
}
