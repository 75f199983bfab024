//! The tests that cover the most within a budget.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::engine::bits::Bits;
use crate::engine::control::{Clock, Effort};
use crate::engine::heuristic::basket::Basket;
use crate::engine::heuristic::greedy;
use crate::engine::reduce::reduce_suite;
use crate::engine::suite::{Suite, others};
use crate::engine::{Metric, ReduceOptions};
use crate::matrix::Sequence;

/// A search gives up after this many tries for each test without a gain.
const IDLE_TRIES_PER_TEST: usize = 50;
/// A pick that covers this share is near enough to everything for an exact reduction to be worth trying.
const NEARLY_ALL: f64 = 0.95;

/// The choice of tests for one budget.
pub struct Shop<'a> {
    suite: &'a Suite<'a>,
    bits: &'a Bits,
    sequence: &'a Sequence,
    empty: Basket<'a>,
}

impl<'a> Shop<'a> {
    pub fn new(suite: &'a Suite<'a>, bits: &'a Bits, sequence: &'a Sequence, budget: f64) -> Self {
        // The slack lets 0.1 and 0.2 fit in 0.3.
        Self { suite, bits, sequence, empty: Basket::new(suite, bits, sequence, budget * (1.0 + 1e-12)) }
    }

    /// Greedy by ratio, or the one widest test and then greedy, which between them are never far from the best
    /// (Khuller, Moss and Naor 1999). Then, for up to `steps`, each shared prerequisite is tried as the start, and
    /// after that some tests are forced in or out and the rest refilled.
    pub fn pick(&self, steps: u64, clock: &Clock) -> Basket<'a> {
        let (mut effort, mut random) = (Effort::new(clock, steps), clock.random(0));
        let affordable = || (0..self.suite.len()).filter(|&test| self.empty.has_room_for(self.empty.dues.of(test)));
        let useful: Vec<_> = affordable().filter(|&test| !self.suite.covers[test].is_empty()).collect();
        let mut shared = affordable().filter(|&test| self.sequence.is_shared(test));
        let mut best = self.basket_from(&[], &mut effort);
        let Some(&widest) = useful.iter().rev().max_by_key(|&&test| self.suite.covers[test].len()) else { return best };
        let (mut start, mut idle_tries) = (vec![widest], 0);
        while (best.gain as usize) < self.suite.requirements {
            let trial = self.basket_from(&start, &mut effort);
            idle_tries = if trial.gain > best.gain { 0 } else { idle_tries + 1 };
            if (trial.gain, -trial.cost) >= (best.gain, -best.cost) {
                best = trial;
            }
            if idle_tries >= IDLE_TRIES_PER_TEST * useful.len() || effort.is_spent() {
                break;
            }
            if let Some(prerequisite) = shared.next() {
                start = vec![prerequisite];
                continue;
            }
            start.clone_from(&best.tests);
            start.shuffle(&mut random);
            start.truncate(start.len().saturating_sub(random.random_range(0..4)));
            for _ in 0..random.random_range(1..=2) {
                start.insert(0, useful[random.random_range(0..useful.len())]);
            }
        }
        best
    }

    /// The cheapest full cover instead, if the basket only just misses something and that cover fits.
    pub fn or_full_cover(&self, basket: Basket<'a>, clock: &Clock) -> Basket<'a> {
        let share = f64::from(basket.gain) / self.suite.requirements as f64;
        if !(NEARLY_ALL..1.0).contains(&share) {
            return basket;
        }
        let cover = reduce_suite(self.suite, self.sequence, &ReduceOptions::default(), clock);
        if self.empty.has_room_for(cover.cost) {
            self.basket_from(&cover.tests, &mut Effort::new(clock, 0))
        } else {
            basket
        }
    }

    /// The basket's tests, and whichever others the rest of the budget buys, in their original order.
    pub fn top_up(&self, mut basket: Basket) -> Vec<usize> {
        let mut rest = others(self.suite.len(), &basket.tests);
        rest.retain(|&test| basket.has_room_for(self.suite.costs[test]));
        for test in greedy::order(&basket.dues.charged(), self.bits, Metric::Ratio, rest) {
            basket.add(test);
        }
        basket.tests.sort_unstable();
        basket.tests
    }

    /// Each of `start` that fits and is of use, and then greedy by ratio.
    fn basket_from(&self, start: &[usize], effort: &mut Effort) -> Basket<'a> {
        let mut basket = self.empty.clone();
        start.iter().for_each(|&test| basket.add_if_useful(test));
        basket.fill(Metric::Ratio);
        effort.spend(basket.steps());
        basket
    }
}
