//! What each test costs, with those of its prerequisites that are not yet paid for.

use super::suite::Suite;
use crate::matrix::Sequence;

#[derive(Clone)]
pub(super) struct Dues<'a> {
    suite: &'a Suite<'a>,
    sequence: &'a Sequence,
    is_paid: Vec<bool>,
    dues: Vec<f64>,
    /// The tests that walks have visited. Past [`visit_limit`], dues are only estimates.
    pub visits: usize,
}

/// Long chains make exact dues quadratic, so walks along the sequence stop after this many visits.
pub(super) fn visit_limit(suite: &Suite) -> usize {
    200_000 + 16 * suite.len()
}

impl<'a> Dues<'a> {
    /// With nothing paid.
    pub fn new(suite: &'a Suite<'a>, sequence: &'a Sequence) -> Self {
        let mut dues =
            Self { suite, sequence, is_paid: vec![false; suite.len()], dues: suite.costs.clone(), visits: 0 };
        sequence.arrange(&Vec::from_iter(0..suite.len())).into_iter().for_each(|test| dues.reckon(test));
        Self { visits: 0, ..dues }
    }

    pub fn of(&self, test: usize) -> f64 {
        self.dues[test]
    }

    pub fn is_paid(&self, test: usize) -> bool {
        self.is_paid[test]
    }

    /// The suite as a heuristic should judge it.
    pub fn charged(&self) -> Suite<'a> {
        self.suite.with_costs(self.dues.clone())
    }

    /// Those of the tests and their prerequisites that are not paid for, in running order.
    pub fn unpaid(&mut self, tests: &[usize]) -> Vec<usize> {
        let unpaid = self.sequence.arrange_among(tests, |test| !self.is_paid[test]);
        self.visits += unpaid.len() * usize::from(!self.sequence.is_empty());
        unpaid
    }

    /// Pays for what [`unpaid`](Self::unpaid) gave, and returns the other tests that this makes cheaper.
    pub fn pay(&mut self, tests: &[usize]) -> Vec<usize> {
        for &test in tests {
            (self.is_paid[test], self.dues[test]) = (true, 0.0);
        }
        let is_needed = |&test: &usize| self.sequence.dependents(test).any(|later| !self.is_paid[later]);
        if self.visits > visit_limit(self.suite) || !tests.iter().any(is_needed) {
            return Vec::new();
        }
        let mut cheaper = self.sequence.downstream(tests);
        self.visits += cheaper.len();
        cheaper.retain(|&test| !self.is_paid[test]);
        cheaper.iter().for_each(|&test| self.reckon(test));
        cheaper
    }

    /// The dues of the test's prerequisites must be up to date.
    fn reckon(&mut self, test: usize) {
        let lacking = || self.sequence.prerequisites(test).filter(|&before| !self.is_paid[before]);
        // Two prerequisites may share an ancestor, which only a walk counts once.
        self.dues[test] = if lacking().nth(1).is_some() && self.visits <= visit_limit(self.suite) {
            let unpaid = self.unpaid(&[test]);
            self.suite.cost_of(&unpaid)
        } else {
            self.suite.costs[test] + lacking().map(|before| self.dues[before]).fold(0.0, f64::max)
        };
    }
}
