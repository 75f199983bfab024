//! A regression tree small enough to read.

use serde::{Deserialize, Serialize};
use smartcore::tree::decision_tree_regressor::{DecisionTreeRegressor, DecisionTreeRegressorParameters};

use super::Dataset;
use super::sample::{mean, sum_of_squares};
use super::samples::{Feature, Samples, Training};

/// Levels of nodes, the root's included.
const LEVELS: u16 = 4;
/// A split that explains less than this share of the variance is not shown.
const LEAST_GAIN: f64 = 0.002;

#[derive(Debug, Serialize)]
pub(crate) struct TreeNode {
    /// What sets its rows apart from its sibling's.
    pub condition: String,
    pub rows: usize,
    pub mean: f64,
    /// None, or two.
    pub children: Vec<TreeNode>,
}

/// A node of smartcore's tree, which only serialization reaches. Rows at or below the value go to the true child.
#[derive(Deserialize)]
pub(crate) struct Split {
    pub split_feature: usize,
    pub split_value: Option<f64>,
    pub true_child: Option<usize>,
    pub false_child: Option<usize>,
}

/// The nodes of a tree of at most this many levels, the root first.
pub(crate) fn splits((inputs, results, weights): &Training, levels: u16) -> Result<Vec<Split>, String> {
    let parameters = DecisionTreeRegressorParameters { seed: Some(0), ..Default::default() }.with_max_depth(levels);
    let tree = DecisionTreeRegressor::fit_with_weights(inputs, results, weights, parameters);
    serde_json::to_value(tree.map_err(|failure| failure.to_string())?)
        .and_then(|tree| Vec::<Split>::deserialize(&tree["tree_regressor"]["nodes"]))
        .map_err(|failure| failure.to_string())
}

pub fn grow(data: &Dataset, samples: &Samples) -> Result<TreeNode, String> {
    let splits = splits(&samples.training(|_| true), LEVELS)?;
    let reader = Reader { data, samples, splits, least_gain: LEAST_GAIN * sum_of_squares(&data.response) };
    Ok(reader.node(0, "all rows".into(), (0..data.response.len()).collect()))
}

struct Reader<'a> {
    data: &'a Dataset,
    samples: &'a Samples<'a>,
    splits: Vec<Split>,
    least_gain: f64,
}

impl Reader<'_> {
    fn node(&self, index: usize, condition: String, rows: Vec<usize>) -> TreeNode {
        let centre = mean(&Vec::from_iter(rows.iter().map(|&row| self.data.response[row])));
        let mut node = TreeNode { condition, rows: rows.len(), mean: centre, children: Vec::new() };
        if let Split { split_feature, split_value: Some(limit), true_child: Some(low), false_child: Some(high) } =
            self.splits[index]
        {
            let feature = self.samples.features[split_feature];
            let codes = &self.data.factors[feature.factor()].codes;
            let (below, above): (Vec<_>, Vec<_>) =
                rows.iter().partition(|&&row| feature.at(self.data, codes[row]) <= limit);
            let [low_condition, high_condition] = self.conditions(feature, &below, &above);
            let children = vec![self.node(low, low_condition, below), self.node(high, high_condition, above)];
            let gain: f64 = children.iter().map(|child| child.rows as f64 * (child.mean - centre).powi(2)).sum();
            if gain >= self.least_gain || children.iter().any(|child| !child.children.is_empty()) {
                node.children = children;
            }
        }
        node
    }

    /// Each side of a split, in terms of the values that its rows have.
    fn conditions(&self, feature: Feature, below: &[usize], above: &[usize]) -> [String; 2] {
        let factor = &self.data.factors[feature.factor()];
        let (name, value) = (&factor.name, |code: u32| &factor.levels[code as usize]);
        let (mut low, high) = (below.iter().map(|&row| factor.codes[row]), above.iter().map(|&row| factor.codes[row]));
        match (feature, low.clone().max().flatten(), high.min().flatten()) {
            (Feature::Is { level: Some(level), .. }, Some(other), _) if low.all(|code| code == Some(other)) => {
                [format!("{name} = {}", value(other)), format!("{name} = {}", value(level))]
            }
            (Feature::Is { level: Some(level), .. }, ..) => {
                [format!("{name} ≠ {}", value(level)), format!("{name} = {}", value(level))]
            }
            (Feature::Is { level: None, .. }, ..) => [format!("any {name}"), format!("no {name}")],
            (Feature::Number { .. }, Some(most), Some(least)) => {
                let or_none = if low.any(|code| code.is_none()) { " or none" } else { "" };
                [format!("{name} ≤ {}{or_none}", value(most)), format!("{name} ≥ {}", value(least))]
            }
            (Feature::Number { .. }, ..) => [format!("no {name}"), format!("any {name}")],
        }
    }
}
