//! Turns a measurement into weights, so that only proportions count and noise changes nothing.
//!
//! A weight of 1 stands for a typical producer. So one that has never been measured can go on
//! counting with its declared weight.

use super::state::{Plan, Traffic};
use crate::pool::{Cases, Id, Measurement, Percent, Warning, Weight, quoted};

/// A weight stays as it is unless its figure is off by more than this part of it.
const DEAD_BAND: Percent = Percent::new(20);
/// A producer that sends nothing has this weight, since it may start at any time.
const IDLE_WEIGHT: f64 = 0.01;
/// A measurement must have figures for this many percent of the roster.
const LEAST_COVERAGE: usize = 80;
const MOST_ROUNDS: usize = 6;

/// The weights that are in force after a measurement.
pub struct Weighing {
    pub traffic: Traffic,
    pub warnings: Vec<Warning>,
}

/// A measurement that misses this much is more likely a broken query than the truth.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "only {measured} of the {producers} producers have a figure, and {LEAST_COVERAGE}% must; {hint}"
)]
pub struct TooFewMeasured {
    measured: usize,
    producers: usize,
    hint: String,
}

/// One producer that has a figure now, or had one before.
struct Measured<'a> {
    id: &'a Id,
    figure: Option<f64>,
    declared: Weight,
    weight: Weight,
    /// Its weight is still the declared one.
    is_new: bool,
}

impl Weighing {
    pub fn of(plan: &Plan, measurement: &Measurement) -> Result<Self, TooFewMeasured> {
        let producers = plan.producers_weighed().filter_map(|(id, producer, weight)| {
            let figure = measurement.of(id.as_str());
            let (declared, is_new) = (producer.weight, plan.measured_weight(id).is_none());
            (figure.is_some() || !is_new).then_some(Measured {
                id,
                figure,
                declared,
                weight,
                is_new,
            })
        });
        let mut producers = Vec::from_iter(producers);
        let figures = Vec::from_iter(producers.iter().filter_map(|producer| producer.figure));
        let strangers = strangers(plan, measurement);
        if 100 * figures.len() < LEAST_COVERAGE * plan.roster.len() {
            return Err(TooFewMeasured::new(plan, measurement, figures.len(), &strangers));
        }
        let what = "these are not in the roster, so their figures were left out";
        let mut warnings = Vec::from_iter(strangers.warning("unknown_producers", what));

        let largest = figures.into_iter().fold(0.0, f64::max);
        if largest == 0.0 {
            let detail = "no producer sends anything, so the weights stay as they are";
            warnings.push(Warning::new("no_traffic", detail));
            return Ok(Self { traffic: plan.traffic.clone(), warnings });
        }
        // Against the largest, no figure is so great that dividing it by a weight could overflow.
        producers.iter_mut().flat_map(|it| &mut it.figure).for_each(|figure| *figure /= largest);
        // New weights can shift the unit by a hair, and the same figures again must change nothing.
        for _ in 0..MOST_ROUNDS {
            if !follow_figures(&mut producers) && !scale_typical_to_one(&mut producers) {
                break;
            }
        }
        let (ids, weights): (Vec<_>, Vec<_>) =
            producers.into_iter().map(|it| (it.id.clone(), it.weight)).unzip();
        Ok(Self { traffic: Traffic::of_ids(&ids).with_values(1, &weights), warnings })
    }
}

impl Measured<'_> {
    fn figure_if_sending(&self) -> Option<f64> {
        self.figure.filter(|&figure| figure > 0.0)
    }
}

/// Corrects each weight that is outside the dead band, and tells whether there was one.
///
/// If so, a first figure is taken as it is too. A declared weight that stayed might be at the very
/// edge of the band, where the least noise would change it.
fn follow_figures(producers: &mut [Measured]) -> bool {
    // The median is the unit under which most weights are right already, whatever a few hosts do.
    let units =
        producers.iter().filter_map(|it| Some(it.figure_if_sending()? / it.weight.as_f64()));
    let Some(unit) = median(units) else { return false };
    let measured = |producer: &Measured| Some(weight_of(producer.figure? / unit));
    let is_off =
        |it: &Measured| measured(it).is_some_and(|new| !is_within_dead_band(new, it.weight));
    if !producers.iter().any(is_off) {
        return false;
    }
    for producer in producers.iter_mut().filter(|it| it.is_new || is_off(it)) {
        (producer.weight, producer.is_new) = (measured(producer).unwrap_or(producer.weight), false);
    }
    true
}

/// The unit follows the fleet, and so can creep. Once the typical sender is outside the dead band
/// around its declared weight, this scales all weights back in proportion, and returns true.
fn scale_typical_to_one(producers: &mut [Measured]) -> bool {
    let senders = producers.iter().filter(|producer| producer.figure_if_sending().is_some());
    let typical = median(senders.map(|it| it.weight.as_f64() / it.declared.as_f64()));
    let has_crept = |&typical: &f64| !is_within_dead_band(Weight::nearest_to(typical), Weight::ONE);
    let Some(typical) = typical.filter(has_crept) else { return false };
    producers.iter_mut().for_each(|it| it.weight = weight_of(it.weight.as_f64() / typical));
    true
}

fn weight_of(typical_producers: f64) -> Weight {
    Weight::nearest_to(typical_producers.max(IDLE_WEIGHT))
}

fn is_within_dead_band(weight: Weight, reference: Weight) -> bool {
    let [weight, reference] = [weight, reference].map(|it| it.thousandths() as i64);
    (weight - reference).abs() <= DEAD_BAND.of(reference)
}

/// Returns the lower of the two numbers in the middle, if there are two.
fn median(numbers: impl Iterator<Item = f64>) -> Option<f64> {
    let mut numbers = Vec::from_iter(numbers);
    let middle = numbers.len().checked_sub(1)? / 2;
    Some(*numbers.select_nth_unstable_by(middle, f64::total_cmp).1)
}

fn strangers(plan: &Plan, measurement: &Measurement) -> Cases {
    let mut strangers = Cases::default();
    let names = measurement.figures().map(|(name, _)| name);
    for name in names.filter(|name| plan.roster_index(name).is_none()) {
        strangers.add(quoted(name));
    }
    strangers
}

impl TooFewMeasured {
    fn new(plan: &Plan, measurement: &Measurement, measured: usize, strangers: &Cases) -> Self {
        let missing = plan.roster.iter().filter(|id| measurement.of(id.as_str()).is_none());
        let missing = Cases::of_names(missing).in_words().unwrap_or_default();
        let hint = match strangers.in_words() {
            Some(names) => {
                format!("there is none for {missing}, and no producer is called {names}")
            }
            None => format!("there is none for {missing}"),
        };
        Self { measured, producers: plan.roster.len(), hint }
    }
}
