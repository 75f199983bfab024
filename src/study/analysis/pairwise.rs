//! Each pair of a factor's values: Mann-Whitney's test, Holm's correction, and Vargha and Delaney's A12.
//!
//! statrs has the test, but takes time quadratic in the rows.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal};

use super::Factor;
use super::one_way::comparable;
use super::sample::Ranks;

/// With a sample this small and no ties, the p-value is exact, as in SciPy.
const EXACT_SMALL: usize = 8;
/// Up to this size of the other sample, the number of arrangements fits an `i128`.
const EXACT_LARGE: usize = 10_000;

#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    pub first: String,
    pub second: String,
    pub u: f64,
    pub p: f64,
    /// `p`, corrected for the number of pairs of this factor.
    pub p_holm: f64,
    /// The chance that a row of `first` is higher than one of `second`, ties counting half.
    pub a12: f64,
    pub effect: &'static str,
}

pub fn compare(factor: &Factor, response: &[f64]) -> Result<Vec<Comparison>, String> {
    let factor = factor.listable()?;
    let (groups, _) = comparable(&factor, response)?;
    let mut pairs = Vec::new();
    for (index, (first, x)) in factor.levels.iter().zip(&groups).enumerate() {
        for (second, y) in factor.levels.iter().zip(&groups).skip(index + 1) {
            let (u, p) = mann_whitney(x.values(), y.values());
            let a12 = u / (x.values().len() * y.values().len()) as f64;
            pairs.push(Comparison {
                first: first.clone(),
                second: second.clone(),
                u,
                p,
                p_holm: p,
                a12,
                effect: effect(a12),
            });
        }
    }
    let mut ascending: Vec<&mut Comparison> = pairs.iter_mut().collect();
    ascending.sort_by(|a, b| a.p.total_cmp(&b.p));
    let (count, mut floor) = (ascending.len(), 0.0f64);
    for (rank, pair) in ascending.into_iter().enumerate() {
        floor = floor.max(pair.p * (count - rank) as f64).min(1.0);
        pair.p_holm = floor;
    }
    Ok(pairs)
}

/// Vargha and Delaney's thresholds.
fn effect(a12: f64) -> &'static str {
    match a12.max(1.0 - a12) {
        ..0.56 => "negligible",
        ..0.64 => "small",
        ..0.71 => "medium",
        _ => "large",
    }
}

/// U of the first sample, and the two-sided p-value.
fn mann_whitney(x: &[f64], y: &[f64]) -> (f64, f64) {
    let Ranks { ranks, tie_term } = Ranks::of(&[x, y].concat());
    let (m, n) = (x.len() as f64, y.len() as f64);
    let u = ranks[..x.len()].iter().sum::<f64>() - m * (m + 1.0) / 2.0;
    let (lower_u, small, large) = (u.min(m * n - u), x.len().min(y.len()), x.len().max(y.len()));
    let variance = m * n / 12.0 * (m + n + 1.0 - tie_term / ((m + n) * (m + n - 1.0)));
    let tail = if tie_term == 0.0 && small <= EXACT_SMALL && large <= EXACT_LARGE {
        exact_tail(lower_u as usize, small, large)
    } else if variance > 0.0 {
        Normal::standard().sf((m * n / 2.0 - lower_u - 0.5) / variance.sqrt())
    } else {
        0.5
    };
    (u, (2.0 * tail).min(1.0))
}

/// P(U ≤ u). The arrangements with each U are the coefficients of ∏ (1 − q^(large + i)) / (1 − q^i), for i to `small`.
fn exact_tail(u: usize, small: usize, large: usize) -> f64 {
    let (mut ways, mut total) = (vec![0i128; u + 1], 1.0);
    ways[0] = 1;
    for i in 1..=small {
        (large + i..=u).rev().for_each(|power| ways[power] -= ways[power - large - i]);
        (i..=u).for_each(|power| ways[power] += ways[power - i]);
        total *= (large + i) as f64 / i as f64;
    }
    ways.iter().sum::<i128>() as f64 / total
}
