//! Greedy choice where tests bring their prerequisites, and a budget may limit them.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::Rule;
use super::lazy::{LazyQueue, Merit};
use crate::engine::Metric;
use crate::engine::bits::{Bits, Covered};
use crate::engine::control::Clock;
use crate::engine::dues::{Dues, visit_limit};
use crate::engine::suite::Suite;
use crate::matrix::Sequence;

/// The steps of one visit in a walk along the sequence.
const STEPS_PER_VISIT: usize = 30;
/// Each asking is a whole run of a rule.
const MOST_ASKINGS: usize = 32;

/// Tests that fit a budget, with their prerequisites.
#[derive(Clone)]
pub struct Basket<'a> {
    suite: &'a Suite<'a>,
    bits: &'a Bits,
    sequence: &'a Sequence,
    budget: f64,
    covered: Covered,
    is_out_of_reach: Vec<bool>,
    judgements: usize,
    family_visits: usize,
    pub dues: Dues<'a>,
    /// In running order.
    pub tests: Vec<usize>,
    pub gain: u32,
    pub cost: f64,
}

impl<'a> Basket<'a> {
    pub fn new(suite: &'a Suite<'a>, bits: &'a Bits, sequence: &'a Sequence, budget: f64) -> Self {
        let (covered, dues, tests) = (bits.nothing(), Dues::new(suite, sequence), Vec::new());
        Self {
            suite,
            bits,
            sequence,
            budget,
            covered,
            is_out_of_reach: vec![false; suite.len()],
            judgements: 0,
            family_visits: 0,
            dues,
            tests,
            gain: 0,
            cost: 0.0,
        }
    }

    /// One greedy cover, at any cost, in running order.
    pub fn cover(suite: &Suite, bits: &Bits, sequence: &Sequence, metric: Metric) -> Vec<usize> {
        let mut basket = Basket::new(suite, bits, sequence, f64::INFINITY);
        basket.fill(metric);
        basket.tests
    }

    /// The work that went into it.
    pub fn steps(&self) -> usize {
        let setting_up = 100 + 2 * self.suite.len() + self.covered.len();
        let judging = self.judgements * (2 * self.bits.steps_per_test() + 20);
        setting_up + judging + STEPS_PER_VISIT * (self.dues.visits + self.family_visits)
    }

    pub fn has_room_for(&self, cost: f64) -> bool {
        self.cost + cost <= self.budget
    }

    /// Adds the test and its prerequisites, if they all fit. Returns the tests that this makes cheaper.
    pub fn add(&mut self, test: usize) -> Vec<usize> {
        if self.is_out_of_reach[test] {
            return Vec::new();
        }
        let missing = self.dues.unpaid(&[test]);
        let cost = self.suite.cost_of(&missing);
        if !self.has_room_for(cost) {
            self.rule_out(test);
            return Vec::new();
        }
        self.cost += cost;
        self.gain += missing.iter().map(|&test| self.bits.strike(test, &mut self.covered)).sum::<u32>();
        self.tests.extend(&missing);
        self.dues.pay(&missing)
    }

    /// A test that does not fit never will, and nor will any that needs it. Noting that spares a walk for each.
    fn rule_out(&mut self, test: usize) {
        let mut pending = vec![test];
        while let Some(test) = pending.pop() {
            if !std::mem::replace(&mut self.is_out_of_reach[test], true) {
                pending.extend(self.sequence.dependents(test));
            }
        }
    }

    /// Adds the test if it covers something new, or opens the way to tests that do.
    pub fn add_if_useful(&mut self, test: usize) {
        if self.merit(test, Metric::Ratio).is_some() {
            self.add(test);
        }
    }

    /// Adds the best test, again and again, until none that fits covers anything new.
    pub fn fill(&mut self, metric: Metric) {
        let mut queue = LazyQueue::new(0..self.suite.len(), |test| self.merit(test, metric));
        while let Some(test) = queue.pop(|test| self.merit(test, metric)) {
            // The queue expects merits to fall, so one that rises is entered again.
            for cheaper in self.add(test) {
                self.merit(cheaper, metric).into_iter().for_each(|merit| queue.push(merit, cheaper));
            }
        }
    }

    /// Covers the rest by a rule that judges by fixed costs. The rule is asked again whenever a shared prerequisite
    /// has been paid for.
    pub fn fill_by(&mut self, rule: Rule, metric: Metric, clock: &Clock) {
        for askings_left in (0..MOST_ASKINGS).rev() {
            let is_new = |id: &u32| !Bits::holds(&self.covered, *id as usize);
            let covers = self.suite.covers.iter().map(|row| row.iter().copied().filter(is_new)).collect();
            let rest = Suite { covers: Cow::Owned(covers), ..self.dues.charged() };
            let may_ask_again = askings_left > 0 && !clock.is_up();
            let changes_dues = |test: usize| {
                let start = self.tests.len();
                self.add(test);
                may_ask_again && self.tests[start..].iter().any(|&test| self.sequence.is_shared(test))
            };
            if !rule.cover(&rest, metric, &clock.without_progress()).into_iter().any(changes_dues) {
                break;
            }
        }
    }

    fn merit(&mut self, test: usize, metric: Metric) -> Option<Merit> {
        if self.dues.is_paid(test) || self.is_out_of_reach[test] || !self.has_room_for(self.suite.costs[test]) {
            return None;
        }
        self.judgements += 1;
        let alone = Merit::of(metric, self.bits.gain(test, &self.covered), self.dues.of(test));
        let heads_family = metric == Metric::Ratio && self.sequence.is_shared(test);
        if heads_family && self.family_visits <= visit_limit(self.suite) {
            alone.max(self.family_merit(test))
        } else {
            alone
        }
    }

    /// The best ratio of a shared prerequisite together with some of the tests that need it. A dear set-up may be
    /// worth no one test, and yet be well worth fifty.
    fn family_merit(&mut self, head: usize) -> Option<Merit> {
        let mut members = self.sequence.downstream(&[head]).split_off(1);
        self.family_visits += members.len();
        self.judgements += 2 * members.len();
        let extra = |test: usize| (self.dues.of(test) - self.dues.of(head)).max(self.suite.costs[test]);
        let (mut covered, mut cost, mut best) = (self.covered.clone(), self.dues.of(head), None);
        let mut gain = self.bits.strike(head, &mut covered);
        members
            .sort_by_cached_key(|&test| Reverse(Merit::of(Metric::Ratio, self.bits.gain(test, &covered), extra(test))));
        for test in members {
            if self.has_room_for(cost + extra(test))
                && let new @ 1.. = self.bits.strike(test, &mut covered)
            {
                (gain, cost) = (gain + new, cost + extra(test));
                best = best.max(Merit::of(Metric::Ratio, gain, cost));
            }
        }
        best
    }
}
