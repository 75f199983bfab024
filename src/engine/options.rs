//! The choices that `reduce` and `prioritize` offer. One definition serves the library, the command line and TOML,
//! where each key is spelled as its flag is.

use std::time::Duration;

use clap::Args;
use serde::{Deserialize, Serialize};

use super::choices::{Crossover, Fitness, Metric, Mutation, Objective, Prioritizer, Reducer, Start};
use super::evolution::{Breeding, Selection, Transform};
use crate::{Error, Result};

const DEFAULT_K: usize = 3;
const LARGEST_K: usize = 64;
/// The most individuals, over all islands.
const LARGEST_POPULATION: usize = 1_000_000;

/// How to [`reduce`](super::reduce()).
#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ReduceOptions {
    /// How to choose the tests
    #[arg(long, value_enum, default_value_t)]
    pub algorithm: Reducer,
    /// How a heuristic judges a test
    #[arg(long, value_enum, default_value_t)]
    pub metric: Metric,
    /// What to make small
    #[arg(long, value_enum, default_value_t)]
    pub objective: Objective,
    /// The tests that k-way judges together
    #[arg(long, value_name = "N", default_value_t = DEFAULT_K)]
    pub k: usize,
    /// Search for this long at most, such as 2s, and return the best so far
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub time_limit: Option<Duration>,
}

impl Default for ReduceOptions {
    fn default() -> Self {
        Self {
            algorithm: Reducer::Auto,
            metric: Metric::Ratio,
            objective: Objective::Time,
            k: DEFAULT_K,
            time_limit: None,
        }
    }
}

impl ReduceOptions {
    /// Fails if a value is out of its range.
    pub fn check(&self) -> Result<()> {
        check_k(self.k)
    }
}

/// How to [`prioritize`](super::prioritize()).
#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct PrioritizeOptions {
    /// How to order the tests
    #[arg(long, value_enum, default_value_t)]
    pub algorithm: Prioritizer,
    /// How a heuristic judges a test
    #[arg(long, value_enum, default_value_t)]
    pub metric: Metric,
    /// The tests that k-way judges together
    #[arg(long, value_name = "N", default_value_t = DEFAULT_K)]
    pub k: usize,
    /// What a search makes large; apfd and apfdc need faults
    #[arg(long, value_enum, default_value_t)]
    pub fitness: Fitness,
    /// Keep only the tests that cover the most in this time, such as 30s, or at this bare cost
    #[arg(long, value_name = "TIME", value_parser = parse_budget)]
    #[serde(deserialize_with = "deserialize_budget")]
    pub budget: Option<f64>,
    /// Where a search starts
    #[arg(long, value_enum, default_value_t)]
    pub start: Start,
    /// Stop a search once it has scored this many orders or moves
    #[arg(long, value_name = "N")]
    pub evaluations: Option<u64>,
    /// Search for this long at most, such as 2s, and return the best so far
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub time_limit: Option<Duration>,
    /// Stop a search at this fitness
    #[arg(long, value_name = "X")]
    pub target_fitness: Option<f64>,

    /// How two orders make a child
    #[arg(long, value_enum, default_value_t, help_heading = GENETIC)]
    pub crossover: Crossover,
    /// How a child changes by chance
    #[arg(long, value_enum, default_value_t, help_heading = GENETIC)]
    pub mutation: Mutation,
    /// How parents are drawn
    #[arg(long, value_enum, default_value_t, help_heading = GENETIC)]
    pub selection: Selection,
    /// What is done to fitness before parents are drawn
    #[arg(long, value_enum, default_value_t, help_heading = GENETIC)]
    pub transform: Transform,
    /// The orders on each island
    #[arg(long, value_name = "N", default_value_t = Self::default().population, help_heading = GENETIC)]
    pub population: usize,
    /// The chance that a child mutates
    #[arg(long, value_name = "X", default_value_t = Self::default().mutation_rate, help_heading = GENETIC)]
    pub mutation_rate: f64,
    /// The share of each generation that is new
    #[arg(long, value_name = "X", default_value_t = Self::default().child_density, help_heading = GENETIC)]
    pub child_density: f64,
    /// The individuals in a tournament
    #[arg(long, value_name = "N", default_value_t = Self::default().tournament_size, help_heading = GENETIC)]
    pub tournament_size: usize,
    /// The chance that the best wins a noisy tournament
    #[arg(long, value_name = "X", default_value_t = Self::default().win_probability, help_heading = GENETIC)]
    pub win_probability: f64,
    /// The top share that truncation draws from
    #[arg(long, value_name = "X", default_value_t = Self::default().truncation_share, help_heading = GENETIC)]
    pub truncation_share: f64,
    /// Stop after this many generations with no gain
    #[arg(long, value_name = "N", help_heading = GENETIC)]
    pub stagnation: Option<u64>,
    /// Populations that evolve side by side, and pass on their best now and then
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = GENETIC)]
    pub islands: usize,
}

