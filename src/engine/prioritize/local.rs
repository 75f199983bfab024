//! Searches that move one test at a time: hill climbing, annealing, and the kicked descents of `auto`.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rayon::prelude::*;

use super::lineup::{Field, Lineup, Survey};
use crate::engine::control::{Clock, Effort, Progress};
use crate::engine::{PrioritizeOptions, Random};

/// The work that each of `auto`'s walkers may do when it is given no limit: under a fifth of a second.
const AUTO_STEPS: u64 = 140_000_000;
/// `auto` has this many walkers whatever the number of threads, so that a seed repeats.
const WALKERS: usize = 2;
/// A walker stops after this many kicks for each test without a gain, or far more if it was given a limit.
const IDLE_KICKS_PER_TEST: usize = 20;
/// The most tests that one kick moves.
const LARGEST_KICK: usize = 14;
/// With no limit given, annealing tries each test this often, within this much work.
const ANNEALING_SWEEPS: u64 = 2000;
const ANNEALING_STEPS: u64 = 1_000_000_000;
/// A change smaller than this share of the delay is rounding error.
const NOISE: f64 = 1e-12;

/// The best line found, and the number of tests whose moves were scored.
pub type Found = (Lineup, u64);

/// Moves each test to its best place until no move helps.
pub fn hill_climb(field: &Field, mut lineup: Lineup, options: &PrioritizeOptions, clock: &Clock) -> Found {
    let mut walker = Walker::new(field, options, clock, 0, u64::MAX);
    walker.descend(&mut lineup);
    (lineup, walker.evaluations)
}

/// Iterated local search: descend, make a few random moves, descend again, and keep the result unless it is worse.
pub fn kick_and_descend(field: &Field, start: Lineup, options: &PrioritizeOptions, clock: &Clock) -> Found {
    let is_open_ended = options.evaluations.is_some() || options.time_limit.is_some();
    let patience = IDLE_KICKS_PER_TEST * field.movers.len();
    let (steps, patience) = if is_open_ended { (u64::MAX, 50 * patience) } else { (AUTO_STEPS, patience) };
    let walk = |index: usize| {
        let mut walker = Walker::new(field, options, clock, index, steps);
        walker.allowance = options.evaluations.map_or(u64::MAX, |all| share_of(all, index, WALKERS));
        let (mut best, mut idle_kicks) = (start.clone(), 0);
        walker.descend(&mut best);
        while idle_kicks < patience && !walker.must_stop(&best) {
            let mut trial = best.clone();
            walker.kick(&mut trial);
            walker.descend(&mut trial);
            idle_kicks = if trial.delay < best.delay * (1.0 - NOISE) { 0 } else { idle_kicks + 1 };
            if trial.delay <= best.delay {
                best = trial;
            }
            walker.report(&best);
        }
        (best, walker.evaluations)
    };
    let results: Vec<Found> = (0..WALKERS).into_par_iter().map(walk).collect();
    let evaluations = results.iter().map(|(_, evaluations)| evaluations).sum();
    let lineups = results.into_iter().map(|(lineup, _)| lineup);
    (lineups.fold(start, |best, next| if next.delay < best.delay { next } else { best }), evaluations)
}

/// Part `index` of `all` cut into nearly equal `parts`.
pub fn share_of(all: u64, index: usize, parts: usize) -> u64 {
    all / parts as u64 + u64::from((index as u64) < all % parts as u64)
}

/// Simulated annealing by heat bath: a random test goes to a place drawn with Boltzmann's odds.
pub fn anneal(field: &Field, mut lineup: Lineup, options: &PrioritizeOptions, clock: &Clock) -> Found {
    const COOLING: f64 = 1e-4;
    let steps = if options.evaluations.is_some() { u64::MAX } else { ANNEALING_STEPS };
    let mut walker = Walker::new(field, options, clock, 0, steps);
    walker.allowance = options.evaluations.unwrap_or(ANNEALING_SWEEPS * field.movers.len() as u64);
    let mut best = lineup.clone();
    while !walker.must_stop(&best) {
        let progress =
            (walker.evaluations as f64 / walker.allowance as f64).max(walker.effort.spent() as f64 / steps as f64);
        // It starts at a tenth of one member's share of the delay.
        let temperature = 0.1 * best.delay / best.len() as f64 * COOLING.powf(progress);
        walker.settle_one(&mut lineup, temperature);
        if lineup.delay < best.delay {
            best.clone_from(&lineup);
            walker.effort.spend(best.size());
            walker.report(&best);
        }
    }
    (best, walker.evaluations)
}

