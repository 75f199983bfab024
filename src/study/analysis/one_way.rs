//! One factor at a time. Rows that the factor does not apply to are left out.
//!
//! statrs supplies the distributions. Its own one-way test refuses a constant group, which every deterministic
//! algorithm gives.

use serde::Serialize;
use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor};

use super::sample::{Ranks, correlation_p, difference, mean, sum_of_squares};
use super::{Factor, Sample};

#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Significance {
    pub statistic: f64,
    pub p: f64,
}

impl Significance {
    /// The F test of an effect against the residual; each is a sum of squares and its degrees of freedom.
    pub(super) fn of_variances(effect: (f64, usize), residual: (f64, usize)) -> Self {
        let statistic = (effect.0 / effect.1 as f64) / (residual.0 / residual.1 as f64);
        let distribution = FisherSnedecor::new(effect.1 as f64, residual.1 as f64).expect("freedom is positive");
        Self { statistic, p: distribution.sf(statistic) }
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Anova {
    #[serde(flatten)]
    pub test: Significance,
    /// The share of the variance that the factor explains.
    pub eta_squared: f64,
}

/// How the rows with one value differ from the rest.
#[derive(Debug, Serialize)]
pub(crate) struct ValueEffect {
    pub value: String,
    pub rows: usize,
    pub mean: f64,
    pub median: f64,
    /// The point-biserial correlation of having this value with the response.
    pub correlation: f64,
    pub p: f64,
}

/// The response at each level, and all of it in that order, if there is anything to compare.
pub(super) fn comparable(factor: &Factor, response: &[f64]) -> Result<(Vec<Sample>, Vec<f64>), String> {
    let groups = factor.groups(response);
    let pooled: Vec<f64> = groups.iter().flat_map(Sample::values).copied().collect();
    match &factor.levels[..] {
        [] => Err("its column is empty".into()),
        [only] => Err(format!("it is {only} in every row that has it")),
        _ if pooled.len() < 3 => Err("there are fewer than three rows".into()),
        _ if sum_of_squares(&pooled) == 0.0 => Err("the response is the same in every row".into()),
        _ => Ok((groups, pooled)),
    }
}

fn replicated(factor: &Factor, response: &[f64]) -> Result<(Vec<Sample>, Vec<f64>), String> {
    let (groups, pooled) = comparable(factor, response)?;
    if pooled.len() == groups.len() {
        return Err("each of its values has only one row".into());
    }
    Ok((groups, pooled))
}

pub fn anova(factor: &Factor, response: &[f64]) -> Result<Anova, String> {
    let (groups, pooled) = replicated(factor, response)?;
    let centre = mean(&pooled);
    let between: f64 =
        groups.iter().map(|group| group.values().len() as f64 * difference(group.mean(), centre).powi(2)).sum();
    let within: f64 = groups.iter().map(|group| sum_of_squares(group.values())).sum();
    if within <= between * f64::EPSILON.powi(2) {
        return Err("it fixes the response exactly, so there is no noise to test against".into());
    }
    let test = Significance::of_variances((between, groups.len() - 1), (within, pooled.len() - groups.len()));
    Ok(Anova { test, eta_squared: between / (between + within) })
}

pub fn kruskal_wallis(factor: &Factor, response: &[f64]) -> Result<Significance, String> {
    let (groups, pooled) = replicated(factor, response)?;
    let ranks = Ranks::of(&pooled).ranks;
    let (centre, mut rest, mut between) = (mean(&ranks), &ranks[..], 0.0);
    for size in groups.iter().map(|group| group.values().len()) {
        between += size as f64 * (mean(&rest[..size]) - centre).powi(2);
        rest = &rest[size..];
    }
    // Dividing by the ranks' own variance is the correction for ties.
    let statistic = (ranks.len() - 1) as f64 * between / sum_of_squares(&ranks);
    Ok(Significance {
        statistic,
        p: ChiSquared::new((groups.len() - 1) as f64).expect("freedom is positive").sf(statistic),
    })
}

pub fn spearman(factor: &Factor, response: &[f64]) -> Result<Significance, String> {
    let (groups, pooled) = comparable(factor, response)?;
    // Levels ascend, so their indexes rank as the numbers do.
    let levels = groups.iter().enumerate().flat_map(|(level, group)| group.values().iter().map(move |_| level as f64));
    let (x, y) = (Ranks::of(&Vec::from_iter(levels)).ranks, Ranks::of(&pooled).ranks);
    let centre = mean(&x);
    let product: f64 = x.iter().zip(&y).map(|(x, y)| (x - centre) * (y - centre)).sum();
    let statistic = (product / (sum_of_squares(&x) * sum_of_squares(&y)).sqrt()).clamp(-1.0, 1.0);
    Ok(Significance { statistic, p: correlation_p(statistic, x.len()) })
}

pub fn value_effects(factor: &Factor, response: &[f64]) -> Result<Vec<ValueEffect>, String> {
    let factor = factor.listable()?;
    let (groups, pooled) = comparable(&factor, response)?;
    let (centre, total, count) = (mean(&pooled), sum_of_squares(&pooled), pooled.len() as f64);
    let effects = factor.levels.into_iter().zip(groups).map(|(value, group)| {
        let (rows, mean) = (group.values().len(), group.mean());
        let spread = rows as f64 * count / (count - rows as f64);
        let correlation = (difference(mean, centre) * spread.sqrt() / total.sqrt()).clamp(-1.0, 1.0);
        ValueEffect {
            value,
            rows,
            mean,
            median: group.quantile(0.5),
            correlation,
            p: correlation_p(correlation, pooled.len()),
        }
    });
    Ok(effects.collect())
}
