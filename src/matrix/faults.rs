//! Known faults, and the tests that reveal them.

use super::Matrix;
use crate::{Error, Result};

/// The faults that a suite reveals, each with a severity.
#[derive(Clone, Debug)]
pub struct Faults {
    reveals: Matrix,
    severities: Vec<f64>,
}

impl Faults {
    /// `reveals` has faults for requirements, and any of the suite's tests in any order. Each severity starts at 1.
    pub fn new(suite: &Matrix, reveals: &Matrix) -> Result<Self> {
        let known = suite.index_by_name();
        if let Some(test) = reveals.tests().iter().find(|test| !known.contains_key(&*test.name)) {
            return Err(Error::Usage(format!("test `{}` reveals faults but is not in the suite", test.name)));
        }
        let rows = reveals.index_by_name();
        let reveals =
            reveals.rearranged(suite.tests().iter().map(|test| (test.clone(), rows.get(&*test.name).copied())));
        Ok(Self { severities: vec![1.0; reveals.requirement_count()], reveals })
    }

    /// The suite's tests, in its order, with faults for requirements.
    pub fn matrix(&self) -> &Matrix {
        &self.reveals
    }

    /// A fault's name.
    pub fn name(&self, fault: u32) -> String {
        self.reveals.label(fault).join(" ")
    }

    /// Each fault's severity.
    pub fn severities(&self) -> &[f64] {
        &self.severities
    }

    /// For setting severities, which must be finite and not negative.
    pub fn severities_mut(&mut self) -> &mut [f64] {
        &mut self.severities
    }

    /// The faults that none of these tests reveals.
    pub fn missed_by(&self, tests: &[usize]) -> Vec<u32> {
        let mut revealed = vec![false; self.severities.len()];
        tests.iter().flat_map(|&test| self.reveals.covers(test)).for_each(|&fault| revealed[fault as usize] = true);
        (0..).zip(revealed).filter(|&(_, revealed)| !revealed).map(|(fault, _)| fault).collect()
    }
}
