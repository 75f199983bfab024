//! The sections that take all factors together.

use super::{Page, SHOWN, dash, setting};
use crate::report::document::CellKind::{Name, Number, Words};
use crate::report::document::{Block, Cell, Section, Table};
use crate::report::plot::diagrams;
use crate::report::wording::{number, p_value, percent, significant};
use crate::study::analysis::{Finding, Significance, TreeNode};

impl Page<'_> {
    pub(super) fn factorial(&self) -> Section {
        section("factorial", "Factorial ANOVA", &self.analysis.factorial_anova, |model| {
            let mut terms = Vec::from_iter(&model.terms);
            terms.sort_by(|a, b| b.sum_of_squares.total_cmp(&a.sum_of_squares));
            let row = |name: Cell, squares: f64, freedom: usize, test: Option<Significance>| {
                let (f, p) = test.map(|test| (significant(test.statistic, 3), p_value(test.p))).unwrap_or_default();
                vec![name, Number.with(number(squares)), Number.with(freedom), Number.with(f), Number.with(p)]
            };
            let rows =
                terms.iter().map(|term| row(Name.with(&term.term), term.sum_of_squares, term.freedom, Some(term.test)));
            let residual = row(Words.with("residual"), model.residual_sum_of_squares, model.residual_freedom, None);
            let scope = if model.has_interactions { "Main effects and two-way interactions" } else { "Main effects" };
            let summary = format!(
                "{scope} explain {} of the variance. Sums of squares are of type II.",
                percent(model.r_squared)
            );
            vec![
                Block::Text(summary),
                Table::block(&["term", "sum of squares", "df", "F", "p"], rows.chain([residual]), SHOWN),
            ]
        })
    }

    pub(super) fn clusters(&self) -> Section {
        section("clusters", "Clusters", &self.analysis.clusters, |clusters| {
            let mut members: Vec<Vec<&str>> = clusters.leaves.iter().map(|leaf| vec![&**leaf]).collect();
            let cut = clusters.merges[clusters.merges.len() - 1].distance / 2.0;
            for merge in clusters.merges.iter().take_while(|merge| merge.distance <= cut) {
                let joined = merge.clusters.map(|cluster| std::mem::take(&mut members[cluster])).concat();
                members.push(joined);
            }
            let groups = members.iter().filter(|group| !group.is_empty()).zip(1..);
            let groups = groups.map(|(group, number): (_, u32)| Block::Text(format!("{number}. {}", group.join(", "))));
            let x_name = format!("difference between quantiles of {}", self.analysis.response);
            let plot = diagrams::dendrogram("Values that give similar results join early", &x_name, clusters);
            let summary =
                Block::Text("Values that give similar results, with the dendrogram cut at half its height:".into());
            [Block::Plots(vec![plot]), summary].into_iter().chain(groups).collect()
        })
    }

    pub(super) fn tree(&self) -> Section {
        section("tree", "Regression tree", &self.analysis.regression_tree, |root| {
            let plot = diagrams::regression_tree(
                &format!("What decides {}", self.analysis.response),
                root,
                self.analysis.minimize,
            );
            let mut leaves = Vec::new();
            collect_leaves(root, &mut Vec::new(), &mut leaves);
            leaves.sort_by(|a, b| {
                if self.analysis.minimize { a.1.mean.total_cmp(&b.1.mean) } else { b.1.mean.total_cmp(&a.1.mean) }
            });
            let rows = leaves
                .iter()
                .map(|(rule, leaf)| vec![Number.with(self.result(leaf.mean)), Number.with(leaf.rows), Name.with(rule)]);
            vec![Block::Plots(vec![plot]), Table::block(&["mean", "rows", "where"], rows, SHOWN)]
        })
    }

    pub(super) fn prediction(&self) -> Section {
        section("prediction", "Prediction", &self.analysis.prediction, |prediction| {
            let kinds =
                [("tried", &prediction.tried), ("untried", &prediction.untried), ("asked for", &prediction.requested)];
            let rows = kinds
                .into_iter()
                .flat_map(|(kind, candidates)| candidates.iter().map(move |candidate| (kind, candidate)));
            let rows = rows.map(|(kind, candidate)| {
                let observed = candidate.observed.map_or(dash(), |mean| Number.with(self.result(mean)));
                vec![
                    Words.with(kind),
                    Number.with(self.result(candidate.predicted)),
                    observed,
                    Name.with(setting(candidate)),
                ]
            });
            let error = match &prediction.cross_validation {
                Finding::Found(check) => format!(
                    "With whole settings held out in {} folds, a random forest predicts a row to within {} (root mean \
                     square), and R² is {:.2}.{}",
                    check.folds,
                    significant(check.rmse, 2),
                    check.r_squared,
                    if check.r_squared > 0.0 {
                        ""
                    } else {
                        " That is no better than the mean, so only a tried setting is recommended."
                    },
                ),
                Finding::Missing(why) => format!("The error on untried settings is unknown: {}.", why.reason),
            };
            let mut blocks =
                vec![Block::Text(error), Table::block(&["setting", "predicted", "observed", "values"], rows, SHOWN)];
            blocks.extend(
                prediction
                    .untried
                    .is_empty()
                    .then(|| Block::Text("Every combination of these values was tried.".into())),
            );
            blocks.push(Block::Text(format!("Recommended: {}", setting(&prediction.recommended))));
            blocks
        })
    }
}

fn section<T>(
    id: &'static str,
    title: &'static str,
    finding: &Finding<T>,
    blocks: impl FnOnce(&T) -> Vec<Block>,
) -> Section {
    let blocks = match finding {
        Finding::Found(found) => blocks(found),
        Finding::Missing(why) => vec![Block::Text(format!("Not available: {}.", why.reason))],
    };
    Section { id, title, blocks }
}

fn collect_leaves<'a>(node: &'a TreeNode, path: &mut Vec<&'a str>, leaves: &mut Vec<(String, &'a TreeNode)>) {
    if node.children.is_empty() {
        leaves.push((if path.is_empty() { node.condition.clone() } else { path.join(", ") }, node));
    }
    for child in &node.children {
        path.push(&child.condition);
        collect_leaves(child, path, leaves);
        path.pop();
    }
}
