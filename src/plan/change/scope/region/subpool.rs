//! A region as a pool of its own, and the test of its new lists.

use super::Obstacle;
use crate::plan::check::check_even;
use crate::plan::model::{Active, Groups, Model, ProducerMix};

/// Some lists, and all the consumers in them.
pub struct Region {
    /// The roster indices of the producers, sorted.
    pub producers: Vec<usize>,
    pub before: Groups<Active>,
    pub model: Model,
    /// No plan for the whole pool makes fewer moves. This is known only if all producers are alike.
    pub fewest_moves: Option<usize>,
}

impl Region {
    /// Accepts new lists if they keep the promises. Every consumer outside the region is near
    /// enough to its shares, so these lists decide for the whole pool.
    pub fn accept(&self, lists: &[Active]) -> Result<(), Obstacle> {
        if lists.contains(&Active::VACANT) {
            return Err(Obstacle::Vacancy);
        }
        if self.model.mix.as_ref().is_some_and(|mix| !self.keeps_locality(lists, mix)) {
            return Err(Obstacle::RemotePrimary);
        }
        if check_even(lists, &self.model).is_err() {
            return Err(Obstacle::Uneven);
        }
        if self.fewest_moves.is_some_and(|fewest| !self.only_moves(lists, fewest)) {
            return Err(Obstacle::NeedlessChange);
        }
        Ok(())
    }

    /// Tells whether the lists make exactly this many moves, and none is reordered without one.
    fn only_moves(&self, lists: &[Active], expected: usize) -> bool {
        let mut moves = 0;
        for (new, old) in lists.chunks_exact(self.model.topology.fanout).zip(self.before.iter()) {
            let entering = new.iter().filter(|member| !old.contains(member)).count();
            if entering == 0 && new != old {
                return false;
            }
            moves += entering;
        }
        moves == expected
    }

    /// With weights, even loads do not imply that as many primaries are local as can be. Each full
    /// site may miss that by one producer.
    fn keeps_locality(&self, lists: &[Active], mix: &ProducerMix) -> bool {
        let ProducerMix { demand, targets } = mix;
        let mut primaries = lists.iter().copied().step_by(self.model.topology.fanout).enumerate();
        let local = primaries.clone().filter(|&(producer, it)| demand.is_local(producer, it));
        let local: i64 = local.map(|(producer, _)| demand.weight(producer)).sum();
        let full_sites = targets.is_full.iter().filter(|&&is_full| is_full).count() as i64;
        (local - targets.local).abs() <= full_sites * demand.heaviest
            && primaries.all(|(producer, primary)| mix.may_lead(producer, primary))
    }
}
