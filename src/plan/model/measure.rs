//! The two things that are shared out evenly.

/// What a consumer is measured by.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Measure {
    Load,
    Primaries,
}

impl Measure {
    pub const BOTH: [Self; 2] = [Self::Load, Self::Primaries];

    pub fn other(self) -> Self {
        if self == Self::Load { Self::Primaries } else { Self::Load }
    }
}
