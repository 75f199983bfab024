//! A matrix as the algorithms see it: costs and lists, without names.

use std::borrow::Cow;

use rand::{RngExt, SeedableRng};
use rustc_hash::FxHashMap;

use super::Random;
use crate::matrix::{Lists, Matrix};

#[derive(Clone, Debug)]
pub(super) struct Suite<'a> {
    /// Each test's requirements, sorted.
    pub covers: Cow<'a, Lists>,
    /// Every requirement's id is below this. Some ids may be covered by no test.
    pub requirements: usize,
    pub costs: Vec<f64>,
}

impl<'a> Suite<'a> {
    pub fn timed(matrix: &'a Matrix) -> Self {
        let costs = matrix.tests().iter().map(|test| test.cost).collect();
        Self { covers: Cow::Borrowed(matrix.rows()), requirements: matrix.requirement_count(), costs }
    }

    /// Every test costs 1.
    pub fn counted(matrix: &'a Matrix) -> Self {
        Self { costs: vec![1.0; matrix.tests().len()], ..Self::timed(matrix) }
    }

    pub fn len(&self) -> usize {
        self.costs.len()
    }

    pub fn cost_of(&self, tests: &[usize]) -> f64 {
        tests.iter().fold(0.0, |sum, &test| sum + self.costs[test])
    }

    pub fn with_costs(&self, costs: Vec<f64>) -> Suite<'_> {
        Suite { covers: Cow::Borrowed(&self.covers), requirements: self.requirements, costs }
    }

    /// Only these tests, in this order. Requirements keep their ids.
    pub fn subset(&self, tests: &[usize]) -> Suite<'static> {
        Suite {
            covers: Cow::Owned(tests.iter().map(|&test| self.covers[test].iter().copied()).collect()),
            requirements: self.requirements,
            costs: tests.iter().map(|&test| self.costs[test]).collect(),
        }
    }

    /// Each requirement's tests, sorted.
    pub fn coverers(&self) -> Lists {
        self.covers.transposed(self.requirements)
    }

    /// How many tests cover each requirement.
    pub fn coverer_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.requirements];
        self.covers.items().iter().for_each(|&requirement| counts[requirement as usize] += 1);
        counts
    }

    /// The suite with one requirement for each set of requirements that the same tests cover, and each one's summed
    /// weight. Requirements that no test covers are left out.
    pub fn merged(&self, weight: impl Fn(usize) -> f64) -> (Suite<'static>, Vec<f64>) {
        // A set of tests is known by a sum of random 128-bit numbers, so no two sets will ever be confused.
        let mut random = Random::seed_from_u64(0);
        let mut prints = vec![0u128; self.requirements];
        for covers in self.covers.iter() {
            let print: u128 = random.random();
            covers.iter().for_each(|&id| prints[id as usize] = prints[id as usize].wrapping_add(print));
        }
        let (mut classes, mut weights) = (FxHashMap::default(), Vec::new());
        let mut new_ids = vec![Lists::DROPPED; self.requirements];
        for (id, &print) in prints.iter().enumerate().filter(|&(_, &print)| print != 0) {
            let class = *classes.entry(print).or_insert_with(|| {
                new_ids[id] = weights.len() as u32;
                weights.push(0.0);
                weights.len() - 1
            });
            weights[class] += weight(id);
        }
        let mut covers = Lists::default();
        self.covers.iter().for_each(|row| covers.push_renamed(row, &new_ids));
        (Suite { covers: Cow::Owned(covers), requirements: weights.len(), costs: self.costs.clone() }, weights)
    }
}

/// The tests below `count` that are not among `tests`.
pub(super) fn others(count: usize, tests: &[usize]) -> Vec<usize> {
    let mut is_other = vec![true; count];
    tests.iter().for_each(|&test| is_other[test] = false);
    (0..count).filter(|&test| is_other[test]).collect()
}
