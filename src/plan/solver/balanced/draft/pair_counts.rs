//! How many lists start with each pair of consumers.

use hashbrown::HashMap;

use crate::plan::model::{Active, PerActive};

/// A primary's second choices fill one cache line. Only a primary of many lists needs the map,
/// whose scattered reads would otherwise take most of the time in a large pool.
pub struct PairCounts {
    rows: PerActive<Row>,
    overflow: HashMap<[Active; 2], u32>,
}

#[derive(Clone)]
#[repr(align(64))]
struct Row {
    seconds: [Active; 15],
    overflowed: u32,
}

impl PairCounts {
    pub fn new(consumers: usize) -> Self {
        Self {
            rows: PerActive::filled(
                Row { seconds: [Active::VACANT; 15], overflowed: 0 },
                consumers,
            ),
            overflow: HashMap::new(),
        }
    }

    pub fn count(&self, primary: Active, second: Active) -> u32 {
        let Some(row) = self.rows.get(primary).filter(|_| !second.is_vacant()) else {
            return 0;
        };
        let in_row = row.seconds.iter().map(|&other| u32::from(other == second)).sum();
        if row.overflowed == 0 {
            in_row
        } else {
            in_row + self.overflow.get(&[primary, second]).unwrap_or(&0)
        }
    }

    /// Counts one more list with this pair, or with a `change` of -1 one fewer.
    pub fn add(&mut self, primary: Active, second: Active, change: i32) {
        let row = &mut self.rows[primary];
        let (old, new) =
            if change > 0 { (Active::VACANT, second) } else { (second, Active::VACANT) };
        if let Some(slot) = row.seconds.iter_mut().find(|slot| **slot == old) {
            *slot = new;
        } else {
            self.add_to_overflow(primary, second, change);
        }
    }

    /// Changes the count of a pair by any amount.
    pub fn add_to_overflow(&mut self, primary: Active, second: Active, change: i32) {
        let of_pair = self.overflow.entry([primary, second]).or_default();
        for count in [&mut self.rows[primary].overflowed, of_pair] {
            *count = count.wrapping_add_signed(change);
        }
    }
}
