//! An analysis, as a page and as text.

mod factors;
mod models;

use std::io::{self, Write};

use askama::Template;

use super::document::CellKind::Number;
use super::document::{Answer, Cell, Document, Section};
use super::plot::results;
use super::wording::{count, percent, significant};
use crate::study::analysis::{Candidate, Finding};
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

    fn is_setting(&self, factor: &str) -> bool {
        !self.analysis.given.iter().any(|given| given == factor)
    }

    fn answers(&self) -> Vec<Answer> {
        let Some(prediction) = self.analysis.prediction.found() else { return Vec::new() };
        let best = &prediction.recommended;
        let mut answers = vec![Answer {
            question: "Recommended",
            figure: Vec::from_iter(best.setting.values().map(String::as_str)).join(" · "),
            detail: format!("{}. It is predicted to give {}.", setting(best), self.result(best.predicted)),
            section: "prediction",
        }];
        let settings = self.analysis.importance.iter().filter(|(name, _)| self.is_setting(name));
        answers.extend(settings.max_by(|a, b| a.1.total_cmp(b.1)).map(|(name, &share)| Answer {
            question: "The setting that matters most",
            figure: name.clone(),
            detail: format!("It has {} of the importance in a random forest.", percent(share)),
            section: "factors",
        }));
        answers.extend(prediction.cross_validation.found().map(|check| Answer {
            question: "Error on untried settings",
            figure: format!("±{}", significant(check.rmse, 2)),
            detail: format!("By {}-fold cross-validation, with R² = {:.2}.", check.folds, check.r_squared),
            section: "prediction",
        }));
        answers
    }
}

fn setting(candidate: &Candidate) -> String {
    Vec::from_iter(candidate.setting.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ")
}

fn dash() -> Cell {
    Number.with("–")
}
