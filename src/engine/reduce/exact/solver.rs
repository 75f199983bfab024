//! The search of one connected part, a turn at a time.
//!
//! It first finds good prices. Then branch and bound works on the proof while local search, on another thread, looks
//! for cheaper covers. They compare notes only between turns, so the threads' timing cannot change the result.

use rand::RngExt;

use super::Grain;
use super::kernel::Kernel;
use super::relaxation::{Ascent, even_prices, priced_cover, reduced_costs};
use super::tree::{Incumbent, Node, Tree};
use super::weighting::Weighting;
use crate::engine::Random;
use crate::engine::control::Effort;
use crate::matrix::Lists;

/// Steps of ascent on one core, before every test is priced again.
const STEPS_PER_PASS: usize = 60;
/// Prices are good enough after this many passes in a row that closed little of the gap.
const IDLE_PASSES: u32 = 4;

pub struct Solver {
    part: Kernel,
    coverers: Lists,
    grain: Grain,
    best: Incumbent,
    random: Random,
    ascent: Ascent,
    /// The tests that ascent works on. It only grows, or prices would swing between one core and another.
    priced_tests: Vec<usize>,
    /// The prices that gave the best bound, and each test's reduced cost at them.
    prices: Vec<f64>,
    reduced: Vec<f64>,
    root_bound: f64,
    idle_passes: u32,
    /// Planted once the prices are good.
    tree: Option<Tree>,
}

impl Solver {
    pub fn new(part: Kernel, random: Random, effort: &mut Effort) -> Self {
        let suite = &part.suite;
        let prices = even_prices(suite);
        let (reduced, root_bound) = reduced_costs(suite, &prices);
        let tests = priced_cover(suite, &vec![0.0; suite.requirements], effort);
        Self {
            coverers: suite.coverers(),
            grain: Grain::of(&suite.costs),
            best: Incumbent { cost: suite.cost_of(&tests), tests },
            random,
            ascent: Ascent { prices: prices.clone(), pace: 0.1 },
            priced_tests: Vec::new(),
            prices,
            reduced,
            root_bound,
            idle_passes: 0,
            tree: None,
            part,
        }
    }

    pub fn cost(&self) -> f64 {
        self.best.cost
    }

    pub fn cover(&self) -> Vec<usize> {
        self.part.origins_of(&self.best.tests)
    }

    pub fn bound(&self) -> f64 {
        let bound = self.tree.as_ref().map_or(self.root_bound, Tree::bound);
        if bound >= self.grain.cutoff(self.best.cost) { self.best.cost } else { self.grain.round_up(bound) }
    }

    pub fn is_done(&self) -> bool {
        self.bound() >= self.best.cost
    }

    /// Works on the proof alone for about `steps`. That settles most parts, in less time than a thread takes to start.
    pub fn try_to_prove(&mut self, steps: u64, effort: &mut Effort) {
        let mut proving = effort.portion(steps);
        self.prove(&mut proving);
        effort.charge(&proving);
    }

    /// Works for about `steps`.
    pub fn advance(&mut self, steps: u64, effort: &mut Effort) {
        let (mut proving, mut improving) = (effort.portion(steps), effort.portion(steps));
        let core = self.search_core();
        let (mut found, mut random, grain) = (self.best.clone(), self.random.clone(), self.grain);
        self.random.jump();
        let improve = || {
            found.tests.iter_mut().for_each(|test| *test = core.origins.partition_point(|origin| origin < test));
            Weighting::new(&core.suite, &found.tests).search(grain, &mut found, &mut random, &mut improving);
        };
        rayon::join(|| self.prove(&mut proving), improve);
        self.best.offer(&self.part.suite, core.origins_of(&found.tests));
        effort.charge(&proving);
        effort.spend(4 * self.coverers.items().len());
    }

    fn prove(&mut self, effort: &mut Effort) {
        while self.tree.is_none() && !self.is_done() && !effort.is_spent() {
            self.raise_root_bound(effort);
        }
        if let Some(tree) = &mut self.tree {
            tree.search(&self.part.suite, self.grain, &mut self.best, effort);
        }
    }

    /// One pass of ascent on the tests that look most useful, and then a true bound from all of them.
    fn raise_root_bound(&mut self, effort: &mut Effort) {
        let suite = &self.part.suite;
        let (reduced, _) = reduced_costs(suite, &self.ascent.prices);
        let core = self.core(&self.priced_tests, &reduced, 3, 2 * suite.requirements);
        self.ascent.climb(&core.suite, self.best.cost, f64::INFINITY, STEPS_PER_PASS, effort);
        self.best.offer(suite, core.origins_of(&priced_cover(&core.suite, &self.ascent.prices, effort)));
        let (reduced, bound) = reduced_costs(suite, &self.ascent.prices);
        effort.spend(5 * self.coverers.items().len());
        let core_bound = reduced_costs(&core.suite, &self.ascent.prices).1;
        self.priced_tests = core.origins;
        let is_idle = core_bound - self.root_bound <= 0.01 * (self.best.cost - self.root_bound);
        self.idle_passes = if is_idle { self.idle_passes + 1 } else { 0 };
        if bound > self.root_bound {
            (self.root_bound, self.reduced, self.prices) = (bound, reduced, self.ascent.prices.clone());
        }
        if self.idle_passes == IDLE_PASSES {
            let slack = self.grain.cutoff(self.best.cost) - self.root_bound;
            let free = (0..suite.len()).filter(|&test| self.reduced[test] < slack).collect();
            self.tree =
                Some(Tree::new(Node { taken: Vec::new(), free, prices: self.prices.clone(), bound: self.root_bound }));
        }
    }

    /// The tests for one turn of local search. No one size suits every matrix, so it varies.
    fn search_core(&mut self) -> Kernel {
        let breadth = self.random.random_range(3..=10);
        self.core(&self.best.tests, &self.reduced, 1 + breadth / 3, breadth * self.best.tests.len())
    }

    /// All of `given`, the `overall` tests of least reduced cost, and the best few for `each` requirement.
    fn core(&self, given: &[usize], reduced: &[f64], each: usize, overall: usize) -> Kernel {
        let mut is_in = vec![false; reduced.len()];
        given.iter().for_each(|&test| is_in[test] = true);
        let mut admit_best = |tests: &mut Vec<u32>, count: usize| {
            if tests.len() > count {
                tests.select_nth_unstable_by(count, |&a, &b| reduced[a as usize].total_cmp(&reduced[b as usize]));
            }
            tests.iter().take(count).for_each(|&test| is_in[test as usize] = true);
        };
        let mut tests = Vec::from_iter(0..reduced.len() as u32);
        admit_best(&mut tests, overall);
        for coverers in self.coverers.iter() {
            coverers.clone_into(&mut tests);
            admit_best(&mut tests, each);
        }
        let origins: Vec<_> = (0..reduced.len()).filter(|&test| is_in[test]).collect();
        Kernel { suite: self.part.suite.subset(&origins), origins }
    }
}
