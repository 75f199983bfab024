//! Who becomes a parent.

use clap::ValueEnum;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::engine::Random;
use crate::engine::options::require;

/// How a parent is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selection {
    /// In proportion to fitness
    Roulette,
    /// Evenly from the top share
    Truncation,
    /// Evenly, and accepted with its fitness as the chance
    Random,
    /// The best of a fresh draw
    #[default]
    Tournament,
    /// The best of a fresh draw with a set chance, and otherwise another of them
    NoisyTournament,
}

/// What is done to fitness before parents are drawn. It keeps ranks, so it matters only to roulette and random.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transform {
    /// Nothing
    #[default]
    None,
    /// The square root of fitness plus 0.01
    Exponential,
    /// By rank: the k-th worst of N gets k/N
    Windowing,
}

/// How one generation makes the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Breeding {
    /// How a parent is drawn.
    pub selection: Selection,
    /// What is done to fitness first.
    pub transform: Transform,
    /// The chance that a child mutates.
    pub mutation_rate: f64,
    /// The share of each generation that is new. There is always a child, and always a survivor.
    pub child_density: f64,
    /// The individuals in a tournament.
    pub tournament_size: usize,
    /// The chance that the best wins a noisy tournament.
    pub win_probability: f64,
    /// The top share that truncation draws from.
    pub truncation_share: f64,
}

impl Default for Breeding {
    fn default() -> Self {
        Self {
            selection: Selection::default(),
            transform: Transform::default(),
            mutation_rate: 0.9,
            child_density: 0.7,
            tournament_size: 3,
            win_probability: 0.8,
            truncation_share: 0.3,
        }
    }
}

impl Breeding {
    /// Fails if a value is out of its range.
    pub fn check(&self) -> Result<()> {
        let shares = [
            ("--mutation-rate", self.mutation_rate),
            ("--child-density", self.child_density),
            ("--win-probability", self.win_probability),
            ("--truncation-share", self.truncation_share),
        ];
        for (flag, share) in shares {
            require((0.0..=1.0).contains(&share), &format!("{flag} must be from 0 to 1"))?;
        }
        require((2..=1000).contains(&self.tournament_size), "--tournament-size must be from 2 to 1000")
    }
}

/// Draws parents, as ranks, from a population that is sorted fittest first.
#[derive(Debug)]
pub(super) struct Selector {
    pub breeding: Breeding,
    /// Transformed fitness.
    weights: Vec<f64>,
    /// The running sum of `weights`.
    wheel: Vec<f64>,
}

impl Selector {
    pub fn new(breeding: Breeding) -> Self {
        Self { breeding, weights: Vec::new(), wheel: Vec::new() }
    }

    pub fn weigh(&mut self, fitness: impl ExactSizeIterator<Item = f64>) {
        let size = fitness.len();
        self.weights.clear();
        self.wheel.clear();
        let mut total = 0.0;
        for (rank, fitness) in fitness.map(|fitness| fitness.max(0.0)).enumerate() {
            let weight = match self.breeding.transform {
                Transform::None => fitness,
                Transform::Exponential => (fitness + 0.01).sqrt(),
                Transform::Windowing => (size - rank) as f64 / size as f64,
            };
            total += weight;
            self.weights.push(weight);
            self.wheel.push(total);
        }
    }

    pub fn draw(&self, random: &mut Random) -> usize {
        let Breeding { selection, tournament_size, win_probability, truncation_share, .. } = self.breeding;
        let size = self.weights.len();
        let anyone = |random: &mut Random| random.random_range(0..size);
        match selection {
            Selection::Roulette | Selection::Random if !self.wheel[size - 1].is_normal() => anyone(random),
            Selection::Roulette => {
                let spin = random.random::<f64>() * self.wheel[size - 1];
                self.wheel.partition_point(|&edge| edge <= spin).min(size - 1)
            }
            Selection::Truncation => random.random_range(0..((truncation_share * size as f64) as usize).max(1)),
            // Scaling by the best weight leaves the odds as they are, and ends the loop soon when all are unfit.
            Selection::Random => loop {
                let rank = anyone(random);
                if random.random::<f64>() * self.weights[0] <= self.weights[rank] {
                    break rank;
                }
            },
            Selection::Tournament => (0..tournament_size).map(|_| anyone(random)).fold(size, usize::min),
            Selection::NoisyTournament => {
                let (mut best, mut other) = (anyone(random), 0);
                for losers in 1..tournament_size {
                    let entrant = anyone(random);
                    if random.random_range(0..losers) == 0 {
                        other = best.max(entrant);
                    }
                    best = best.min(entrant);
                }
                if random.random_bool(win_probability) { best } else { other }
            }
        }
    }
}
