//! Searches that score whole orders: the genetic algorithm, and random search as its baseline.

use std::convert::Infallible;
use std::ops::ControlFlow;

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::goal::Judge;
use super::local::share_of;
use super::operators::{Crosser, mutate};
use crate::Result;
use crate::engine::bits::Covered;
use crate::engine::control::{Clock, Progress};
use crate::engine::evolution::{Ending, Evolution, Individual, Limits, Problem};
use crate::engine::options::require;
use crate::engine::{PrioritizeOptions, Random};
use crate::matrix::Sequence;

/// With no limit given, a search scores this many orders, or as many as this much work allows.
const DEFAULT_EVALUATIONS: u64 = 200_000;
const DEFAULT_STEPS: u64 = 1_500_000_000;
/// Islands pass on their best after this many generations.
const EPOCH: u64 = 25;
/// A generation is scored on several threads only if it is this many steps of work; less would not repay waking them.
const THREADED_STEPS: usize = 200_000;
/// The most tests in all individuals together: 2 GB.
const LARGEST_GENE_POOL: usize = 1 << 28;

type Order = Vec<u32>;

/// The orders of one suite, and how to score them.
pub struct Orders<'a> {
    pub judge: Judge<'a>,
    pub sequence: &'a Sequence,
    pub length: usize,
    pub options: &'a PrioritizeOptions,
    pub clock: &'a Clock<'a>,
}

impl Orders<'_> {
    /// The best of many random orders, and how many there were.
    pub fn random_search(&self) -> (Vec<usize>, u64) {
        let (mut random, mut covered) = (self.clock.random(0), self.judge.bits.nothing());
        let mut trial = Individual { genome: Order::from_iter(0..self.length as u32), fitness: f64::NEG_INFINITY };
        let (mut best, mut evaluations) = (trial.clone(), 0);
        let allowance = self.allowance(self.options.time_limit.is_some()).unwrap_or(u64::MAX);
        let target = self.options.target_fitness.unwrap_or(f64::INFINITY);
        while evaluations == 0 || (evaluations < allowance && best.fitness < target && !self.clock.is_up()) {
            trial.genome.shuffle(&mut random);
            self.score(&mut trial, &mut covered);
            evaluations += 1;
            if trial.fitness > best.fitness {
                best.clone_from(&trial);
            }
            if evaluations.is_multiple_of(256) {
                self.clock.report(Progress::Order { fitness: best.fitness, evaluations });
            }
        }
        (widen(&best.genome), evaluations)
    }

    /// The best order that evolves, and how many were scored. Each island has `start` among its founders.
    pub fn evolve(&self, start: Option<&[usize]>) -> Result<(Vec<usize>, u64)> {
        let (options, clock) = (self.options, self.clock);
        let genes = (options.population * options.islands).saturating_mul(self.length);
        require(
            genes <= LARGEST_GENE_POOL,
            "a population of this many orders would not fit in memory; lower --population",
        )?;
        let allowance = self.allowance(options.time_limit.is_some() || options.stagnation.is_some());
        let mut islands: Vec<_> = (0..options.islands).map(|index| self.settle(index, start, allowance)).collect();
        loop {
            let endings: Vec<_> = match &mut islands[..] {
                [only] => vec![only.run_epoch()],
                all => all.par_iter_mut().map(Island::run_epoch).collect(),
            };
            let mut bests: Vec<_> = islands.iter().map(|island| island.evolution.best().clone()).collect();
            let best = bests.iter().fold(&bests[0], |best, next| if next.fitness > best.fitness { next } else { best });
            let evaluations = islands.iter().map(|island| island.evolution.evaluations()).sum();
            clock.report(Progress::Order { fitness: best.fitness, evaluations });
            if endings.contains(&Ending::Target) || !endings.contains(&Ending::Generations) {
                return Ok((widen(&best.genome), evaluations));
            }
            if islands.len() > 1 {
                bests.rotate_right(1);
                islands.iter_mut().zip(bests).for_each(|(island, migrant)| island.evolution.admit(migrant));
            }
        }
    }

    /// How many orders to score. `has_other_limit` lifts the default.
    fn allowance(&self, has_other_limit: bool) -> Option<u64> {
        let default = (DEFAULT_STEPS / self.steps_per_order() as u64).clamp(1, DEFAULT_EVALUATIONS);
        self.options.evaluations.or((!has_other_limit).then_some(default))
    }

    fn steps_per_order(&self) -> usize {
        self.length * (self.judge.bits.steps_per_test() + 2)
    }

    fn settle(&self, index: usize, start: Option<&[usize]>, allowance: Option<u64>) -> Island<'_> {
        let (options, mut random) = (self.options, self.clock.random(index));
        let mut founders = vec![Order::from_iter(0..self.length as u32); options.population];
        founders.iter_mut().for_each(|order| order.shuffle(&mut random));
        if let Some(start) = start {
            founders[0] = narrow(start);
        }
        Island {
            evolution: Evolution::new(founders, options.breeding(), random),
            breeder: Breeder { orders: self, crosser: Crosser::new(self.length), covered: self.judge.bits.nothing() },
            limits: Limits {
                evaluations: allowance.map(|all| share_of(all, index, options.islands)),
                generations: Some(0),
                target_fitness: options.target_fitness,
                stagnation: options.stagnation,
                deadline: self.clock.deadline,
                interrupt: self.clock.control.interrupt.clone(),
            },
        }
    }

    /// Mends the order's sequence if need be, and sets its fitness.
    fn score(&self, individual: &mut Individual<Order>, covered: &mut Covered) {
        if !self.sequence.is_empty() {
            individual.genome = narrow(&self.sequence.arrange(&widen(&individual.genome)));
        }
        individual.fitness = self.judge.fitness(&individual.genome, covered);
    }
}

fn widen(order: &[u32]) -> Vec<usize> {
    order.iter().map(|&test| test as usize).collect()
}

fn narrow(order: &[usize]) -> Order {
    order.iter().map(|&test| test as u32).collect()
}

struct Island<'a> {
    evolution: Evolution<Order>,
    breeder: Breeder<'a>,
    limits: Limits,
}

impl Island<'_> {
    fn run_epoch(&mut self) -> Ending {
        self.limits.generations = Some(self.evolution.generations() + EPOCH);
        let Ok(ending) = self.evolution.run(&mut self.breeder, &self.limits);
        ending
    }
}

struct Breeder<'a> {
    orders: &'a Orders<'a>,
    crosser: Crosser,
    covered: Covered,
}

impl Problem for Breeder<'_> {
    type Genome = Order;
    type Error = Infallible;

    fn cross(&mut self, mother: &Order, father: &Order, child: &mut Order, random: &mut Random) {
        self.crosser.cross(self.orders.options.crossover, mother, father, child, random);
    }

    fn mutate(&mut self, order: &mut Order, random: &mut Random) {
        mutate(self.orders.options.mutation, order, random);
    }

    fn evaluate(
        &mut self,
        _survivors: &mut [Individual<Order>],
        children: &mut [Individual<Order>],
    ) -> Result<ControlFlow<()>, Infallible> {
        let orders = self.orders;
        if children.len() * orders.steps_per_order() < THREADED_STEPS {
            children.iter_mut().for_each(|child| orders.score(child, &mut self.covered));
        } else {
            children
                .par_iter_mut()
                .for_each_init(|| self.covered.clone(), |covered, child| orders.score(child, covered));
        }
        Ok(ControlFlow::Continue(()))
    }
}
