//! The loop of generations.

use std::ops::ControlFlow;
use std::time::Instant;

use rand::RngExt;

use super::selection::{Breeding, Selector};
use crate::Interrupt;
use crate::engine::Random;

/// A genome and how good it is.
#[derive(Clone, Debug, PartialEq)]
pub struct Individual<Genome> {
    /// What is bred.
    pub genome: Genome,
    /// More is better. Finite and not negative.
    pub fitness: f64,
}

/// What evolves.
pub trait Problem {
    /// What is bred.
    type Genome: Clone;
    /// Why a generation could not be scored.
    type Error;

    /// Overwrites `child`, which arrives holding some dead genome so that its memory can be used again.
    fn cross(&mut self, mother: &Self::Genome, father: &Self::Genome, child: &mut Self::Genome, random: &mut Random);

    /// Makes a small random change.
    fn mutate(&mut self, genome: &mut Self::Genome, random: &mut Random);

    /// Sets the fitness of a whole generation's `children`; the founders come as the first children. It may also
    /// replace a child's genome, and score the `survivors` anew where fitness is relative. `Break` ends the run.
    fn evaluate(
        &mut self,
        survivors: &mut [Individual<Self::Genome>],
        children: &mut [Individual<Self::Genome>],
    ) -> Result<ControlFlow<()>, Self::Error>;
}

/// When to stop: at the first of these that is met. Counts run from the founding, over every call to `run`.
#[derive(Clone, Debug, Default)]
pub struct Limits {
    /// Score no more genomes than this. The last generation is cut to fit.
    pub evaluations: Option<u64>,
    /// Breed no more generations than this, the founders aside.
    pub generations: Option<u64>,
    /// Stop once the best is this fit.
    pub target_fitness: Option<f64>,
    /// Stop after this many generations in a row with no new best fitness.
    pub stagnation: Option<u64>,
    /// Start no generation after this.
    pub deadline: Option<Instant>,
    /// Start no generation once this is raised.
    pub interrupt: Interrupt,
}

/// Why a run stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// [`Limits::evaluations`].
    Evaluations,
    /// [`Limits::generations`].
    Generations,
    /// [`Limits::target_fitness`].
    Target,
    /// [`Limits::stagnation`].
    Stagnation,
    /// [`Limits::deadline`].
    Deadline,
    /// [`Limits::interrupt`].
    Interrupted,
    /// [`Problem::evaluate`] said to stop.
    Asked,
}

/// A population, and how it breeds. In each generation children replace the least fit; the best always survives.
#[derive(Debug)]
pub struct Evolution<Genome> {
    /// Fittest first.
    population: Vec<Individual<Genome>>,
    /// The dead, whose memory the next children take.
    nursery: Vec<Individual<Genome>>,
    selector: Selector,
    random: Random,
    evaluations: u64,
    generations: u64,
    record_fitness: f64,
    record_generation: u64,
}

impl<Genome: Clone> Evolution<Genome> {
    /// A population of the founders' size, not yet scored.
    ///
    /// # Panics
    /// If there are fewer than two founders, or [`Breeding::check`] fails.
    pub fn new(founders: Vec<Genome>, breeding: Breeding, random: Random) -> Self {
        assert!(founders.len() >= 2, "a population needs two founders");
        assert!(breeding.check().is_ok(), "{breeding:?} is out of range");
        let population: Vec<_> = founders.into_iter().map(|genome| Individual { genome, fitness: 0.0 }).collect();
        let children = (breeding.child_density * population.len() as f64).round() as usize;
        Self {
            nursery: population[..children.clamp(1, population.len() - 1)].to_vec(),
            population,
            selector: Selector::new(breeding),
            random,
            evaluations: 0,
            generations: 0,
            record_fitness: f64::NEG_INFINITY,
            record_generation: 0,
        }
    }

