//! An order that covers requirements soonest.

use super::bits::Bits;
use super::control::{Clock, Control};
use super::heuristic::greedy;
use super::options::{Metric, PrioritizeOptions};
use super::suite::Suite;
use crate::Result;
use crate::matrix::{Faults, Matrix};

/// The outcome of [`prioritize`].
#[derive(Clone, Debug, PartialEq)]
pub struct Prioritization {
    /// Every test, or under a budget those that fit.
    pub order: Vec<usize>,
    /// The orders and moves that a search scored. A heuristic scores none.
    pub evaluations: u64,
    /// Whether the time limit or an interrupt ended the work.
    pub cut_short: bool,
}

/// Orders the tests. `faults` is needed only by a fitness that counts faults.
pub fn prioritize(
    matrix: &Matrix,
    _faults: Option<&Faults>,
    options: &PrioritizeOptions,
    control: &Control,
) -> Result<Prioritization> {
    options.check()?;
    let clock = Clock::start(control, options.time_limit);
    let order = options.budget.map_or_else(|| greedy_order(matrix), |budget| within_budget(matrix, budget));
    Ok(Prioritization { order, evaluations: 0, cut_short: clock.is_up() })
}

/// Every test as given, but after its prerequisites.
pub fn original_order(matrix: &Matrix) -> Vec<usize> {
    matrix.sequence().arrange(&Vec::from_iter(0..matrix.tests().len()))
}

/// Every test, by most new coverage for its cost, starting afresh each time that all is covered. No search is made.
pub fn greedy_order(matrix: &Matrix) -> Vec<usize> {
    let (suite, sequence) = (Suite::timed(matrix), matrix.sequence());
    let judged = suite.with_prerequisite_costs(sequence);
    sequence.arrange(&greedy::order(&judged, &Bits::new(&suite), Metric::Ratio, (0..suite.len()).collect()))
}

/// The tests that cover the most at a total cost of `budget` or less, in greedy order. What is left of the budget
/// goes to tests that add no coverage.
pub fn within_budget(matrix: &Matrix, budget: f64) -> Vec<usize> {
    let mut kept = Vec::new();
    for test in greedy_order(matrix) {
        let more = matrix.sequence().arrange(&[&kept[..], &[test]].concat());
        if matrix.cost_of(&more) <= budget {
            kept = more;
        }
    }
    kept
}
