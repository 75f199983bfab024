//! The page about one suite.

mod sections;

use std::io::{self, Write};

use askama::Template;

use super::document::{Answer, Document};
use super::explorer::Explorer;
use super::wording::{self, count, percent, share};
use crate::store::Selection;
use crate::study::Overview;

/// What a page says that the matrix does not hold.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The name of the project or file.
    pub title: String,
    /// Whether costs are known to be seconds.
    pub is_timed: bool,
    /// What the last `run` selected, if there has been one.
    pub selection: Option<Selection>,
    /// Code that no test runs, if that is known.
    pub gaps: Option<Vec<Gap>>,
}

/// Code that no test runs.
#[derive(Clone, Debug, Default)]
pub struct Gap {
    /// The kind of requirement, such as `function`.
    pub kind: String,
    /// The file, relative to the project.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The function that it is in.
    pub function: String,
}

/// Writes one HTML page that loads nothing else.
pub fn suite_page(overview: &Overview, context: &Context, out: &mut dyn Write) -> io::Result<()> {
    let (page, matrix) = (Page { overview, context }, overview.matrix);
    let (tests, requirements) = (count(matrix.tests().len(), "test"), count(matrix.requirement_count(), "requirement"));
    let document = Document {
        title: context.title.clone(),
        subtitle: format!("{tests} · {requirements} · {} in all", page.amount(matrix.total_cost())),
        answers: vec![page.how_much_sooner(), page.how_much_redundant(), page.what_was_selected()],
        warnings: page.warnings(),
        sections: page.sections(),
        explorer: Some(Explorer::of(overview)),
    };
    document.write_into(out)
}

struct Page<'a> {
    overview: &'a Overview<'a>,
    context: &'a Context,
}

impl Page<'_> {
    fn cost(&self, cost: f64) -> String {
        if self.context.is_timed { wording::seconds(cost) } else { wording::short(cost) }
    }

    /// A cost within a sentence.
    fn amount(&self, cost: f64) -> String {
        format!("{}{}", if self.context.is_timed { "" } else { "a cost of " }, self.cost(cost))
    }

    fn cost_name(&self) -> &'static str {
        if self.context.is_timed { "time" } else { "cost" }
    }

    fn how_much_sooner(&self) -> Answer {
        let Overview { original, prioritized, matrix, .. } = self.overview;
        let (was, now) = (original.cost_to_cover(1.0), prioritized.cost_to_cover(1.0));
        let figure = match was / now {
            _ if was <= now => "No sooner".into(),
            ..1.5 => format!("{} sooner", percent(1.0 - now / was)),
            f64::INFINITY => "At once".into(),
            ratio => format!("{}× sooner", wording::significant(ratio, 2)),
        };
        let detail = if matrix.requirement_count() == 0 {
            "No test covers anything, so every order is as good as another.".into()
        } else {
            let (now, was) = (self.amount(now), self.cost(was));
            format!(
                "Full coverage after {now}, against {was}. CE goes from {:.3} to {:.3}.",
                original.ce, prioritized.ce
            )
        };
        Answer { question: "Prioritized order", figure, detail, section: "coverage" }
    }

    fn how_much_redundant(&self) -> Answer {
        let Overview { original, reduced, .. } = self.overview;
        let saved = share(original.cost - reduced.cost, original.cost).max(0.0);
        let (tests, cost) = (count(original.tests, "test"), self.amount(reduced.cost));
        Answer {
            question: "Redundant",
            figure: format!("{} of the {}", percent(saved), self.cost_name()),
            detail: format!("{} of {tests} cover all that the suite does, in {cost}.", reduced.tests),
            section: "redundant",
        }
    }

    fn what_was_selected(&self) -> Answer {
        let (figure, detail) = match &self.context.selection {
            Some(last) => (
                format!("{} of {}", last.selected.len() + last.deferred.len(), count(last.total, "test")),
                match last.seconds_saved() {
                    saved if saved > 0.0 => format!("Skipping the unaffected tests saved {}.", wording::seconds(saved)),
                    _ => "That saved no time, once the analysis is counted.".into(),
                },
            ),
            None => ("None yet".into(), "After a change, callgrove run selects the tests that it affects.".into()),
        };
        Answer { question: "Selected by the last change", figure, detail, section: "selection" }
    }

    fn warnings(&self) -> Vec<String> {
        let tests = || self.overview.forest.iter().flat_map(|forest| &forest.tests);
        let mut warnings = Vec::new();
        if let Some(first) = tests().find(|test| !test.doubts.is_empty()) {
            let trees = count(tests().filter(|test| !test.doubts.is_empty()).count(), "tree");
            warnings.push(format!("{trees} may be incomplete, such as that of {}: {}.", first.name, first.doubts[0]));
        }
        if let Some(first) = tests().find(|test| test.outcome.is_failure()) {
            let failed = count(tests().filter(|test| test.outcome.is_failure()).count(), "test");
            warnings
                .push(format!("{failed} failed when recorded, such as {}, and may have stopped early.", first.name));
        }
        warnings
    }
}
