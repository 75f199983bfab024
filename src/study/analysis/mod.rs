//! What a table of results says about its factors.

mod cluster;
mod dataset;
mod factor;
mod factorial;
mod forest;
mod one_way;
mod pairwise;
mod question;
mod recommend;
pub(crate) mod regression_tree;
mod sample;
pub(crate) mod samples;
mod study_table;

use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;

pub(crate) use cluster::Dendrogram;
pub use dataset::Dataset;
pub(crate) use factor::Factor;
pub(crate) use factorial::Factorial;
pub(crate) use one_way::{Significance, ValueEffect};
pub(crate) use pairwise::Comparison;
pub use question::Question;
pub(crate) use recommend::{Candidate, Prediction};
pub(crate) use regression_tree::TreeNode;
pub(crate) use sample::Sample;

use crate::Result;

/// The most values that are listed, drawn or compared one by one.
pub(crate) const VALUE_LIMIT: usize = 30;

/// Why the data cannot give a statistic.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Unavailable {
    pub reason: String,
}

/// A statistic, or a plain explanation in its place.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Finding<T> {
    Found(T),
    Missing(Unavailable),
}

impl<T> Finding<T> {
    pub fn found(&self) -> Option<&T> {
        if let Self::Found(value) = self { Some(value) } else { None }
    }
}

impl<T> From<Result<T, String>> for Finding<T> {
    fn from(result: Result<T, String>) -> Self {
        result.map_or_else(|reason| Self::Missing(Unavailable { reason }), Self::Found)
    }
}

pub(crate) type ByFactor<T> = IndexMap<String, Finding<T>>;

/// Every statistic of a [`Dataset`]. It serializes as `analyze --json` prints it, and [`crate::report`] presents it.
#[derive(Debug, Serialize)]
pub struct Analysis {
    pub(crate) response: String,
    pub(crate) minimize: bool,
    pub(crate) rows: usize,
    /// The columns that are no setting.
    #[serde(skip)]
    pub(crate) given: Vec<String>,
    pub(crate) notes: Vec<String>,
    pub(crate) anova: ByFactor<one_way::Anova>,
    pub(crate) kruskal_wallis: ByFactor<Significance>,
    pub(crate) spearman: ByFactor<Significance>,
    pub(crate) values: ByFactor<Vec<ValueEffect>>,
    pub(crate) pairwise: ByFactor<Vec<Comparison>>,
    pub(crate) factorial_anova: Finding<Factorial>,
    pub(crate) clusters: Finding<Dendrogram>,
    pub(crate) regression_tree: Finding<TreeNode>,
    pub(crate) importance: IndexMap<String, f64>,
    pub(crate) prediction: Finding<Prediction>,
}

impl Analysis {
    /// Analyses the data. The seed drives the random forest and its cross-validation.
    pub fn of(data: &Dataset, seed: u64) -> Self {
        let samples = samples::Samples::of(data, seed);
        let samples = || samples.as_ref().map_err(String::clone);
        let (model, factorial_anova) =
            rayon::join(|| forest::Model::fit(samples()?, seed), || factorial::analyse(data).into());
        let shares = model.as_ref().map_or_else(|_| vec![0.0; data.factors.len()], forest::Model::importance);
        let mut spearman = by_factor(data, one_way::spearman);
        spearman.retain(|name, _| data.factors.iter().any(|factor| factor.name == *name && factor.is_numeric()));
        let mut analysis = Self {
            response: data.response_name.clone(),
            minimize: data.minimize,
            rows: data.response.len(),
            given: data.given.clone(),
            notes: data.notes.clone(),
            anova: by_factor(data, one_way::anova),
            kruskal_wallis: by_factor(data, one_way::kruskal_wallis),
            spearman,
            values: by_factor(data, one_way::value_effects),
            pairwise: by_factor(data, pairwise::compare),
            factorial_anova,
            clusters: cluster::values(data).into(),
            regression_tree: samples().and_then(|samples| regression_tree::grow(data, samples)).into(),
            importance: data.factors.iter().map(|factor| factor.name.clone()).zip(shares).collect(),
            prediction: model.and_then(|model| recommend::predict(data, &model, seed)).into(),
        };
        let by_suite = data.suite.as_ref().and_then(|suite| one_way::anova(suite, &data.response).ok());
        if let Some(share) = by_suite.map(|anova| anova.eta_squared).filter(|&share| share > 0.5 && !data.is_relative) {
            analysis.notes.push(format!(
                "The suite explains {:.0}% of the variance, which hides smaller effects; --relative takes it out.",
                100.0 * share
            ));
        }
        analysis
    }
}

fn by_factor<T: Send>(data: &Dataset, test: fn(&Factor, &[f64]) -> Result<T, String>) -> ByFactor<T> {
    let findings = data.factors.par_iter().map(|factor| (factor.name.clone(), test(factor, &data.response).into()));
    findings.collect::<Vec<_>>().into_iter().collect()
}
