//! Descriptions of a list of numbers.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Finite numbers, in ascending order. Never empty.
#[derive(Clone, Debug)]
pub(crate) struct Sample(Vec<f64>);

impl Sample {
    pub fn new(mut values: Vec<f64>) -> Option<Self> {
        values.sort_unstable_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self(values))
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }

    pub fn mean(&self) -> f64 {
        mean(&self.0)
    }

    /// Interpolates between neighbours, as R and NumPy do by default.
    pub fn quantile(&self, share: f64) -> f64 {
        let place = share * (self.0.len() - 1) as f64;
        let (below, above) = (self.0[place.floor() as usize], self.0[place.ceil() as usize]);
        below + place.fract() * (above - below)
    }
}

/// Summed about the first value, so that equal values have exactly that mean.
pub fn mean(values: &[f64]) -> f64 {
    difference(values.iter().map(|value| value - values[0]).sum::<f64>() / values.len() as f64, -values[0])
}

/// The sum of squared deviations from the mean.
pub fn sum_of_squares(values: &[f64]) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum()
}

/// Ranks from 1, with ties given their mean rank.
pub struct Ranks {
    pub ranks: Vec<f64>,
    /// Σ (t³ − t) over the runs of t equal values, which is what ties take from a rank test's variance.
    pub tie_term: f64,
}

impl Ranks {
    pub fn of(values: &[f64]) -> Self {
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let (mut ranks, mut tie_term, mut below) = (vec![0.0; values.len()], 0.0, 0.0);
        for run in order.chunk_by(|&a, &b| values[a] == values[b]) {
            let size = run.len() as f64;
            run.iter().for_each(|&index| ranks[index] = below + (size + 1.0) / 2.0);
            tie_term += size.powi(3) - size;
            below += size;
        }
        Self { ranks, tie_term }
    }
}

/// The two-sided p-value of a correlation among at least three pairs.
pub fn correlation_p(correlation: f64, pairs: usize) -> f64 {
    let freedom = (pairs - 2) as f64;
    let t = correlation.abs() * (freedom / (1.0 - correlation * correlation)).sqrt();
    if t.is_finite() { 2.0 * StudentsT::new(0.0, 1.0, freedom).expect("freedom is positive").sf(t) } else { 0.0 }
}

/// `a − b`, which is zero if only rounding sets them apart.
pub fn difference(a: f64, b: f64) -> f64 {
    if (a - b).abs() <= 1e-12 * b.abs() { 0.0 } else { a - b }
}
