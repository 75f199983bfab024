//! The sections that take one factor at a time.

use super::{Page, SHOWN, dash};
use crate::report::document::CellKind::{Bar, Name, Number, Words};
use crate::report::document::{Block, Cell, Section, Table};
use crate::report::wording::{p_value, percent, significant};
use crate::study::Analysis;
use crate::study::analysis::{ByFactor, Finding, Significance};

impl Page<'_> {
    pub(super) fn factors(&self) -> Section {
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

    pub(super) fn values(&self) -> Section {
        let rows = rows_by_factor(self.analysis.values.iter(), |effect| {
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

    pub(super) fn pairs(&self) -> Section {
        let rows = rows_by_factor(self.analysis.pairwise.iter().filter(|(name, _)| self.is_setting(name)), |pair| {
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
}

/// A table, unless it would have no rows.
fn table(columns: &[&str], rows: Vec<Vec<Cell>>) -> Vec<Block> {
    Vec::from_iter((!rows.is_empty()).then(|| Table::block(columns, rows, SHOWN)))
}

/// A row for each item of each factor, with the factor named on its first.
fn rows_by_factor<'a, T: 'a>(
    findings: impl Iterator<Item = (&'a String, &'a Finding<Vec<T>>)>,
    row: impl Fn(&T) -> Vec<Cell>,
) -> Vec<Vec<Cell>> {
    let items = findings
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
