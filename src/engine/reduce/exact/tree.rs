//! Depth-first branch and bound, which can be paused.

use super::Grain;
use super::kernel::Kernel;
use super::relaxation::{Ascent, priced_cover, reduced_costs};
use crate::engine::control::Effort;
use crate::engine::suite::Suite;

/// Steps of ascent at each node. It starts from its parent's prices, so a few do.
const STEPS_PER_NODE: usize = 50;
const NODE_PACE: f64 = 0.3;

/// The cheapest cover known.
#[derive(Clone)]
pub struct Incumbent {
    pub tests: Vec<usize>,
    pub cost: f64,
}

impl Incumbent {
    pub fn offer(&mut self, suite: &Suite, tests: Vec<usize>) {
        let cost = suite.cost_of(&tests);
        if cost < self.cost {
            *self = Self { tests, cost };
        }
    }
}

/// The covers made of all of `taken` and some of `free`.
#[derive(Clone)]
pub struct Node {
    pub taken: Vec<usize>,
    pub free: Vec<usize>,
    pub prices: Vec<f64>,
    pub bound: f64,
}

/// The nodes that may still hold a cheaper cover.
pub struct Tree {
    open: Vec<Node>,
}

impl Tree {
    pub fn new(root: Node) -> Self {
        Self { open: vec![root] }
    }

    /// Infinite once nothing is left to search.
    pub fn bound(&self) -> f64 {
        self.open.iter().map(|node| node.bound).fold(f64::INFINITY, f64::min)
    }

    pub fn search(&mut self, suite: &Suite, grain: Grain, best: &mut Incumbent, effort: &mut Effort) {
        while !effort.is_spent()
            && let Some(node) = self.open.pop()
        {
            if node.bound < grain.cutoff(best.cost) {
                self.expand(node, suite, grain, best, effort);
            }
        }
    }

    fn expand(&mut self, mut node: Node, suite: &Suite, grain: Grain, best: &mut Incumbent, effort: &mut Effort) {
        let Some((rest, old_ids)) = node.remainder(suite, effort) else { return };
        if old_ids.is_empty() {
            return best.offer(suite, node.taken);
        }
        let paid = suite.cost_of(&node.taken);
        let mut ascent = Ascent { prices: old_ids.iter().map(|&id| node.prices[id]).collect(), pace: NODE_PACE };
        let usage = ascent.climb(&rest.suite, best.cost - paid, grain.cutoff(best.cost) - paid, STEPS_PER_NODE, effort);
        let (reduced, bound) = reduced_costs(&rest.suite, &ascent.prices);
        if paid + bound < grain.cutoff(best.cost) {
            let cover = priced_cover(&rest.suite, &ascent.prices, effort);
            best.offer(suite, [node.taken.clone(), rest.origins_of(&cover)].concat());
        }
        // Going against a reduced cost adds its size to the bound, so only those within the slack are in doubt.
        let slack = grain.cutoff(best.cost) - paid - bound;
        if slack <= 0.0 {
            return;
        }
        node.bound = node.bound.max(paid + bound);
        old_ids.iter().zip(ascent.prices).for_each(|(&id, price)| node.prices[id] = price);
        let tests = || 0..rest.suite.len();
        node.taken.extend(tests().filter(|&test| reduced[test] <= -slack).map(|test| rest.origins[test]));
        let doubtful = || tests().filter(|&test| reduced[test].abs() < slack);
        let stake = |test: usize| usage[test] * (1.1 - usage[test]) * rest.suite.costs[test];
        let pivot = doubtful().max_by(|&a, &b| stake(a).total_cmp(&stake(b)).then(reduced[b].total_cmp(&reduced[a])));
        node.free = doubtful().filter(|&test| Some(test) != pivot).map(|test| rest.origins[test]).collect();
        if let Some(pivot) = pivot {
            self.open.push(node.clone());
            node.taken.push(rest.origins[pivot]);
        }
        self.open.push(node);
    }
}

impl Node {
    /// Takes the sole coverers, and returns what is then left to cover, unless it cannot be covered.
    fn remainder(&mut self, suite: &Suite, effort: &mut Effort) -> Option<(Kernel, Vec<usize>)> {
        const COVERED: u32 = u32::MAX;
        let mut coverers = vec![0; suite.requirements];
        for &test in &self.free {
            suite.covers[test].iter().for_each(|&id| coverers[id as usize] += 1);
            effort.spend(6 * suite.covers[test].len());
        }
        let cover = |test: usize, coverers: &mut [u32]| {
            suite.covers[test].iter().for_each(|&id| coverers[id as usize] = COVERED)
        };
        self.taken.iter().for_each(|&test| cover(test, &mut coverers));
        effort.spend(500 + 4 * suite.requirements);
        if coverers.contains(&0) {
            return None;
        }
        for &test in &self.free {
            if suite.covers[test].iter().any(|&id| coverers[id as usize] == 1) {
                cover(test, &mut coverers);
                self.taken.push(test);
            }
        }
        Some(Kernel::new(suite, self.free.iter().copied(), |id| coverers[id] != COVERED))
    }
}
