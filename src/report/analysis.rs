//! An analysis, as a page and as text.

use std::io::{self, Write};

use askama::Template;

use super::document::CellKind::{Bar, Name, Number, Words};
use super::document::{Answer, Block, Cell, Document, Section, Table};
use super::plot::{diagrams, results};
use super::wording::{count, number, p_value, percent, significant};
use crate::study::analysis::{ByFactor, Candidate, Finding, Significance, TreeNode};
use crate::study::{Analysis, Dataset};

/// A long table shows this many rows until it is opened.
const SHOWN: usize = 40;

/// Writes one HTML page that loads nothing else.
pub fn analysis_page(data: &Dataset, analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let mut document = document(analysis);
    let plots = [
        Section { id: "results", title: "Results", blocks: results::distributions(data) },
        Section { id: "time", title: "Run time", blocks: results::against_time(data) },
    ];
    document.sections.splice(0..0, plots.into_iter().filter(|section| !section.blocks.is_empty()));
    if let Some(model) = analysis.factorial_anova.found() {
        let section = document.sections.iter_mut().find(|section| section.id == "factorial");
        section.into_iter().for_each(|section| section.blocks.extend(results::residuals(data, model)));
    }
    document.write_into(out)
}

/// Writes the same findings for a terminal, without the plots.
pub fn analysis_text(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    document(analysis).write_text(out)
}

fn document(analysis: &Analysis) -> Document<'static> {
    let better = if analysis.minimize { "lower" } else { "higher" };
    let page = Page { analysis, digits: digits(analysis) };
    Document {
        title: format!("Analysis of {}", analysis.response),
        subtitle: format!(
            "{} · {} · {better} is better",
            count(analysis.rows, "row"),
            count(analysis.anova.len(), "factor")
        ),
        answers: page.answers(),
        warnings: analysis.notes.clone(),
        sections: vec![
            page.factors(),
            page.values(),
            page.pairs(),
            page.factorial(),
            page.clusters(),
            page.tree(),
            page.prediction(),
        ],
        explorer: None,
    }
}

/// Enough significant digits to tell the values' means apart: good orders often differ in the fifth.
fn digits(analysis: &Analysis) -> usize {
    let means = || analysis.values.values().filter_map(Finding::found).flatten().map(|effect| effect.mean);
    let (low, high) = (means().fold(f64::MAX, f64::min), means().fold(f64::MIN, f64::max));
    ((high.abs() / (high - low)).log10().ceil() as usize).saturating_add(3).clamp(4, 9)
}

struct Page<'a> {
    analysis: &'a Analysis,
    digits: usize,
}

