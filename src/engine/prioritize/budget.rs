//! The tests that cover the most within a budget.

use rand::RngExt;
use rand::seq::SliceRandom;

use crate::engine::bits::{Bits, Covered};
use crate::engine::control::{Clock, Effort};
use crate::engine::heuristic::greedy;
use crate::engine::heuristic::lazy::{LazyQueue, Merit};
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
    /// With each test charged for its prerequisites.
    judged: Suite<'a>,
    bits: Bits,
    sequence: &'a Sequence,
    budget: f64,
}

/// Tests that fit the budget, with their prerequisites.
pub struct Basket {
    tests: Vec<usize>,
    holds: Vec<bool>,
    covered: Covered,
    gain: u32,
    cost: f64,
}

impl<'a> Shop<'a> {
    pub fn new(suite: &'a Suite<'a>, sequence: &'a Sequence, budget: f64) -> Self {
        // The slack lets 0.1 and 0.2 fit in 0.3.
        let budget = budget * (1.0 + 1e-12);
        Self { suite, judged: suite.with_prerequisite_costs(sequence), bits: Bits::new(suite), sequence, budget }
    }

    /// Greedy by ratio, or the one widest test and then greedy, which between them are never far from the best
    /// (Khuller, Moss and Naor 1999). Then, for up to `steps`, some tests are forced in or out and the rest refilled.
    pub fn pick(&self, steps: u64, clock: &Clock) -> Basket {
        let (mut effort, mut random) = (Effort::new(clock, steps), clock.random(0));
        let is_useful = |&test: &usize| self.judged.costs[test] <= self.budget && !self.suite.covers[test].is_empty();
        let useful: Vec<_> = (0..self.suite.len()).filter(is_useful).collect();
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
    pub fn or_full_cover(&self, basket: Basket, clock: &Clock) -> Basket {
        let share = f64::from(basket.gain) / self.suite.requirements as f64;
        if !(NEARLY_ALL..1.0).contains(&share) {
            return basket;
        }
        let cover = reduce_suite(self.suite, self.sequence, &ReduceOptions::default(), clock);
        if cover.cost <= self.budget { self.basket_from(&cover.tests, &mut Effort::new(clock, 0)) } else { basket }
    }

    /// The basket's tests, and whichever others the rest of the budget buys, in their original order.
    pub fn top_up(&self, mut basket: Basket) -> Vec<usize> {
        let mut rest = others(self.suite.len(), &basket.tests);
        rest.retain(|&test| basket.cost + self.suite.costs[test] <= self.budget);
        greedy::order(&self.judged, &self.bits, Metric::Ratio, rest)
            .into_iter()
            .for_each(|test| self.add(&mut basket, test));
        basket.tests.sort_unstable();
        basket.tests
    }

    /// Each of `start` that fits and adds coverage, and then greedy by ratio.
    fn basket_from(&self, start: &[usize], effort: &mut Effort) -> Basket {
        let holds = vec![false; self.suite.len()];
        let mut basket = Basket { tests: Vec::new(), holds, covered: self.bits.nothing(), gain: 0, cost: 0.0 };
        effort.spend(100 + 2 * self.suite.len() + basket.covered.len());
        let mut merit = |test: usize, basket: &Basket| {
            if basket.holds[test] || basket.cost + self.suite.costs[test] > self.budget {
                return None;
            }
            effort.spend(2 * self.bits.steps_per_test() + 20);
            Merit::of(Metric::Ratio, self.bits.gain(test, &basket.covered), self.judged.costs[test])
        };
        for &test in start {
            if merit(test, &basket).is_some() {
                self.add(&mut basket, test);
            }
        }
        let mut queue = LazyQueue::new(0..self.suite.len(), |test| merit(test, &basket));
        while let Some(test) = queue.pop(|test| merit(test, &basket)) {
            self.add(&mut basket, test);
        }
        basket
    }

    /// Adds the test and its prerequisites, if they all fit.
    fn add(&self, basket: &mut Basket, test: usize) {
        let mut missing = if self.sequence.binds(test) { self.sequence.arrange(&[test]) } else { vec![test] };
        missing.retain(|&test| !basket.holds[test]);
        let cost = basket.cost + self.suite.cost_of(&missing);
        if cost <= self.budget {
            basket.cost = cost;
            for test in missing {
                basket.gain += self.bits.strike(test, &mut basket.covered);
                basket.holds[test] = true;
                basket.tests.push(test);
            }
        }
    }
}