struct Walker<'a> {
    field: &'a Field<'a>,
    clock: &'a Clock<'a>,
    effort: Effort<'a>,
    random: Random,
    survey: Survey,
    movers: Vec<usize>,
    evaluations: u64,
    allowance: u64,
    target_fitness: f64,
}

impl<'a> Walker<'a> {
    fn new(field: &'a Field<'a>, options: &PrioritizeOptions, clock: &'a Clock<'a>, index: usize, steps: u64) -> Self {
        Self {
            field,
            clock,
            effort: Effort::new(clock, steps),
            random: clock.random(index + 1),
            survey: Survey::default(),
            movers: field.movers.clone(),
            evaluations: 0,
            allowance: options.evaluations.unwrap_or(u64::MAX),
            target_fitness: options.target_fitness.unwrap_or(f64::INFINITY),
        }
    }

    fn must_stop(&mut self, best: &Lineup) -> bool {
        self.evaluations >= self.allowance
            || self.effort.is_spent()
            || best.delay == 0.0
            || best.fitness(self.field) >= self.target_fitness
    }

    fn report(&self, best: &Lineup) {
        self.clock.report(Progress::Order { fitness: best.fitness(self.field), evaluations: self.evaluations });
    }

    fn survey(&mut self, lineup: &Lineup, test: usize) {
        lineup.survey(self.field, test, &mut self.survey);
        self.effort.spend(self.survey.work);
        self.evaluations += 1;
    }

    fn shift(&mut self, lineup: &mut Lineup, place: usize) {
        self.effort.spend(lineup.shift(self.field, &self.survey, place));
    }

    fn descend(&mut self, lineup: &mut Lineup) {
        self.movers.shuffle(&mut self.random);
        let mut unmoved = 0;
        for index in (0..self.movers.len()).cycle() {
            if unmoved == self.movers.len() || self.must_stop(lineup) {
                break;
            }
            let test = self.movers[index];
            self.survey(lineup, test);
            let (mut best, mut least) = (None, -NOISE * lineup.delay);
            let allowed = lineup.allowed(self.field, test);
            for (&change, place) in self.survey.changes[allowed.clone()].iter().zip(*allowed.start()..) {
                if change < least {
                    (best, least) = (Some(place), change);
                }
            }
            unmoved += 1;
            if let Some(place) = best {
                let before = lineup.delay;
                self.shift(lineup, place);
                // A gain that was only rounding error must not keep the descent going.
                unmoved = if lineup.delay < before { 1 } else { unmoved };
            }
            if self.evaluations.is_multiple_of(1024) {
                self.report(lineup);
            }
        }
    }

    /// Moves a few tests, half of them from the line, to random places.
    fn kick(&mut self, lineup: &mut Lineup) {
        self.effort.spend(lineup.size());
        for _ in 0..self.random.random_range(2..=LARGEST_KICK) {
            let member = lineup.test_at(self.random.random_range(0..lineup.len()));
            let anyone = self.movers.choose(&mut self.random).copied();
            let test = anyone.filter(|_| self.random.random()).unwrap_or(member);
            if self.evaluations < self.allowance {
                self.survey(lineup, test);
                let place = self.random.random_range(lineup.allowed(self.field, test));
                self.shift(lineup, place);
            }
        }
    }

    fn settle_one(&mut self, lineup: &mut Lineup, temperature: f64) {
        /// A place this many temperatures worse than the best has no real chance.
        const HOPELESS: f64 = 20.0;
        let test = self.movers[self.random.random_range(0..self.movers.len())];
        self.survey(lineup, test);
        let allowed = lineup.allowed(self.field, test);
        let least = self.survey.changes[allowed.clone()].iter().copied().fold(f64::INFINITY, f64::min);
        let (mut chosen, mut total) = (None, 0.0);
        for place in allowed {
            let excess = (self.survey.changes[place] - least) / temperature;
            if excess < HOPELESS {
                let odds = (-excess).exp();
                total += odds;
                chosen = if self.random.random::<f64>() * total < odds { Some(place) } else { chosen };
                self.effort.spend(10);
            }
        }
        chosen.into_iter().for_each(|place| self.shift(lineup, place));
    }
}
