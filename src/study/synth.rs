//! Seeded suites with a chosen shape.

use clap::{Args, ValueEnum};
use fixedbitset::FixedBitSet;
use rand::seq::{IndexedRandom, SliceRandom, index};
use rand::{RngExt, SeedableRng};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::engine::Random;
use crate::matrix::{Lists, Matrix, Test};
use crate::{Error, Result};

/// The most tests, requirements or faults.
const COUNT_LIMIT: usize = 10_000_000;
/// The most pairs of a test and a requirement or fault.
const ENTRY_LIMIT: f64 = 2e8;

/// How tests' costs are spread. Each has a mean of about 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CostDistribution {
    /// All the same
    Constant,
    /// Even from 0 to 2
    Uniform,
    /// Many quick tests, and some slower
    Exponential,
    /// A long tail (σ = 1)
    Lognormal,
    /// A few tests take most of the time (α = 1.5)
    Pareto,
}

impl CostDistribution {
    fn draw(self, random: &mut Random) -> f64 {
        let share: f64 = random.sample(rand::distr::Open01);
        let cost = match self {
            Self::Constant => 1.0,
            Self::Uniform => 2.0 * share,
            Self::Exponential => -share.ln(),
            Self::Lognormal => (Normal::standard().inverse_cdf(share) - 0.5).exp(),
            Self::Pareto => share.powf(-1.0 / 1.5) / 3.0,
        };
        // Rounding keeps files short, and hides the last bits, in which platforms' logarithms differ.
        (cost * 1e4).ceil() / 1e4
    }
}

/// The shape of a synthetic suite. In TOML each key is spelled as its flag is.
#[derive(Clone, Debug, PartialEq, Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    /// The number of tests
    #[arg(long, value_name = "N", default_value_t = Self::default().tests)]
    pub tests: usize,
    /// The number of requirements, each of which some test covers
    #[arg(long, value_name = "N", default_value_t = Self::default().requirements)]
    pub requirements: usize,
    /// The mean share of the requirements that a test covers; at least 1/tests is needed to cover them all
    #[arg(long, value_name = "X", default_value_t = Self::default().density)]
    pub density: f64,
    /// The share of a test's coverage that is drawn from a core common to all, rather than from anywhere
    #[arg(long, value_name = "X", default_value_t = Self::default().overlap)]
    pub overlap: f64,
    /// How the tests' costs are spread
    #[arg(long, value_enum, value_name = "DISTRIBUTION", default_value_t = Self::default().cost)]
    pub cost: CostDistribution,
    /// The number of faults, each of which lies in one requirement
    #[arg(long, value_name = "N", default_value_t = Self::default().faults)]
    pub faults: usize,
    /// The chance that a test reveals a fault in a requirement that it covers; at least one always does
    #[arg(long, value_name = "X", default_value_t = Self::default().detection)]
    pub detection: f64,
}

impl Default for Recipe {
    fn default() -> Self {
        let cost = CostDistribution::Lognormal;
        Self { tests: 100, requirements: 500, density: 0.05, overlap: 0.5, cost, faults: 0, detection: 0.5 }
    }
}

/// A suite made from a [`Recipe`].
#[derive(Debug)]
pub struct Synthetic {
    /// What its tests cover.
    pub matrix: Matrix,
    /// The same tests, with the faults that they reveal for requirements.
    pub reveals: Matrix,
}

impl Recipe {
    /// Makes the suite. Asking for faults changes neither coverage nor costs.
    pub fn make(&self, seed: u64) -> Result<Synthetic> {
        self.check().map_err(Error::Usage)?;
        let mut random = Random::seed_from_u64(seed);
        let covers = self.coverage(&mut random);
        let test = |number| Test { name: format!("t{number}"), cost: self.cost.draw(&mut random) };
        let tests: Vec<Test> = (1..=self.tests).map(test).collect();
        let reveals = Matrix::numbered(tests.clone(), self.revelations(&covers, &mut random));
        Ok(Synthetic { matrix: Matrix::numbered(tests, covers), reveals })
    }

    fn check(&self) -> Result<(), String> {
        for (name, count, least) in
            [("tests", self.tests, 1), ("requirements", self.requirements, 1), ("faults", self.faults, 0)]
        {
            if !(least..=COUNT_LIMIT).contains(&count) {
                return Err(format!("--{name} must be from {least} to {COUNT_LIMIT}"));
            }
        }
        for (name, share) in [("density", self.density), ("overlap", self.overlap), ("detection", self.detection)] {
            if !(0.0..=1.0).contains(&share) {
                return Err(format!("--{name} must be from 0 to 1"));
            }
        }
        let entries = self.density * self.tests as f64 * (self.requirements + self.faults) as f64;
        if entries > ENTRY_LIMIT {
            return Err(format!("that is {entries:.0} entries, over the limit of {ENTRY_LIMIT}; lower --density"));
        }
        Ok(())
    }

