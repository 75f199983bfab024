//! Prerequisites, as a plain covering problem sees them.

use std::borrow::Cow;

use crate::engine::suite::Suite;
use crate::matrix::{Lists, Sequence};

/// Carrying copies requirements along a chain, so it stops once the copies are this many.
const MOST_CARRIED: usize = 1 << 22;

/// The covers that have all of `paid` and none of `banned`.
pub struct Case {
    pub paid: Vec<usize>,
    pub banned: Vec<usize>,
    pub bound: f64,
}

/// A suite without prerequisites whose cheapest cover costs no more than that of a [`Case`], the paid tests aside.
pub struct Relaxed {
    pub suite: Suite<'static>,
    /// Whether each test is folded into the one test that needs it.
    is_carried: Vec<bool>,
}

impl Case {
    /// Paid tests are free, and banned ones cover nothing. A test carries the cost and coverage of each prerequisite
    /// that is its alone, which loses nothing, so only shared ones are ignored. `None` if something cannot be covered.
    pub fn relax(&self, suite: &Suite, sequence: &Sequence) -> Option<Relaxed> {
        let mut costs = suite.costs.clone();
        let mut rows: Vec<Cow<[u32]>> = suite.covers.iter().map(Cow::Borrowed).collect();
        let (mut is_carried, mut copied) = (vec![false; suite.len()], 0);
        self.paid.iter().for_each(|&test| costs[test] = 0.0);
        for test in sequence.arrange(&Vec::from_iter(0..suite.len())) {
            for before in sequence.prerequisites(test).filter(|&before| !sequence.is_shared(before)) {
                if copied < MOST_CARRIED {
                    copied += rows[test].len() + rows[before].len();
                    (is_carried[before], costs[test]) = (true, costs[test] + costs[before]);
                    rows[test] = [&*rows[test], &*rows[before]].concat().into();
                }
            }
        }
        self.banned.iter().for_each(|&test| rows[test] = Cow::Borrowed(&[]));
        let mut covers = Lists::default();
        rows.into_iter().for_each(|row| covers.push_set(&mut row.into_owned()));
        let suite = Suite { covers: Cow::Owned(covers), requirements: suite.requirements, costs };
        (!suite.coverer_counts().contains(&0)).then_some(Relaxed { suite, is_carried })
    }
}

impl Relaxed {
    /// These tests and all that they carry, sorted.
    pub fn unpack(&self, mut tests: Vec<usize>, sequence: &Sequence) -> Vec<usize> {
        let mut is_in = vec![false; self.suite.len()];
        while let Some(test) = tests.pop() {
            if !std::mem::replace(&mut is_in[test], true) {
                tests.extend(sequence.prerequisites(test).filter(|&before| self.is_carried[before]));
            }
        }
        (0..is_in.len()).filter(|&test| is_in[test]).collect()
    }
}
