//! How many lists start with each pair of consumers.

use hashbrown::HashMap;

use crate::plan::topology::VACANT;

/// A primary's second choices fill one cache line. Only a primary of many lists needs the map,
/// whose scattered reads would otherwise take most of the time in a large pool.
pub struct Pairs {
    rows: Vec<Row>,
    overflow: HashMap<[u32; 2], u32>,
}

#[derive(Clone)]
#[repr(align(64))]
struct Row {
    seconds: [u32; 15],
    overflowed: u32,
}

impl Pairs {
    pub fn new(consumers: usize) -> Self {
        Self {
            rows: vec![Row { seconds: [VACANT; 15], overflowed: 0 }; consumers],
            overflow: HashMap::new(),
        }
    }

    pub fn count(&self, primary: u32, second: u32) -> u32 {
        let Some(row) = self.rows.get(primary as usize).filter(|_| second != VACANT) else {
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
    pub fn add(&mut self, primary: u32, second: u32, change: i32) {
        let row = &mut self.rows[primary as usize];
        let (old, new) = if change > 0 { (VACANT, second) } else { (second, VACANT) };
        if let Some(slot) = row.seconds.iter_mut().find(|slot| **slot == old) {
            *slot = new;
        } else {
            for count in [&mut row.overflowed, self.overflow.entry([primary, second]).or_default()]
            {
                *count = count.wrapping_add_signed(change);
            }
        }
    }
}
