//! The cheapest subset with the same coverage.

mod exact;
mod redundancy;
#[cfg(test)]
mod tests;

use super::bits::Bits;
use super::control::{Clock, Control};
use super::dues::Dues;
use super::heuristic::Rule;
use super::heuristic::basket::Basket;
use super::suite::{Suite, others};
use super::{Metric, Objective, ReduceOptions, Reducer};
use crate::Result;
use crate::matrix::{Matrix, Sequence};
pub use redundancy::stand_ins;

/// The work that `auto` may do when it has no time limit: a second or two, or a few on the largest matrices.
const AUTO_STEPS: u64 = 1_500_000_000;

/// The outcome of [`reduce`].
#[derive(Clone, Debug, PartialEq)]
pub struct Reduction {
    /// The kept tests, in their original order as far as prerequisites allow.
    pub tests: Vec<usize>,
    /// Their cost, or their number under [`Objective::Count`].
    pub cost: f64,
    /// No cover has a smaller [`cost`](Self::cost) than this.
    pub lower_bound: f64,
    /// Whether it is proven that no cover is cheaper: exactly for whole costs, else to one part in a billion.
    pub optimal: bool,
    /// Whether the time limit or an interrupt ended the work. The tests still cover everything.
    pub cut_short: bool,
}

impl Reduction {
    /// The tests that are not kept, dearest first.
    pub fn dropped(&self, matrix: &Matrix) -> Vec<usize> {
        let mut dropped = others(matrix.tests().len(), &self.tests);
        dropped.sort_by(|&a, &b| matrix.tests()[b].cost.total_cmp(&matrix.tests()[a].cost));
        dropped
    }
}

/// Chooses tests that cover all that the suite covers, with their prerequisites.
pub fn reduce(matrix: &Matrix, options: &ReduceOptions, control: &Control) -> Result<Reduction> {
    options.check()?;
    let suite = if options.objective == Objective::Time { Suite::timed(matrix) } else { Suite::counted(matrix) };
    Ok(reduce_suite(&suite, matrix.sequence(), options, &Clock::start(control, options.time_limit)))
}

pub(super) fn reduce_suite(suite: &Suite, sequence: &Sequence, options: &ReduceOptions, clock: &Clock) -> Reduction {
    let by_rule = |rule: Rule| {
        let choose = || cover_by_rule(rule, suite, sequence, options.metric, clock);
        let (chosen, bound) = rayon::join(choose, || exact::quick_bound(suite));
        (redundancy::prune(suite, sequence, &chosen), bound)
    };
    let (mut tests, bound) = match options.algorithm {
        Reducer::Auto if clock.deadline.is_none() => exact::solve(suite, sequence, AUTO_STEPS, clock),
        Reducer::Auto | Reducer::Exact => exact::solve(suite, sequence, u64::MAX, clock),
        Reducer::Greedy => by_rule(Rule::Greedy),
        Reducer::TwoOptimal => by_rule(Rule::KWay(2)),
        Reducer::KWay => by_rule(Rule::KWay(options.k)),
        Reducer::Hgs => by_rule(Rule::Hgs),
        Reducer::DelayedGreedy => by_rule(Rule::DelayedGreedy),
    };
    tests.sort_unstable();
    let tests = sequence.arrange(&tests);
    let (cost, grain) = (suite.cost_of(&tests), exact::Grain::of(&suite.costs));
    let optimal = bound >= grain.cutoff(cost);
    let lower_bound = if optimal { cost } else { grain.round_up(bound) };
    Reduction { tests, cost, lower_bound, optimal, cut_short: !optimal && clock.is_up() }
}

fn cover_by_rule(rule: Rule, suite: &Suite, sequence: &Sequence, metric: Metric, clock: &Clock) -> Vec<usize> {
    if sequence.is_empty() {
        return rule.cover(suite, metric, clock);
    }
    let mut greedy = Basket::cover(suite, &Bits::new(suite), sequence, metric);
    if rule == Rule::Greedy {
        return greedy;
    }
    // The other rules judge by fixed costs, so greedy settles which shared prerequisites are worth paying for.
    greedy.retain(|&test| sequence.is_shared(test));
    let mut dues = Dues::new(suite, sequence);
    dues.pay(&sequence.arrange(&greedy));
    rule.cover(&dues.charged(), metric, clock)
}
