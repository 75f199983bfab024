//! An order that covers requirements soonest.

mod budget;
mod genetic;
mod goal;
mod lineup;
mod local;
mod operators;
#[cfg(test)]
mod tests;

use rand::seq::SliceRandom;

use super::bits::Bits;
use super::control::{Clock, Control};
use super::dues::Dues;
use super::heuristic::basket::Basket;
use super::heuristic::{Rule, greedy};
use super::suite::{Suite, others};
use super::{Fitness, Metric, PrioritizeOptions, Prioritizer, Start};
use crate::Result;
use crate::matrix::{Faults, Matrix, Sequence};
use budget::Shop;
use genetic::Orders;
use goal::{Goal, Judge};
use lineup::{Field, Lineup};

/// The work that goes into the choice of tests for a budget, in `within_budget` and in `prioritize`.
const QUICK_PICK_STEPS: u64 = 10_000_000;
const PICK_STEPS: u64 = 150_000_000;

/// The outcome of [`prioritize`].
#[derive(Clone, Debug, PartialEq)]
pub struct Prioritization {
    /// Every test, or under a budget those that fit.
    pub order: Vec<usize>,
    /// How many orders a search scored, or for how many tests it scored every move. A heuristic scores none.
    pub evaluations: u64,
    /// Whether the time limit or an interrupt ended the work.
    pub cut_short: bool,
}

/// Orders the tests. `faults` is needed only by a fitness that counts faults.
pub fn prioritize(
    matrix: &Matrix,
    faults: Option<&Faults>,
    options: &PrioritizeOptions,
    control: &Control,
) -> Result<Prioritization> {
    options.check()?;
    let clock = &Clock::start(control, options.time_limit);
    let (suite, sequence) = (&Suite::timed(matrix), matrix.sequence());
    let goal = &Goal::new(matrix, faults, options.fitness)?;
    let mut is_pick_cut_short = false;
    let (order, evaluations) = match options.budget {
        None => Job { suite, sequence, goal, options, clock }.run()?,
        Some(budget) => {
            let wanted = goal.suite.with_costs(suite.costs.clone());
            let bits = Bits::new(&wanted);
            let shop = Shop::new(&wanted, &bits, sequence, budget);
            // Picking may take half of the time, so that ordering gets some.
            let picking = &Clock::start(control, options.time_limit.map(|limit| limit / 2));
            let basket = shop.or_full_cover(shop.pick(PICK_STEPS, picking), picking);
            is_pick_cut_short = picking.is_up();
            let kept = shop.top_up(basket);
            let (suite, sequence, goal) = (&suite.subset(&kept), &sequence.subset(&kept), &goal.subset(&kept));
            let (order, evaluations) = Job { suite, sequence, goal, options, clock }.run()?;
            (order.into_iter().map(|index| kept[index]).collect(), evaluations)
        }
    };
    Ok(Prioritization { order, evaluations, cut_short: is_pick_cut_short || clock.is_up() })
}

/// Every test as given, but after its prerequisites.
pub fn original_order(matrix: &Matrix) -> Vec<usize> {
    matrix.sequence().arrange(&Vec::from_iter(0..matrix.tests().len()))
}

/// Every test, by most new coverage for its cost, starting afresh each time that all is covered. No search is made.
pub fn greedy_order(matrix: &Matrix) -> Vec<usize> {
    let suite = Suite::timed(matrix);
    followed_by_greedy(&[], &suite, &Bits::new(&suite), matrix.sequence(), Metric::Ratio)
}

/// The tests that cover the most at a total cost of `budget` or less, in greedy order. What is left of the budget
/// goes to tests that add no coverage. It searches for about ten milliseconds, and always gives the same answer.
pub fn within_budget(matrix: &Matrix, budget: f64) -> Vec<usize> {
    let (suite, control) = (Suite::timed(matrix), Control::default());
    let bits = Bits::new(&suite);
    let shop = Shop::new(&suite, &bits, matrix.sequence(), budget);
    let kept = shop.top_up(shop.pick(QUICK_PICK_STEPS, &Clock::start(&control, None)));
    greedy_order(&matrix.subset(&kept)).into_iter().map(|index| kept[index]).collect()
}

/// `start`, and then the other tests by repeated greedy covers.
fn followed_by_greedy(start: &[usize], suite: &Suite, bits: &Bits, sequence: &Sequence, metric: Metric) -> Vec<usize> {
    // Only the first cover counts in a score, so only there do dues fall with each choice.
    let is_first_cover_bound = start.is_empty() && !sequence.is_empty();
    let mut order =
        if is_first_cover_bound { Basket::cover(suite, bits, sequence, metric) } else { sequence.arrange(start) };
    let mut dues = Dues::new(suite, sequence);
    dues.pay(&order);
    order.extend(greedy::order(&dues.charged(), bits, metric, others(suite.len(), &order)));
    sequence.arrange(&order)
}

