//! The restores and the last retirement of a pool. A restore leaves a gap in the version numbers,
//! and either one outdates what producers said before it.

use super::{Millis, Version};

/// A version, and a time at which it was made or reported.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moment {
    pub version: Version,
    pub at: Millis,
}

/// The generation with which a pool goes on after its database went back to an earlier state.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Restore {
    pub generation: Moment,
    /// The last generation that survived. It is version 0 if the database lacked the pool.
    pub to: Moment,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Breaks {
    /// The oldest comes first.
    pub restores: Vec<Restore>,
    pub retirement: Option<Moment>,
}

impl Restore {
    /// Chooses the version of a restore, which must be above all that the lost history can have
    /// had.
    ///
    /// The clock is all that two restores of one backup do not share. No pool makes a generation
    /// every microsecond, so its versions never catch up with the microseconds since 1970.
    pub fn version_at(now: Millis, highest_known: Version) -> Version {
        now.saturating_mul(1000).max(highest_known.saturating_add(1))
    }

    fn lost_versions(&self) -> i64 {
        self.generation.version - self.to.version - 1
    }
}

/// The numbering of versions.
impl Breaks {
    pub const NONE: &Self = &Self { restores: Vec::new(), retirement: None };

    /// Returns the restore in whose gap a version lies.
    pub fn that_lost(&self, version: Version) -> Option<&Restore> {
        self.restores.iter().find(|it| it.to.version < version && version < it.generation.version)
    }

    /// Returns the newest version up to this one that exists, or 0.
    pub fn at_or_before(&self, version: Version) -> Version {
        self.that_lost(version).map_or(version, |restore| restore.to.version)
    }

    pub fn previous(&self, version: Version) -> Version {
        self.at_or_before(version - 1)
    }

    pub fn next(&self, version: Version) -> Version {
        let next = version.saturating_add(1);
        self.that_lost(next).map_or(next, |restore| restore.generation.version)
    }

    /// Counts the generations up to a version.
    pub fn count_up_to(&self, version: Version) -> i64 {
        let version = self.at_or_before(version);
        let earlier = self.restores.iter().take_while(|it| it.generation.version <= version);
        version - earlier.map(Restore::lost_versions).sum::<i64>()
    }

    /// Returns the version of the `n`th generation, counting from 1.
    pub fn nth(&self, n: i64) -> Version {
        let skip = |version, restore: &Restore| match version > restore.to.version {
            true => version + restore.lost_versions(),
            false => version,
        };
        self.restores.iter().fold(n, skip)
    }
}

/// What a producer's report is still worth.
impl Breaks {
    pub fn last_restore(&self) -> Option<Moment> {
        Some(self.restores.last()?.generation)
    }

    /// Tells whether a report is of a lost version, or its producer may have run one since.
    pub fn casts_doubt_on(&self, report: Moment) -> bool {
        self.that_lost(report.version).is_some()
            || self.last_restore().is_some_and(|restore| report.precedes(restore))
    }

    /// Tells whether a report was made to an earlier pool of this name.
    pub fn has_retired(&self, report: Moment) -> bool {
        self.retirement.is_some_and(|retirement| report.precedes(retirement))
    }
}

impl Moment {
    fn precedes(self, other: Self) -> bool {
        self.version < other.version && self.at <= other.at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_numbering_skips_every_gap() {
        let restore = |(to, version)| Restore {
            generation: Moment { version, at: 0 },
            to: Moment { version: to, at: 0 },
        };
        let restores = [(0, 10), (12, 50), (50, 51), (52, 90)].map(restore).into();
        let (breaks, versions) =
            (Breaks { restores, retirement: None }, [0, 10, 11, 12, 50, 51, 52, 90, 91]);
        for (&[before, version], n) in versions.array_windows().zip(1..) {
            assert_eq!((breaks.nth(n), breaks.count_up_to(version)), (version, n));
            assert_eq!((breaks.previous(version), breaks.next(before)), (before, version));
        }
        for version in 0..=91 {
            assert_eq!(breaks.that_lost(version).is_none(), versions.contains(&version));
        }
    }
}
