//! A random forest of the response: what matters, and what an untried setting would give.

use rayon::prelude::*;
use serde::Serialize;
use smartcore::ensemble::random_forest_regressor::{RandomForestRegressor, RandomForestRegressorParameters};
use smartcore::linalg::basic::matrix::DenseMatrix;

use super::sample::difference;
use super::samples::{Samples, matrix};

/// The forest is grown as this many small ones, in parallel.
const GROVES: u64 = 10;
const GROVE_TREES: usize = 10;
const FOLDS: usize = 5;
const FOLD_TREES: usize = 20;
const DEPTH_LIMIT: u16 = 24;

type Grove = RandomForestRegressor<f64, f64, DenseMatrix<f64>, Vec<f64>>;

pub struct Model<'a> {
    pub samples: &'a Samples<'a>,
    groves: Vec<Grove>,
}

/// How well settings are predicted by forests that saw none of their rows.
#[derive(Debug, Serialize)]
pub(crate) struct Validation {
    pub folds: usize,
    /// The root mean square error for a single row.
    pub rmse: f64,
    /// The share of the variance that is predicted. At or below 0, the overall mean predicts as well.
    pub r_squared: f64,
}

impl<'a> Model<'a> {
    pub fn fit(samples: &'a Samples, seed: u64) -> Result<Self, String> {
        let grove = |index: u64| grow(samples, |_| true, GROVE_TREES, seed.wrapping_add(index << 32));
        Ok(Self { samples, groves: (0..GROVES).into_par_iter().map(grove).collect::<Result<_, _>>()? })
    }

    /// Each factor's share of the decrease in squared error.
    pub fn importance(&self) -> Vec<f64> {
        let mut shares = vec![0.0; self.samples.data.factors.len()];
        for grove in &self.groves {
            let importances = grove.compute_feature_importances().expect("the grove is fitted");
            for (feature, share) in self.samples.features.iter().zip(importances) {
                shares[feature.factor()] += share / GROVES as f64;
            }
        }
        shares
    }

    pub fn predict(&self, inputs: Vec<Vec<f64>>) -> Vec<f64> {
        predict(self.samples, &self.groves, inputs)
    }

    /// Holds out whole settings, since a setting's own repeats would flatter the prediction of an untried one.
    pub fn validate(&self, seed: u64) -> Result<Validation, String> {
        let samples = self.samples;
        if samples.used < FOLDS {
            return Err(format!("fewer than {FOLDS} settings were tried"));
        }
        let errors = (0..FOLDS).into_par_iter().map(|fold| {
            let grove = grow(samples, |index| index % FOLDS != fold, FOLD_TREES, seed)?;
            let held_out = || samples.tried.iter().take(samples.used).skip(fold).step_by(FOLDS);
            let predictions =
                predict(samples, &[grove], held_out().map(|(setting, _)| samples.encode(setting)).collect());
            let rows =
                held_out().zip(predictions).flat_map(|((_, rows), guess)| rows.iter().map(move |&row| (row, guess)));
            Ok(rows.collect::<Vec<_>>())
        });
        let rows = errors.collect::<Result<Vec<_>, String>>()?.concat();
        let error = rows.iter().map(|(row, guess)| (row - guess).powi(2)).sum::<f64>() / rows.len() as f64;
        Ok(Validation { folds: FOLDS, rmse: error.sqrt(), r_squared: 1.0 - error / samples.scale.powi(2) })
    }
}

fn grow(samples: &Samples, include: impl Fn(usize) -> bool, trees: usize, seed: u64) -> Result<Grove, String> {
    let (inputs, results, weights) = samples.training(include);
    // Every feature is a candidate at every split, as in scikit-learn's regressor.
    let parameters = RandomForestRegressorParameters::default().with_m(samples.features.len());
    let parameters = parameters.with_n_trees(trees).with_max_depth(DEPTH_LIMIT).with_seed(seed);
    Grove::fit_with_weights(&inputs, &results, &weights, parameters).map_err(|failure| failure.to_string())
}

fn predict(samples: &Samples, groves: &[Grove], inputs: Vec<Vec<f64>>) -> Vec<f64> {
    let (mut sums, inputs) = (vec![0.0; inputs.len()], matrix(inputs));
    let votes: Vec<_> = groves.par_iter().map(|grove| grove.predict(&inputs).expect("the grove is fitted")).collect();
    for vote in votes {
        sums.iter_mut().zip(vote).for_each(|(sum, value)| *sum += value);
    }
    sums.into_iter().map(|sum| difference(samples.scale * sum / groves.len() as f64, -samples.centre)).collect()
}