    /// Breeds until a limit is met. It can be called again with other limits, or after an error.
    pub fn run<P: Problem<Genome = Genome>>(&mut self, problem: &mut P, limits: &Limits) -> Result<Ending, P::Error> {
        loop {
            if let Some(ending) = self.ending(limits) {
                return Ok(ending);
            }
            let allowance = limits.evaluations.map_or(u64::MAX, |most| most - self.evaluations);
            let allowance = usize::try_from(allowance).unwrap_or(usize::MAX);
            let flow =
                if self.evaluations == 0 { self.found(problem, allowance) } else { self.breed(problem, allowance) }?;
            self.rank();
            if flow.is_break() {
                return Ok(Ending::Asked);
            }
        }
    }

    /// Everyone, fittest first.
    pub fn population(&self) -> &[Individual<Genome>] {
        &self.population
    }

    /// The fittest.
    pub fn best(&self) -> &Individual<Genome> {
        &self.population[0]
    }

    /// The genomes scored so far.
    pub fn evaluations(&self) -> u64 {
        self.evaluations
    }

    /// The generations bred so far, the founders aside.
    pub fn generations(&self) -> u64 {
        self.generations
    }

    /// Puts an individual from elsewhere in place of the least fit.
    pub fn admit(&mut self, migrant: Individual<Genome>) {
        self.population.pop();
        self.population.push(migrant);
        self.rank();
    }

    fn ending(&self, limits: &Limits) -> Option<Ending> {
        let is_founded = self.evaluations > 0;
        let reached = |limit: Option<u64>, count: u64| limit.is_some_and(|limit| count >= limit);
        let conditions = [
            (limits.target_fitness.is_some_and(|target| self.record_fitness >= target), Ending::Target),
            (limits.interrupt.is_raised(), Ending::Interrupted),
            (reached(limits.evaluations, self.evaluations), Ending::Evaluations),
            (is_founded && reached(limits.stagnation, self.generations - self.record_generation), Ending::Stagnation),
            (limits.deadline.is_some_and(|deadline| Instant::now() >= deadline), Ending::Deadline),
            (is_founded && reached(limits.generations, self.generations), Ending::Generations),
        ];
        conditions.into_iter().find_map(|(is_met, ending)| is_met.then_some(ending))
    }

    fn found<P: Problem<Genome = Genome>>(
        &mut self,
        problem: &mut P,
        most: usize,
    ) -> Result<ControlFlow<()>, P::Error> {
        let count = self.population.len().min(most);
        let flow = problem.evaluate(&mut [], &mut self.population[..count])?;
        self.evaluations += count as u64;
        Ok(flow)
    }

    fn breed<P: Problem<Genome = Genome>>(
        &mut self,
        problem: &mut P,
        most: usize,
    ) -> Result<ControlFlow<()>, P::Error> {
        let count = self.nursery.len().min(most);
        let (children, random) = (&mut self.nursery[..count], &mut self.random);
        self.selector.weigh(self.population.iter().map(|individual| individual.fitness));
        for child in children.iter_mut() {
            let (mother, father) = (self.selector.draw(random), self.selector.draw(random));
            problem.cross(&self.population[mother].genome, &self.population[father].genome, &mut child.genome, random);
            if random.random::<f64>() < self.selector.breeding.mutation_rate {
                problem.mutate(&mut child.genome, random);
            }
            child.fitness = 0.0;
        }
        let surviving = self.population.len() - count;
        let (survivors, dying) = self.population.split_at_mut(surviving);
        let flow = problem.evaluate(survivors, children)?;
        dying.swap_with_slice(children);
        // A child outranks an equally fit elder, which lets the population drift across a plateau.
        self.population.rotate_right(count);
        self.evaluations += count as u64;
        self.generations += 1;
        Ok(flow)
    }

    fn rank(&mut self) {
        self.population.sort_by(|a, b| b.fitness.total_cmp(&a.fitness));
        if self.best().fitness > self.record_fitness {
            (self.record_fitness, self.record_generation) = (self.best().fitness, self.generations);
        }
    }
}
