//! The table as trees and forests learn from it.

use indexmap::IndexMap;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;
use smartcore::linalg::basic::matrix::DenseMatrix;

use super::Dataset;
use super::sample::{mean, sum_of_squares};

/// Past this many rows, repeats of a setting are averaged. Weighted by their number, they split as the rows would.
const UNAVERAGED_ROWS: usize = 2_000;
/// The most settings times features that are learnt from. Past it, settings are sampled.
const CELL_LIMIT: usize = 300_000;
const FEWEST_ROWS: usize = 6;

/// A level, or "does not apply", for each factor.
pub type Setting = Vec<Option<u32>>;

/// One column of the model's input.
#[derive(Clone, Copy, Debug)]
pub enum Feature {
    /// 1 if the factor has this level.
    Is { factor: usize, level: Option<u32> },
    /// The factor's number, or `absent`, which is less than any, where it does not apply.
    Number { factor: usize, absent: f64 },
}

impl Feature {
    pub fn factor(self) -> usize {
        let (Self::Is { factor, .. } | Self::Number { factor, .. }) = self;
        factor
    }

    /// Its value where its factor has this level.
    pub fn at(self, data: &Dataset, code: Option<u32>) -> f64 {
        match self {
            Self::Is { level, .. } => f64::from(code == level),
            Self::Number { factor, absent } => code.map_or(absent, |code| data.factors[factor].numbers[code as usize]),
        }
    }
}

pub struct Samples<'a> {
    pub data: &'a Dataset,
    pub features: Vec<Feature>,
    /// Each setting that was tried, and its results, in random order.
    pub tried: IndexMap<Setting, Vec<f64>>,
    /// How many of the first settings are learnt from.
    pub used: usize,
    /// Results are learnt as their distance from `centre` in units of `scale`, so that tiny differences still split.
    pub centre: f64,
    pub scale: f64,
}

/// Inputs, results and weights.
pub type Training = (DenseMatrix<f64>, Vec<f64>, Vec<f64>);

impl<'a> Samples<'a> {
    pub fn of(data: &'a Dataset, seed: u64) -> Result<Self, String> {
        let mut features = Vec::new();
        for (index, factor) in data.factors.iter().enumerate().filter(|(_, factor)| factor.varies()) {
            if let (Some(&least), Some(&most)) = (factor.numbers.first(), factor.numbers.last()) {
                features
                    .push(Feature::Number { factor: index, absent: least - (most - least).max(least.abs()).max(1.0) });
            } else {
                let absent = factor.codes.contains(&None).then_some(None);
                let levels: Vec<_> = (0..factor.levels.len() as u32).map(Some).chain(absent).collect();
                // The second of two indicators says nothing new.
                let needed = if levels.len() == 2 { &levels[..1] } else { &levels };
                features.extend(needed.iter().map(|&level| Feature::Is { factor: index, level }));
            }
        }
        let scale = (sum_of_squares(&data.response) / data.response.len() as f64).sqrt();
        if scale == 0.0 {
            return Err("the response is the same in every row".into());
        } else if features.is_empty() {
            return Err("no factor varies".into());
        } else if data.response.len() < FEWEST_ROWS {
            return Err(format!("there are fewer than {FEWEST_ROWS} rows"));
        }
        let mut tried = IndexMap::<Setting, Vec<f64>>::new();
        for (row, &result) in data.response.iter().enumerate() {
            tried.entry(data.factors.iter().map(|factor| factor.codes[row]).collect()).or_default().push(result);
        }
        let mut tried = Vec::from_iter(tried);
        tried.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let used = tried.len().min(CELL_LIMIT / features.len().max(20));
        Ok(Self { data, features, tried: tried.into_iter().collect(), used, centre: mean(&data.response), scale })
    }

    pub fn encode(&self, setting: &Setting) -> Vec<f64> {
        self.features.iter().map(|feature| feature.at(self.data, setting[feature.factor()])).collect()
    }

    /// What to learn from: the settings in use whose indexes `include` accepts.
    pub fn training(&self, include: impl Fn(usize) -> bool) -> Training {
        let repeats = self.data.response.len().div_ceil(UNAVERAGED_ROWS);
        let (mut inputs, mut results, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (_, (setting, rows)) in self.tried.iter().take(self.used).enumerate().filter(|(index, _)| include(*index)) {
            for group in rows.chunks(repeats) {
                inputs.push(self.encode(setting));
                results.push((mean(group) - self.centre) / self.scale);
                weights.push(group.len() as f64);
            }
        }
        (matrix(inputs), results, weights)
    }
}

pub fn matrix(rows: Vec<Vec<f64>>) -> DenseMatrix<f64> {
    DenseMatrix::from_2d_vec(&rows).expect("there are rows, each with every feature")
}
