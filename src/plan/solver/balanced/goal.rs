//! What a plan of `balanced` is to achieve.

pub enum Goal {
    /// Make the loads and the primaries even, by the fewest moves.
    Balance(Precision),
    /// Make every list valid, and change none that is valid already. Only the `relocated`
    /// producers, which are sorted, may get a primary in their new zone.
    Mend { relocated: Vec<usize> },
}

/// How near to its share a load must come. It matters only where producers have weights, so that no
/// load can be exact.
#[derive(Clone, Copy)]
pub enum Precision {
    /// Each load comes as near as the producers' weights allow.
    Least,
    /// Each load stays within a band that is wide enough to spare most moves.
    Usual,
    /// The usual band is widened by the thousandths by which producers' weights have changed.
    Absorbing(i64),
    /// Measured weights change all day, and are only about right. So the band for primaries is
    /// narrower above the share, where it decides the peak, and that for loads is wider.
    Measured,
}
