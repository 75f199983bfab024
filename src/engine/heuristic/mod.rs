//! The rules that build a cover one choice at a time. Reduction runs one once; prioritization runs it again and again.

pub mod basket;
pub mod dominance;
pub mod greedy;
mod hgs;
mod k_way;
pub mod lazy;
#[cfg(test)]
mod tests;

use super::Metric;
use super::bits::Bits;
use super::control::{Clock, Progress};
use super::suite::{Suite, others};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Greedy,
    /// This many tests at a time.
    KWay(usize),
    Hgs,
    DelayedGreedy,
}

impl Rule {
    /// Tests that cover all that the suite does, in the order of their choosing. When time is up, greedy finishes.
    pub fn cover(self, suite: &Suite, metric: Metric, clock: &Clock) -> Vec<usize> {
        let bits = Bits::new(suite);
        let chosen = match self {
            Self::Greedy => Vec::new(),
            Self::KWay(k) => k_way::choose(suite, &bits, metric, k, clock),
            Self::Hgs => hgs::choose(suite, metric, clock),
            Self::DelayedGreedy => dominance::delayed_greedy(suite, metric, clock),
        };
        greedy::complete(suite, &bits, metric, chosen)
    }

    /// Every test, as one cover after another of the tests that are left. When time is up, greedy finishes.
    pub fn order(self, suite: &Suite, metric: Metric, clock: &Clock) -> Vec<usize> {
        let mut order = Vec::new();
        let mut left = Vec::from_iter(0..suite.len());
        while self != Self::Greedy && !clock.is_up() {
            let round = self.cover(&suite.subset(&left), metric, &clock.without_progress());
            if round.is_empty() {
                break;
            }
            order.extend(round.iter().map(|&index| left[index]));
            left = others(suite.len(), &order);
            clock.report(Progress::Chosen(order.len()));
        }
        order.extend(greedy::order(suite, &Bits::new(suite), metric, left));
        order
    }
}