const GENETIC: &str = "Genetic algorithm";

impl Default for PrioritizeOptions {
    fn default() -> Self {
        let breeding = Breeding::default();
        Self {
            algorithm: Prioritizer::default(),
            metric: Metric::default(),
            k: DEFAULT_K,
            fitness: Fitness::default(),
            budget: None,
            start: Start::default(),
            evaluations: None,
            time_limit: None,
            target_fitness: None,
            crossover: Crossover::default(),
            mutation: Mutation::default(),
            selection: breeding.selection,
            transform: breeding.transform,
            population: 100,
            mutation_rate: breeding.mutation_rate,
            child_density: breeding.child_density,
            tournament_size: breeding.tournament_size,
            win_probability: breeding.win_probability,
            truncation_share: breeding.truncation_share,
            stagnation: None,
            islands: 1,
        }
    }
}

impl PrioritizeOptions {
    /// Fails if a value is out of its range.
    pub fn check(&self) -> Result<()> {
        check_k(self.k)?;
        require(self.budget.is_none_or(|budget| budget >= 0.0), "--budget must be 0 or more")?;
        require(self.evaluations != Some(0), "--evaluations must be 1 or more")?;
        require(
            self.target_fitness.is_none_or(|target| (0.0..=1.0).contains(&target)),
            "--target-fitness must be from 0 to 1",
        )?;
        require(self.population >= 2, "--population must be 2 or more")?;
        require(self.islands >= 1, "--islands must be 1 or more")?;
        let individuals = self.population.saturating_mul(self.islands);
        require(
            individuals <= LARGEST_POPULATION,
            &format!("--population times --islands is over {LARGEST_POPULATION}"),
        )?;
        self.breeding().check()
    }

    pub(super) fn breeding(&self) -> Breeding {
        Breeding {
            selection: self.selection,
            transform: self.transform,
            mutation_rate: self.mutation_rate,
            child_density: self.child_density,
            tournament_size: self.tournament_size,
            win_probability: self.win_probability,
            truncation_share: self.truncation_share,
        }
    }
}

pub(super) fn require(holds: bool, message: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Usage(message.to_owned())) }
}

fn check_k(k: usize) -> Result<()> {
    require((1..=LARGEST_K).contains(&k), &format!("--k must be from 1 to {LARGEST_K}"))
}

/// A time, in seconds, or a bare number for a matrix whose costs are in some other unit.
fn parse_budget(text: &str) -> Result<f64, humantime::DurationError> {
    text.parse().or_else(|_| humantime::parse_duration(text).map(|time| time.as_secs_f64()))
}

fn deserialize_budget<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Budget {
        Cost(f64),
        Time(String),
    }
    let cost = |budget| match budget {
        Budget::Cost(cost) => Ok(cost),
        Budget::Time(text) => parse_budget(&text).map_err(serde::de::Error::custom),
    };
    Option::deserialize(deserializer)?.map(cost).transpose()
}
