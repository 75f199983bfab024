//! Row-weighting local search (after Gao, Yao, Weise and Li 2015).
//!
//! It keeps a set of tests that is cheaper than the best cover, and swaps tests in and out until that set covers
//! everything. A requirement grows heavier for each step that it stays uncovered, which leads out of local optima.

use rand::RngExt;

use super::Grain;
use super::tree::Incumbent;
use crate::engine::Random;
use crate::engine::control::Effort;
use crate::engine::suite::Suite;
use crate::matrix::Lists;

pub struct Weighting<'a> {
    suite: &'a Suite<'a>,
    coverers: Lists,
    tests: Vec<TestState>,
    requirements: Vec<RequirementState>,
    chosen: Vec<u32>,
    cost: f64,
    uncovered: Vec<u32>,
    step: u64,
}

#[derive(Clone)]
struct TestState {
    /// The weight that adding it would cover or, if it is chosen, that removing it would uncover.
    stake: i64,
    per_cost: f64,
    /// The step at which it last came or went.
    moved: u64,
}

#[derive(Clone)]
struct RequirementState {
    weight: i64,
    /// How many chosen tests cover it, and the exclusive or of their indices: the test itself when there is one.
    coverers: u32,
    coverer: u32,
    /// Where it is in `uncovered`.
    place: u32,
}

impl<'a> Weighting<'a> {
    /// Every cost must be above zero.
    pub fn new(suite: &'a Suite<'a>, start: &[usize]) -> Self {
        let ids = 0..suite.requirements as u32;
        let test =
            |(covers, cost): (&[u32], &f64)| TestState { stake: covers.len() as i64, per_cost: 1.0 / cost, moved: 0 };
        let mut search = Self {
            suite,
            coverers: suite.coverers(),
            tests: suite.covers.iter().zip(&suite.costs).map(test).collect(),
            requirements: ids
                .clone()
                .map(|place| RequirementState { weight: 1, coverers: 0, coverer: 0, place })
                .collect(),
            chosen: Vec::new(),
            cost: 0.0,
            uncovered: ids.collect(),
            step: 0,
        };
        start.iter().for_each(|&test| _ = search.add(test));
        search
    }

    pub fn search(&mut self, grain: Grain, best: &mut Incumbent, random: &mut Random, effort: &mut Effort) {
        while !effort.is_spent() {
            self.step += 1;
            let mut work = 50;
            if self.uncovered.is_empty() {
                best.offer(self.suite, self.chosen.iter().map(|&test| test as usize).collect());
                self.cost = self.chosen.iter().map(|&test| self.suite.costs[test as usize]).sum();
            } else {
                let requirement = self.uncovered[random.random_range(0..self.uncovered.len())];
                work += self.add(self.best_addition(requirement, random));
            }
            while self.cost >= grain.cutoff(best.cost) && !self.chosen.is_empty() {
                work += 2 * self.chosen.len() + self.remove(self.best_removal());
            }
            for &id in &self.uncovered {
                self.requirements[id as usize].weight += 1;
                self.coverers[id as usize].iter().for_each(|&test| self.tests[test as usize].stake += 1);
                work += self.coverers[id as usize].len();
            }
            effort.spend(work);
        }
    }

    /// The coverer that gains the most for its cost, and has not just been removed. Ties go to the longest unmoved.
    fn best_addition(&self, requirement: u32, random: &mut Random) -> usize {
        let coverers = &self.coverers[requirement as usize];
        let rest = random.random_range(2..6);
        let (mut best, mut best_worth, mut best_moved) = (coverers[random.random_range(0..coverers.len())], 0.0, 0);
        for &test in coverers {
            let TestState { stake, per_cost, moved } = self.tests[test as usize];
            let worth = stake as f64 * per_cost;
            if worth >= best_worth && (worth > best_worth || moved < best_moved) && moved + rest <= self.step {
                (best, best_worth, best_moved) = (test, worth, moved);
            }
        }
        best as usize
    }

    /// The place in `chosen` of the test that loses the least for its cost, and has not just been added.
    fn best_removal(&self) -> usize {
        let (mut best, mut best_worth, mut best_moved) = (0, f64::INFINITY, 0);
        for (place, &test) in self.chosen.iter().enumerate() {
            let TestState { stake, per_cost, moved } = self.tests[test as usize];
            let worth = stake as f64 * per_cost;
            if worth <= best_worth && (worth < best_worth || moved < best_moved) && moved != self.step {
                (best, best_worth, best_moved) = (place, worth, moved);
            }
        }
        best
    }

    /// Returns the work done.
    fn add(&mut self, test: usize) -> usize {
        let (stake, mut work) = (self.tests[test].stake, 3 * self.suite.covers[test].len());
        for &id in &self.suite.covers[test] {
            let state = &mut self.requirements[id as usize];
            let RequirementState { weight, coverers, coverer, place } = *state;
            (state.coverers, state.coverer) = (coverers + 1, coverer ^ test as u32);
            if coverers == 1 {
                self.tests[coverer as usize].stake -= weight;
            } else if coverers == 0 {
                self.coverers[id as usize].iter().for_each(|&other| self.tests[other as usize].stake -= weight);
                work += self.coverers[id as usize].len();
                self.uncovered.swap_remove(place as usize);
                if let Some(&moved) = self.uncovered.get(place as usize) {
                    self.requirements[moved as usize].place = place;
                }
            }
        }
        (self.tests[test].stake, self.tests[test].moved) = (stake, self.step);
        self.chosen.push(test as u32);
        self.cost += self.suite.costs[test];
        work
    }

    /// Returns the work done.
    fn remove(&mut self, place: usize) -> usize {
        let test = self.chosen.swap_remove(place) as usize;
        let (stake, mut work) = (self.tests[test].stake, 3 * self.suite.covers[test].len());
        for &id in &self.suite.covers[test] {
            let state = &mut self.requirements[id as usize];
            (state.coverers, state.coverer) = (state.coverers - 1, state.coverer ^ test as u32);
            if state.coverers == 1 {
                self.tests[state.coverer as usize].stake += state.weight;
            } else if state.coverers == 0 {
                self.coverers[id as usize].iter().for_each(|&other| self.tests[other as usize].stake += state.weight);
                work += self.coverers[id as usize].len();
                state.place = self.uncovered.len() as u32;
                self.uncovered.push(id);
            }
        }
        (self.tests[test].stake, self.tests[test].moved) = (stake, self.step);
        self.cost -= self.suite.costs[test];
        work
    }
}
