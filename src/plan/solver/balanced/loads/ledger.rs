//! Who has too many places and who too few, and who rounds its share up.

use crate::plan::model::{Active, Measure, PerActive};
use crate::plan::solver::balanced::draft::Draft;
use crate::plan::solver::balanced::flow::Node;

pub struct Ledger<'d, 'a> {
    draft: &'d mut Draft<'a>,
    /// These consumers aim for the ceiling of their share.
    rounded_up: PerActive<bool>,
    /// This many more consumers must round up. The number is negative if too many have.
    ceilings_left: i64,
    vacancies: i64,
}

impl<'d, 'a> Ledger<'d, 'a> {
    pub fn new(draft: &'d mut Draft<'a>) -> Self {
        let (consumers, shares) = (draft.topology.consumers(), &draft.shares.load);
        let rounded_up: PerActive<_> = (consumers.clone())
            .map(|c| draft.load(c).min(shares[c].ceiling()) > shares[c].floor())
            .collect();
        let aims =
            consumers.clone().map(|c| i64::from(shares[c].floor() + u32::from(rounded_up[c])));
        let held = consumers.map(|consumer| i64::from(draft.load(consumer)));
        let places = draft.total(Measure::Load);
        let (ceilings_left, vacancies) = (places - aims.sum::<i64>(), places - held.sum::<i64>());
        Self { draft, rounded_up, ceilings_left, vacancies }
    }

    pub fn draft(&self) -> &Draft<'a> {
        self.draft
    }

    pub fn surplus(&self, node: Node) -> i64 {
        match node {
            Node::Consumer(consumer) => {
                let aim =
                    self.draft.shares.load[consumer].floor() + u32::from(self.rounded_up[consumer]);
                i64::from(self.draft.load(consumer)) - i64::from(aim)
            }
            Node::Vacancies => self.vacancies,
            Node::Rounding => -self.ceilings_left,
        }
    }

    pub fn is_rounded_up(&self, consumer: Active) -> bool {
        self.rounded_up[consumer]
    }

    pub fn can_round_up(&self, consumer: Active) -> bool {
        let share = self.draft.shares.load[consumer];
        !self.rounded_up[consumer] && share.ceiling() > share.floor()
    }

    pub fn has_ceilings_left(&self) -> bool {
        self.ceilings_left > 0
    }

    /// Tells whether one more place for this consumer would bring the pool closer to its shares.
    pub fn can_take(&self, consumer: Active) -> bool {
        self.surplus(Node::Consumer(consumer)) < 0
            || self.ceilings_left > 0 && self.can_round_up(consumer)
    }

    /// Tells whether one place fewer for this consumer would bring the pool closer to its shares.
    pub fn can_give(&self, consumer: Active) -> bool {
        let surplus = self.surplus(Node::Consumer(consumer));
        surplus > 0 || self.ceilings_left < 0 && self.rounded_up[consumer] && surplus == 0
    }

    /// Gives a place that is vacant, or whose holder [can give](Self::can_give) it, to a consumer
    /// that [can take](Self::can_take) it.
    pub fn hand_over(&mut self, producer: usize, place: usize, taker: Active) {
        let giver = self.draft.list(producer)[place];
        for party in [giver, taker] {
            if !party.is_vacant() && self.surplus(Node::Consumer(party)) == 0 {
                self.toggle_rounding(party);
            }
        }
        self.put(producer, place, taker);
    }

    /// Gives a place to `consumer`, and returns who had it.
    pub fn put(&mut self, producer: usize, place: usize, consumer: Active) -> Active {
        let replaced = self.draft.put(producer, place, consumer);
        self.vacancies += i64::from(consumer.is_vacant()) - i64::from(replaced.is_vacant());
        replaced
    }

    pub fn toggle_rounding(&mut self, consumer: Active) {
        self.ceilings_left += if self.rounded_up[consumer] { 1 } else { -1 };
        self.rounded_up[consumer] ^= true;
    }

    pub fn make_primary(&mut self, producer: usize, place: usize) {
        self.draft.promote(producer, place, 0);
    }
}
