//! What a search optimises.
//!
//! Every fitness has one form: the weight still uncovered, summed over the cost of the run, as a share of the most
//! that it could be. They differ in what is covered, in costs, in weights and in when coverage starts to count.

use crate::engine::Fitness;
use crate::engine::bits::Bits;
use crate::engine::suite::Suite;
use crate::matrix::{Faults, Matrix};
use crate::{Error, Result};

/// Severities are scaled to whole numbers up to this, so that sums of them are exact.
const SEVERITY_SCALE: f64 = (1u64 << 30) as f64;

pub struct Goal<'a> {
    pub suite: Suite<'a>,
    /// Whole numbers. `None` if each requirement weighs 1.
    pub weights: Option<Vec<f64>>,
    /// The share of its own cost for which a test's coverage already counts.
    pub credit: f64,
    /// The weight of all requirements, and that times the cost of all tests.
    total_weight: f64,
    worst_delay: f64,
}

impl<'a> Goal<'a> {
    pub fn new(matrix: &'a Matrix, faults: Option<&'a Faults>, fitness: Fitness) -> Result<Self> {
        let faults = || faults.ok_or_else(|| Error::Usage("this --fitness counts faults, so it needs --faults".into()));
        let (suite, weights, credit) = match fitness {
            Fitness::Ce => (Suite::timed(matrix), None, 0.0),
            Fitness::Aprc => (Suite::counted(matrix), None, 0.5),
            Fitness::Apfd => (Suite::counted(faults()?.matrix()), None, 0.5),
            Fitness::Apfdc => {
                let severities = faults()?.severities();
                let largest = severities.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
                let whole = |severity: &f64| (severity / largest * SEVERITY_SCALE).round().max(1.0);
                (Suite::timed(faults()?.matrix()), Some(severities.iter().map(whole).collect::<Vec<_>>()), 0.5)
            }
        };
        let total_weight = weights.as_ref().map_or(suite.requirements as f64, |weights| weights.iter().sum());
        Ok(Self { worst_delay: total_weight * suite.costs.iter().sum::<f64>(), suite, weights, credit, total_weight })
    }

    /// The goal for an order of only these tests.
    pub fn subset(&self, tests: &[usize]) -> Goal<'static> {
        Goal { suite: self.suite.subset(tests), weights: self.weights.clone(), ..*self }
    }

    pub fn weight(&self, requirement: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[requirement])
    }

    /// The fitness of an order, from the weighted sum of the times at which it covers things, and the weight that it
    /// covers.
    pub fn fitness(&self, delay: f64, covered: f64) -> f64 {
        if self.worst_delay > 0.0 { covered / self.total_weight - delay / self.worst_delay } else { 1.0 }
    }
}

/// Scores whole orders.
pub struct Judge<'a> {
    goal: &'a Goal<'a>,
    pub bits: &'a Bits,
    /// The number and the weight of the requirements that some test covers.
    coverable: u32,
    coverable_weight: f64,
}

impl<'a> Judge<'a> {
    pub fn new(goal: &'a Goal<'a>, bits: &'a Bits) -> Self {
        let counts = goal.suite.coverer_counts();
        let coverable = || (0..counts.len()).filter(|&id| counts[id] > 0);
        Self {
            goal,
            bits,
            coverable: coverable().count() as u32,
            coverable_weight: coverable().map(|id| goal.weight(id)).sum(),
        }
    }

    /// `covered` is scratch space from [`Bits::nothing`].
    pub fn fitness(&self, order: &[u32], covered: &mut [u64]) -> f64 {
        let Goal { suite, weights, credit, .. } = self.goal;
        let (costs, credit) = (&suite.costs[..], *credit);
        let run = move |(elapsed, delay): (f64, f64), test: usize, gain: f64| {
            let finish = elapsed + costs[test];
            (finish, delay + gain * (finish - credit * costs[test]))
        };
        let (_, delay) = match weights {
            None => {
                self.bits.fold(order, self.coverable, covered, move |sums, test, gain| run(sums, test, f64::from(gain)))
            }
            Some(weights) => {
                covered.fill(0);
                order.iter().map(|&test| test as usize).fold((0.0, 0.0), |sums, test| {
                    let new = suite.covers[test].iter().map(|&id| id as usize).filter(|&id| !Bits::holds(covered, id));
                    let gain = new.map(|id| weights[id]).sum();
                    self.bits.strike(test, covered);
                    run(sums, test, gain)
                })
            }
        };
        self.goal.fitness(delay, self.coverable_weight)
    }
}
