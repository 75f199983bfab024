//! The cheapest subset with the same coverage.

mod redundancy;

use super::bits::Bits;
use super::control::{Clock, Control};
use super::heuristic::greedy;
use super::options::{Objective, ReduceOptions};
use super::suite::Suite;
use crate::Result;
use crate::matrix::Matrix;
pub use redundancy::stand_ins;

/// The outcome of [`reduce`].
#[derive(Clone, Debug, PartialEq)]
pub struct Reduction {
    /// The kept tests, in their original order as far as prerequisites allow.
    pub tests: Vec<usize>,
    /// Their cost, or their number under [`Objective::Count`].
    pub cost: f64,
    /// No cover has a smaller [`cost`](Self::cost) than this.
    pub lower_bound: f64,
    /// Whether it is proven that no cover is cheaper.
    pub optimal: bool,
    /// Whether the time limit or an interrupt ended the work. The tests still cover everything.
    pub cut_short: bool,
}

impl Reduction {
    /// The tests that are not kept, dearest first.
    pub fn dropped(&self, matrix: &Matrix) -> Vec<usize> {
        let mut dropped = super::suite::others(matrix.tests().len(), &self.tests);
        dropped.sort_by(|&a, &b| matrix.tests()[b].cost.total_cmp(&matrix.tests()[a].cost));
        dropped
    }
}

/// Chooses tests that cover all that the suite covers, with their prerequisites.
pub fn reduce(matrix: &Matrix, options: &ReduceOptions, control: &Control) -> Result<Reduction> {
    options.check()?;
    let clock = Clock::start(control, options.time_limit);
    let suite = if options.objective == Objective::Time { Suite::timed(matrix) } else { Suite::counted(matrix) };
    let sequence = matrix.sequence();
    let chosen =
        greedy::complete(&suite.with_prerequisite_costs(sequence), &Bits::new(&suite), options.metric, Vec::new());
    let mut tests = redundancy::prune(&suite, sequence, &chosen);
    tests.sort_unstable();
    let cost = suite.cost_of(&tests);
    Ok(Reduction {
        tests: sequence.arrange(&tests),
        cost,
        lower_bound: 0.0,
        optimal: cost == 0.0,
        cut_short: clock.is_up(),
    })
}