    /// Each test's requirements, which are numbered from 1.
    fn coverage(&self, random: &mut Random) -> Lists {
        let (count, mean) = (self.requirements, self.density * self.requirements as f64);
        // Dealing every requirement out first makes sure that each is covered.
        let mut deck: Vec<u32> = (0..count as u32).collect();
        deck.shuffle(random);
        let spread = (mean / 2.0).min(count as f64 - mean).min((mean - count as f64 / self.tests as f64).max(0.0));
        let core = ((mean + spread).ceil() as usize).min(count);
        let (mut lists, mut taken, mut own) = (Lists::default(), FixedBitSet::with_capacity(count), Vec::new());
        for test in 0..self.tests {
            let size = (mean + spread * random.random_range(-1.0..1.0) + random.random::<f64>()) as usize;
            let size = size.min(count);
            own.extend(&deck[test * count / self.tests..(test + 1) * count / self.tests]);
            taken.extend(own.iter().map(|&requirement| requirement as usize));
            let from_core = (self.overlap * size.saturating_sub(own.len()) as f64).round() as usize;
            let mut core = index::sample(random, core, from_core.min(core)).into_iter();
            while own.len() < size {
                let requirement = core.next().unwrap_or_else(|| random.random_range(0..count));
                own.extend((!taken.put(requirement)).then_some(requirement as u32));
            }
            for requirement in &mut own {
                taken.remove(*requirement as usize);
                *requirement += 1;
            }
            lists.push_set(&mut own);
        }
        lists
    }

    /// Each test's faults, which are numbered from 1.
    fn revelations(&self, covers: &Lists, random: &mut Random) -> Lists {
        let coverers = covers.transposed(self.requirements + 1);
        let mut revealers = Lists::default();
        revealers.push([]);
        for _ in 0..self.faults {
            let tests = &coverers[random.random_range(1..=self.requirements)];
            let certain = *tests.choose(random).expect("every requirement is covered");
            revealers.push(tests.iter().copied().filter(|&test| test == certain || random.random_bool(self.detection)));
        }
        revealers.transposed(self.tests)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shared_by_neighbours(matrix: &Matrix) -> usize {
        let shared = |test: usize| matrix.covers(test).iter().filter(|id| matrix.covers(test - 1).contains(id)).count();
        (1..matrix.tests().len()).map(shared).sum()
    }

    #[test]
    fn size_and_density_are_as_asked() {
        for (density, overlap) in [(0.005, 1.0), (0.02, 0.0), (0.3, 1.0), (0.9, 0.5), (1.0, 1.0)] {
            let matrix =
                Recipe { tests: 400, requirements: 300, density, overlap, ..Recipe::default() }.make(3).unwrap().matrix;
            assert_eq!((matrix.tests().len(), matrix.requirement_count()), (400, 300));
            let found = matrix.entry_count() as f64 / 120_000.0;
            assert!((found / density - 1.0).abs() < 0.06, "{found} for {density}");
        }
    }

    #[test]
    fn overlap_makes_tests_alike() {
        let shared = [0.0, 0.5, 1.0]
            .map(|overlap| shared_by_neighbours(&Recipe { overlap, ..Recipe::default() }.make(1).unwrap().matrix));
        assert!(2 * shared[0] < shared[1] && 2 * shared[1] < shared[2], "{shared:?}");
    }

    #[test]
    fn costs_have_their_distributions_quartiles() {
        use CostDistribution::*;
        let quartiles = [
            (Constant, [1.0, 1.0]),
            (Uniform, [0.5, 1.5]),
            (Exponential, [0.288, 1.386]),
            (Lognormal, [0.309, 1.191]),
            (Pareto, [0.404, 0.840]),
        ];
        for (cost, [lower, upper]) in quartiles {
            let matrix = Recipe { tests: 8000, requirements: 1, cost, ..Recipe::default() }.make(1).unwrap().matrix;
            let costs =
                crate::study::analysis::Sample::new(matrix.tests().iter().map(|test| test.cost).collect()).unwrap();
            assert!(
                (costs.quantile(0.25) - lower).abs() < 0.04 && (costs.quantile(0.75) - upper).abs() < 0.06,
                "{cost:?}"
            );
        }
    }

    #[test]
    fn a_fault_is_revealed_by_tests_that_share_a_requirement() {
        let Synthetic { matrix, reveals } = Recipe { faults: 30, ..Recipe::default() }.make(1).unwrap();
        assert_eq!(reveals.requirement_count(), 30);
        for fault in 0..30 {
            let tests: Vec<_> = (0..100).filter(|&test| reveals.covers(test).contains(&fault)).collect();
            assert!(
                matrix.covers(tests[0]).iter().any(|id| tests.iter().all(|&test| matrix.covers(test).contains(id)))
            );
        }
    }
}