impl Page<'_> {
    fn result(&self, value: f64) -> String {
        significant(value, self.digits)
    }

    fn answers(&self) -> Vec<Answer> {
        let Some(prediction) = self.analysis.prediction.found() else { return Vec::new() };
        let best = &prediction.recommended;
        let mut answers = vec![Answer {
            question: "Recommended",
            figure: self.result(best.predicted),
            detail: format!("is predicted for {}.", setting(best)),
            section: "prediction",
        }];
        answers.extend(self.analysis.importance.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(name, &share)| {
            Answer {
                question: "Matters most",
                figure: name.clone(),
                detail: format!("It has {} of the importance in a random forest.", percent(share)),
                section: "factors",
            }
        }));
        answers.extend(prediction.cross_validation.found().map(|check| Answer {
            question: "Error on untried settings",
            figure: format!("±{}", significant(check.rmse, 2)),
            detail: format!("By {}-fold cross-validation, with R² = {:.2}.", check.folds, check.r_squared),
            section: "prediction",
        }));
        answers
    }

    fn factors(&self) -> Section {
        let Analysis { anova, kruskal_wallis, spearman, importance, .. } = self.analysis;
        let pair = |test: Option<&Significance>| {
            test.map_or([dash(), dash()], |test| {
                [Number.with(significant(test.statistic, 3)), Number.with(p_value(test.p))]
            })
        };
        let rows = importance.iter().map(|(name, &share)| {
            let anova = anova[name].found();
            let forest =
                if self.analysis.regression_tree.found().is_some() { Bar(share).with(percent(share)) } else { dash() };
            let mut row =
                vec![Name.with(name), forest, anova.map_or(dash(), |anova| Number.with(percent(anova.eta_squared)))];
            row.extend(pair(anova.map(|anova| &anova.test)));
            row.extend(pair(kruskal_wallis[name].found()));
            row.extend(pair(spearman.get(name).and_then(Finding::found)));
            row
        });
        let columns = ["factor", "importance", "variance", "ANOVA F", "p", "Kruskal-Wallis H", "p", "Spearman ρ", "p"];
        let mut blocks = vec![Table::block(&columns, rows, SHOWN)];
        blocks.extend(
            excuses("ANOVA", anova)
                .chain(excuses("Kruskal-Wallis test", kruskal_wallis))
                .chain(excuses("correlation", spearman)),
        );
        blocks.push(Block::Caption(
            "Importance is a factor's share of what a random forest explains. Variance is the share that it explains \
             alone (η²). A small p means that chance would rarely give so large a difference."
                .into(),
        ));
        Section { id: "factors", title: "Factors", blocks }
    }

    fn values(&self) -> Section {
        let rows = rows_by_factor(&self.analysis.values, |effect| {
            let figures = [effect.rows.to_string(), self.result(effect.mean), self.result(effect.median)];
            let association = [format!("{:+.3}", effect.correlation), p_value(effect.p)];
            [Name.with(&effect.value)]
                .into_iter()
                .chain(figures.into_iter().chain(association).map(|text| Number.with(text)))
                .collect()
        });
        let mut blocks = table(&["factor", "value", "rows", "mean", "median", "r", "p"], rows);
        blocks.extend(excuses("comparison", &self.analysis.values));
        blocks.push(Block::Caption("r is the correlation of having that value with the result.".into()));
        Section { id: "values", title: "Values", blocks }
    }

    fn pairs(&self) -> Section {
        let rows = rows_by_factor(&self.analysis.pairwise, |pair| {
            let verdict = match (pair.p_holm < 0.05, (pair.a12 > 0.5) != self.analysis.minimize) {
                (false, _) => "not shown to differ".into(),
                (true, is_first) => format!("{} ({})", if is_first { &pair.first } else { &pair.second }, pair.effect),
            };
            let figures =
                [format!("{:.3}", pair.a12), p_value(pair.p), p_value(pair.p_holm)].map(|text| Number.with(text));
            [Name.with(&pair.first), Name.with(&pair.second)]
                .into_iter()
                .chain(figures)
                .chain([Words.with(verdict)])
                .collect()
        });
        let mut blocks =
            table(&["factor", "first", "second", "A12", "Mann-Whitney p", "Holm p", "better (effect)"], rows);
        blocks.extend(excuses("pairs", &self.analysis.pairwise));
        blocks.push(Block::Caption(
            "A12 is the chance that a result of the first is higher than one of the second. Holm's p allows for the \
             number of pairs, and a verdict needs it below 0.05."
                .into(),
        ));
        Section { id: "pairs", title: "Pairs", blocks }
    }

    fn factorial(&self) -> Section {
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

    fn clusters(&self) -> Section {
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

    fn tree(&self) -> Section {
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

    fn prediction(&self) -> Section {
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

/// A table, unless it would have no rows.
fn table(columns: &[&str], rows: Vec<Vec<Cell>>) -> Vec<Block> {
    Vec::from_iter((!rows.is_empty()).then(|| Table::block(columns, rows, SHOWN)))
}

/// A row for each item of each factor, with the factor named on its first.
fn rows_by_factor<T>(findings: &ByFactor<Vec<T>>, row: impl Fn(&T) -> Vec<Cell>) -> Vec<Vec<Cell>> {
    let items = findings
        .iter()
        .flat_map(|(name, finding)| finding.found().into_iter().flatten().enumerate().map(move |item| (name, item)));
    items
        .map(|(name, (index, item))| {
            [Name.with(if index == 0 { name } else { "" })].into_iter().chain(row(item)).collect()
        })
        .collect()
}

fn excuses<'a, T>(what: &'a str, findings: &'a ByFactor<T>) -> impl Iterator<Item = Block> + 'a {
    findings.iter().filter_map(move |(name, finding)| match finding {
        Finding::Found(_) => None,
        Finding::Missing(why) => Some(Block::Text(format!("No {what} for {name}: {}.", why.reason))),
    })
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

fn setting(candidate: &Candidate) -> String {
    Vec::from_iter(candidate.setting.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ")
}

fn dash() -> Cell {
    Number.with("–")
}
