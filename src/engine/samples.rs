//! Small random suites for the engine's tests, and slow but plain readings to hold it against.

use std::collections::BTreeSet;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::Random;
use crate::matrix::{Matrix, MatrixBuilder};

#[derive(Clone, Copy)]
pub struct Shape {
    pub tests: usize,
    pub requirements: usize,
    pub density: f64,
    /// The chance that a test has a prerequisite.
    pub links: f64,
}

impl Shape {
    pub const fn new(tests: usize, requirements: usize, density: f64) -> Self {
        Self { tests, requirements, density, links: 0.0 }
    }

    pub const fn linked(self, links: f64) -> Self {
        Self { links, ..self }
    }

    /// Costs are by turns whole with zeros, whole and close together, and fractional over a wide range.
    pub fn sample(self, seed: u64) -> Matrix {
        let (mut random, mut builder) = (Random::seed_from_u64(seed), MatrixBuilder::default());
        let keys: Vec<_> = (0..self.requirements).map(|id| builder.requirement([id.to_string()])).collect();
        let mut ranks = Vec::from_iter(0..self.tests);
        ranks.shuffle(&mut random);
        for &rank in &ranks {
            let cost = match seed % 3 {
                0 => f64::from(random.random_range(0..9)),
                1 => f64::from(random.random_range(2..4)),
                _ => random.random_range(-3.0..1.0_f64).exp(),
            };
            let covers: Vec<_> = keys.iter().copied().filter(|_| random.random_bool(self.density)).collect();
            let links = (0..2).filter(|_| rank > 0 && random.random_bool(self.links / 2.0)).count();
            let after: Vec<_> = (0..links).map(|_| format!("t{}", random.random_range(0..rank))).collect();
            builder.test(format!("t{rank}"), cost, covers, &after);
        }
        builder.finish().unwrap()
    }
}

/// Tests named `0`, `1` and so on, each with a cost and its requirements.
pub fn suite(tests: &[(f64, &[u32])]) -> Matrix {
    let mut builder = MatrixBuilder::default();
    for (index, &(cost, covers)) in tests.iter().enumerate() {
        let keys: Vec<_> = covers.iter().map(|id| builder.requirement([id.to_string()])).collect();
        builder.test(index.to_string(), cost, keys, &[]);
    }
    builder.finish().unwrap()
}

/// For each family, a set-up of some cost that covers nothing, and a number of tests that come after it, each with
/// one cost and one requirement. Requirements are numbered from the family's last field.
pub fn families(families: &[(f64, usize, f64, usize)]) -> Matrix {
    let mut builder = MatrixBuilder::default();
    for (family, &(setup_cost, tests, cost, first)) in families.iter().enumerate() {
        let setup = [format!("setup {family}")];
        builder.test(&setup[0], setup_cost, [], &[]);
        for id in first..first + tests {
            let key = builder.requirement([id.to_string()]);
            builder.test(format!("{family} {id}"), cost, [key], &setup);
        }
    }
    builder.finish().unwrap()
}

pub fn covered_by(matrix: &Matrix, tests: &[usize]) -> BTreeSet<u32> {
    tests.iter().flat_map(|&test| matrix.covers(test)).copied().collect()
}

pub fn is_cover(matrix: &Matrix, tests: &[usize]) -> bool {
    covered_by(matrix, tests).len() == matrix.requirement_count()
}

/// Whether no test is there twice, and each comes after all of its prerequisites.
pub fn is_runnable(matrix: &Matrix, order: &[usize]) -> bool {
    order.iter().enumerate().all(|(place, &test)| {
        let earlier = &order[..place];
        !earlier.contains(&test) && matrix.sequence().prerequisites(test).all(|before| earlier.contains(&before))
    })
}

/// Every subset that holds its own prerequisites.
pub fn closed_subsets(matrix: &Matrix) -> impl Iterator<Item = Vec<usize>> {
    let count = matrix.tests().len();
    let subsets = (0..1u32 << count).map(move |mask| Vec::from_iter((0..count).filter(|test| mask >> test & 1 == 1)));
    subsets.filter(|tests| {
        tests.iter().all(|&test| matrix.sequence().prerequisites(test).all(|before| tests.contains(&before)))
    })
}

pub fn permutations(count: usize) -> Vec<Vec<usize>> {
    let with_next =
        |order: Vec<usize>| (0..=order.len()).map(move |at| [&order[..at], &[order.len()], &order[at..]].concat());
    (0..count).fold(vec![Vec::new()], |orders, _| orders.into_iter().flat_map(with_next).collect())
}

#[track_caller]
pub fn assert_near(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 1e-8 * expected.abs().max(1.0), "{actual} is not {expected}");
}
