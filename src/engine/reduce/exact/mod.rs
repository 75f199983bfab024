//! The cheapest cover with a proof or, when the effort runs out, the best cover found and a lower bound.
//!
//! Dominance shrinks the suite to a kernel, which falls into independent parts. Each part has a [`Solver`].

mod case;
mod grain;
mod kernel;
mod relaxation;
mod solver;
mod tree;
mod weighting;

use super::redundancy::prune;
use crate::engine::Metric;
use crate::engine::bits::Bits;
use crate::engine::control::{Clock, Effort, Progress};
use crate::engine::heuristic::basket::Basket;
use crate::engine::heuristic::dominance::Shrinking;
use crate::engine::heuristic::greedy;
use crate::engine::suite::Suite;
use crate::matrix::Sequence;
use case::Case;
pub use grain::Grain;
use kernel::Kernel;
use solver::Solver;

/// The work in a solver's first turn, which doubles up to the largest.
const FIRST_TURN: u64 = 1_000_000;
const LARGEST_TURN: u64 = 64_000_000;

/// Dominance is quadratic at worst, and must leave time for the search.
const SHRINKING_STEPS: u64 = 300_000_000;
const SHRINKING_STEPS_PER_ENTRY: u64 = 30;

/// A lower bound from one pass over the matrix.
pub fn quick_bound(suite: &Suite) -> f64 {
    relaxation::even_prices(suite).iter().fold(0.0, |sum, price| sum + price)
}

/// A cover that includes its prerequisites, and a lower bound on the cost of any such.
///
/// Prerequisites that several tests share are left out of the search. Where its answer lacks one, the problem is
/// split in two: that test is paid for, or nothing that needs it is used.
pub fn solve(suite: &Suite, sequence: &Sequence, steps: u64, clock: &Clock) -> (Vec<usize>, f64) {
    let (suite, _) = suite.merged(|_| 1.0);
    let (grain, mut effort) = (Grain::of(&suite.costs), Effort::new(clock, steps));
    if sequence.is_empty() {
        let (cover, bound) = solve_unordered(&suite, &mut effort, clock);
        return (prune(&suite, sequence, &cover), bound);
    }
    let greedy = Basket::cover(&suite, &Bits::new(&suite), sequence, Metric::Ratio);
    let mut best = prune(&suite, sequence, &greedy);
    let mut open = vec![Case { paid: Vec::new(), banned: Vec::new(), bound: quick_bound(&suite) }];
    let mut unsettled_bound = f64::INFINITY;
    while let Some(case) = open.pop() {
        if case.bound >= grain.cutoff(suite.cost_of(&best)) {
            continue;
        }
        if effort.is_spent() {
            unsettled_bound = unsettled_bound.min(case.bound);
            continue;
        }
        effort.spend(10_000 + 20 * suite.covers.items().len() + 200 * (suite.len() + suite.requirements));
        let Some(relaxed) = case.relax(&suite, sequence) else { continue };
        let (cover, bound) = solve_unordered(&relaxed.suite, &mut effort, clock);
        let cover = relaxed.unpack([cover, case.paid.clone()].concat(), sequence);
        let bound = case.bound.max(bound + suite.cost_of(&case.paid));
        let whole = prune(&suite, sequence, &cover);
        if suite.cost_of(&whole) < suite.cost_of(&best) {
            best = whole;
        }

        let mut needed = cover.iter().flat_map(|&test| sequence.prerequisites(test));
        match needed.find(|test| cover.binary_search(test).is_err()) {
            Some(test) => {
                let paid = sequence.arrange(&[&case.paid[..], &[test]].concat());
                let banned = [case.banned.clone(), sequence.with_dependents(test)].concat();
                open.extend([Case { paid: case.paid, banned, bound }, Case { paid, banned: case.banned, bound }]);
            }
            None => unsettled_bound = unsettled_bound.min(bound),
        }
    }
    let bound = unsettled_bound.min(suite.cost_of(&best));
    (best, bound)
}

fn solve_unordered(suite: &Suite, effort: &mut Effort, clock: &Clock) -> (Vec<usize>, f64) {
    let mut table = Shrinking::new(suite);
    for test in (0..suite.len()).filter(|&test| suite.costs[test] == 0.0) {
        if table.is_open(test) {
            table.take(test);
        }
    }
    let mut shrinking = effort.portion(SHRINKING_STEPS + SHRINKING_STEPS_PER_ENTRY * suite.covers.items().len() as u64);
    table.shrink(&mut shrinking);
    effort.charge(&shrinking);
    if effort.is_spent() {
        return (greedy::complete(suite, &Bits::new(suite), Metric::Ratio, table.into_taken()), quick_bound(suite));
    }
    let open = (0..suite.len()).filter(|&test| table.is_open(test));
    let (kernel, _) = Kernel::new(suite, open, |requirement| table.is_wanted(requirement));
    let mut cover = table.into_taken();
    let taken_cost = suite.cost_of(&cover);
    let parts = kernel.into_parts().into_iter().enumerate();
    let mut solvers: Vec<_> = parts.map(|(index, part)| Solver::new(part, clock.random(index), effort)).collect();
    let total = |solvers: &[Solver], each: fn(&Solver) -> f64| taken_cost + solvers.iter().map(each).sum::<f64>();
    solvers.iter_mut().for_each(|solver| solver.try_to_prove(FIRST_TURN, effort));
    let mut turn = FIRST_TURN;
    while !solvers.iter().all(Solver::is_done) && !effort.is_spent() {
        solvers.iter_mut().filter(|solver| !solver.is_done()).for_each(|solver| solver.advance(turn, effort));
        turn = LARGEST_TURN.min(2 * turn);
        clock.report(Progress::Cover {
            cost: total(&solvers, Solver::cost),
            lower_bound: total(&solvers, Solver::bound),
        });
    }
    cover.extend(solvers.iter().flat_map(Solver::cover));
    (cover, total(&solvers, Solver::bound))
}