/// One suite to put in order. Heuristics go by `suite`, and searches by `goal`.
struct Job<'a> {
    suite: &'a Suite<'a>,
    sequence: &'a Sequence,
    goal: &'a Goal<'a>,
    options: &'a PrioritizeOptions,
    clock: &'a Clock<'a>,
}

impl Job<'_> {
    /// The order, and the number of evaluations.
    fn run(&self) -> Result<(Vec<usize>, u64)> {
        let (tests, metric) = (0..self.suite.len(), self.options.metric);
        let by_rule = |rule: Rule| (self.order_by(rule), 0);
        let (order, evaluations) = match self.options.algorithm {
            _ if tests.len() < 2 => (tests.collect(), 0),
            Prioritizer::Original => (tests.collect(), 0),
            Prioritizer::Reverse => (tests.rev().collect(), 0),
            Prioritizer::Total => {
                (greedy::by_total_merit(&Dues::new(self.suite, self.sequence).charged(), metric, tests.collect()), 0)
            }
            Prioritizer::Greedy => {
                (followed_by_greedy(&[], self.suite, &Bits::new(self.suite), self.sequence, metric), 0)
            }
            Prioritizer::TwoOptimal => by_rule(Rule::KWay(2)),
            Prioritizer::KWay => by_rule(Rule::KWay(self.options.k)),
            Prioritizer::Hgs => by_rule(Rule::Hgs),
            Prioritizer::DelayedGreedy => by_rule(Rule::DelayedGreedy),
            Prioritizer::Auto => self.search_by_moves(local::kick_and_descend),
            Prioritizer::HillClimbing => self.search_by_moves(local::hill_climb),
            Prioritizer::Annealing => self.search_by_moves(local::anneal),
            Prioritizer::Random => self.orders(&Bits::new(&self.goal.suite)).random_search(),
            Prioritizer::Genetic => {
                let bits = Bits::new(&self.goal.suite);
                let start = (self.options.start == Start::Greedy).then(|| self.greedy_start(&bits));
                self.orders(&bits).evolve(start.as_deref())?
            }
        };
        Ok((self.sequence.arrange(&order), evaluations))
    }

    fn order_by(&self, rule: Rule) -> Vec<usize> {
        let Self { suite, sequence, options, clock, .. } = *self;
        if sequence.is_empty() {
            return rule.order(suite, options.metric, clock);
        }
        let bits = Bits::new(suite);
        let mut first = Basket::new(suite, &bits, sequence, f64::INFINITY);
        first.fill_by(rule, options.metric, clock);
        let rest = others(suite.len(), &first.tests);
        let later = rule.order(&first.dues.charged().subset(&rest), options.metric, clock);
        first.tests.into_iter().chain(later.into_iter().map(|index| rest[index])).collect()
    }

    fn orders<'a>(&'a self, bits: &'a Bits) -> Orders<'a> {
        let Self { sequence, options, clock, .. } = *self;
        Orders { judge: Judge::new(self.goal, bits), sequence, length: self.suite.len(), options, clock }
    }

    fn search_by_moves(
        &self,
        search: fn(&Field, Lineup, &PrioritizeOptions, &Clock) -> local::Found,
    ) -> (Vec<usize>, u64) {
        let prepare = || {
            let bits = Bits::new(&self.goal.suite);
            let start =
                if self.options.start == Start::Greedy { self.greedy_start(&bits) } else { self.random_start() };
            (bits, start)
        };
        let ((bits, start), field) = rayon::join(prepare, || Field::new(self.goal, self.sequence));
        let (best, evaluations) = search(&field, Lineup::new(&field, &start), self.options, self.clock);
        let counts_faults = matches!(self.options.fitness, Fitness::Apfd | Fitness::Apfdc);
        let bits = if counts_faults { Bits::new(self.suite) } else { bits };
        (followed_by_greedy(&best.order(), self.suite, &bits, self.sequence, Metric::Ratio), evaluations)
    }

    /// One greedy cover of the goal, and then the other tests as they come.
    fn greedy_start(&self, bits: &Bits) -> Vec<usize> {
        let mut order = Basket::cover(&self.goal.suite, bits, self.sequence, Metric::Ratio);
        order.extend(others(self.suite.len(), &order));
        self.sequence.arrange(&order)
    }

    fn random_start(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.suite.len());
        order.shuffle(&mut self.clock.random(0));
        self.sequence.arrange(&order)
    }
}
