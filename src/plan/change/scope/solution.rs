//! What every scope hands to the finish.

use crate::plan::model::{Drift, Position};
use crate::plan::state::Roster;
use crate::pool::{Id, Warning};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// Only the producers that enrol get a list. No other list is read.
    Newcomers,
    /// The lists near a few consumers that changed are planned as a pool of their own.
    Region,
    /// Only the lists that consumers leave in an urgent drain, or come back to, are planned.
    StandIns,
    All,
}

pub struct Solution {
    pub scope: Scope,
    pub lists: Lists,
    /// Valid lists may have changed too, so that the lists owe nothing to stand-ins any more.
    pub is_rebalanced: bool,
    /// The lists leave this consumer so far from its share that the user should know.
    pub drift: Option<Drift>,
    /// What is amiss with the members. The newcomers' scope finds that from its counts, and so need
    /// not read the roster.
    pub about_members: Vec<Warning>,
    /// The warnings that only this scope can give.
    pub warnings: Vec<Warning>,
}

pub enum Lists {
    /// These sorted producers get these lists. The draft must have all the others already.
    Some(Vec<(Id, Vec<Position>)>),
    All(Roster),
}

impl Solution {
    pub fn new(scope: Scope, lists: Lists, about_members: Vec<Warning>) -> Self {
        Self {
            scope,
            lists,
            is_rebalanced: false,
            drift: None,
            about_members,
            warnings: Vec::new(),
        }
    }
}
