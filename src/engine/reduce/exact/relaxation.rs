//! Lagrangian bounds.
//!
//! Give each requirement any price that is not negative. A test's *reduced cost* is its cost less the prices of what
//! it covers, and no cover costs less than the sum of all prices and all negative reduced costs. Good prices are
//! found by the volume algorithm (Barahona and Anbil 2000), which also estimates the best fractional cover.

use crate::engine::control::Effort;
use crate::engine::heuristic::lazy::{LazyQueue, Merit};
use crate::engine::reduce::redundancy::prune;
use crate::engine::suite::Suite;
use crate::matrix::Sequence;

/// The weight of the newest step in the running averages.
const BLEND: f64 = 0.1;
/// The step shrinks after this many tries in a row without a better bound.
const PATIENCE: u32 = 8;

/// Prices at which no reduced cost is negative: each test's cost is spread evenly, and the lowest share stands.
pub fn even_prices(suite: &Suite) -> Vec<f64> {
    lowest_offers(suite, |test| suite.costs[test] / suite.covers[test].len() as f64)
}

/// For each requirement, the lowest offer among its tests, or 0 if it has none.
fn lowest_offers(suite: &Suite, offer: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut lowest = vec![f64::INFINITY; suite.requirements];
    for (test, covers) in suite.covers.iter().enumerate() {
        let offer = offer(test);
        for &id in covers {
            let lowest = &mut lowest[id as usize];
            *lowest = if offer < *lowest { offer } else { *lowest };
        }
    }
    lowest.iter_mut().filter(|offer| offer.is_infinite()).for_each(|offer| *offer = 0.0);
    lowest
}

#[inline]
fn price_of(covers: &[u32], prices: &[f64]) -> f64 {
    // Four sums side by side, since each addition must wait for the one before it.
    let (fours, rest) = covers.as_chunks::<4>();
    let mut sums = [0.0; 4];
    fours.iter().for_each(|ids| (0..4).for_each(|lane| sums[lane] += prices[ids[lane] as usize]));
    rest.iter().fold((sums[0] + sums[1]) + (sums[2] + sums[3]), |sum, &id| sum + prices[id as usize])
}

/// Each test's reduced cost at these prices, and the bound that they give.
pub fn reduced_costs(suite: &Suite, prices: &[f64]) -> (Vec<f64>, f64) {
    let reduced: Vec<_> =
        suite.covers.iter().zip(&suite.costs).map(|(row, cost)| cost - price_of(row, prices)).collect();
    let bound = prices.iter().sum::<f64>() + reduced.iter().map(|cost| cost.min(0.0)).sum::<f64>();
    (reduced, bound)
}

/// A search for good prices.
#[derive(Clone)]
pub struct Ascent {
    /// The best so far.
    pub prices: Vec<f64>,
    /// The share of the gap to the goal that one step tries to close.
    pub pace: f64,
}

impl Ascent {
    /// Takes up to `steps` steps, or fewer if the bound reaches `cutoff`. `goal` is the cost of some cover.
    /// Returns how much of each test the best fractional cover seems to use.
    pub fn climb(&mut self, suite: &Suite, goal: f64, cutoff: f64, steps: usize, effort: &mut Effort) -> Vec<f64> {
        // Prices that differ a thousandfold must not move by the same amounts.
        let scales = lowest_offers(suite, |test| suite.costs[test]);
        let (mut usage, mut lack) = (vec![0.0; suite.len()], vec![0.0; suite.requirements]);
        let (mut direction, mut trial) = (lack.clone(), self.prices.clone());
        let (mut best, mut failures) = (f64::NEG_INFINITY, 0);
        for step in 0..steps {
            let blend = BLEND.max(1.0 / (step + 1) as f64);
            let mut bound: f64 = trial.iter().sum();
            lack.fill(1.0);
            for ((covers, cost), usage) in suite.covers.iter().zip(&suite.costs).zip(&mut usage) {
                let reduced = cost - price_of(covers, &trial);
                *usage *= 1.0 - blend;
                if reduced < 0.0 {
                    bound += reduced;
                    *usage += blend;
                    covers.iter().for_each(|&id| lack[id as usize] -= 1.0);
                }
            }
            if bound > best {
                if lack.iter().zip(&direction).map(|(new, old)| new * old).sum::<f64>() > 0.0 {
                    self.pace = (self.pace * 1.2).min(2.0);
                }
                (best, failures) = (bound, 0);
                self.prices.clone_from(&trial);
            } else if failures == PATIENCE {
                (self.pace, failures) = ((self.pace * 0.6).max(1e-5), 0);
            } else {
                failures += 1;
            }
            let mut length = 0.0;
            for (((direction, lack), &price), scale) in direction.iter_mut().zip(&lack).zip(&self.prices).zip(&scales) {
                *direction += blend * (lack - *direction);
                length += if price > 0.0 || *direction > 0.0 { scale * *direction * *direction } else { 0.0 };
            }
            effort.spend(suite.covers.items().len() / 2 + 4 * (suite.len() + suite.requirements));
            if best >= cutoff || length == 0.0 || effort.is_spent() {
                break;
            }
            let stride = self.pace * (goal - best) / length;
            for (((trial, price), direction), &scale) in trial.iter_mut().zip(&self.prices).zip(&direction).zip(&scales)
            {
                // A price above the cheapest coverer's cost cannot raise the bound.
                *trial = (price + stride * scale * direction).max(0.0).min(scale);
            }
        }
        usage
    }
}

/// A greedy cover that judges tests by reduced cost (Caprara, Fischetti and Toth 1999).
pub fn priced_cover(suite: &Suite, prices: &[f64], effort: &mut Effort) -> Vec<usize> {
    let mut is_covered = vec![false; suite.requirements];
    let mut merit = |test: usize, is_covered: &[bool]| {
        effort.spend(suite.covers[test].len() + 40);
        let new = suite.covers[test].iter().map(|&id| id as usize).filter(|&id| !is_covered[id]);
        let (count, reduced) = new.fold((0.0, suite.costs[test]), |(count, cost), id| (count + 1.0, cost - prices[id]));
        (count > 0.0).then(|| Merit(if reduced > 0.0 { -reduced / count } else { -reduced * count }))
    };
    let mut queue = LazyQueue::new(0..suite.len(), |test| merit(test, &is_covered));
    let (mut cover, mut uncovered) = (Vec::new(), suite.requirements);
    while uncovered > 0
        && let Some(test) = queue.pop(|test| merit(test, &is_covered))
    {
        for &id in &suite.covers[test] {
            uncovered -= usize::from(!std::mem::replace(&mut is_covered[id as usize], true));
        }
        cover.push(test);
    }
    prune(suite, &Sequence::default(), &cover)
}
