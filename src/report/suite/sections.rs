//! The sections that back the page's answers.

use super::Page;
use crate::report::document::CellKind::{Bar, Name, Number, Test, Words};
use crate::report::document::{Block, Cell, Section, Table};
use crate::report::plot::charts::{self, Series};
use crate::report::plot::diagrams;
use crate::report::wording::{count, percent, share};
use crate::study::Overview;
use crate::study::overview::Curve;

/// A list shows this many rows until it is opened.
const SHOWN: usize = 10;
/// The most selected tests, or gaps, that the page holds.
const LISTED: usize = 1_000;

impl Page<'_> {
    pub(super) fn sections(&self) -> Vec<Section> {
        vec![
            self.coverage(),
            self.calls(),
            self.slowest(),
            self.overlap(),
            self.redundant(),
            self.selection(),
            self.gaps(),
        ]
    }

    fn test(&self, test: usize) -> Cell {
        Test(test).with(&self.overview.matrix.tests()[test].name)
    }

    fn coverage(&self) -> Section {
        let Overview { original, prioritized, reduced, .. } = self.overview;
        let curves = [("Original", original), ("Prioritized", prioritized), ("Reduced", reduced)];
        let (x_name, scale) = match original.cost {
            _ if !self.context.is_timed => ("cost", 1.0),
            ..2.0 => ("milliseconds", 1e3),
            _ => ("seconds", 1.0),
        };
        let series = curves.map(|(name, curve): (&str, &Curve)| {
            let end = (curve.cost, curve.steps.last().map_or(0.0, |step| step.1));
            let points = curve.steps.iter().chain([&end]).map(|&(cost, share)| (cost * scale, share));
            Series { name: format!("{name}, CE {:.3}", curve.ce), points: points.collect() }
        });
        let rows = curves.map(|(name, curve)| {
            let mut row = vec![Words.with(name), Number.with(format!("{:.4}", curve.ce)), Number.with(curve.tests)];
            row.push(Number.with(self.cost(curve.cost)));
            row.extend([0.5, 0.9, 1.0].map(|share| Number.with(self.cost(curve.cost_to_cover(share)))));
            row.push(Number.with(curve.tests_needed));
            row
        });
        let columns =
            ["suite", "CE", "tests", self.cost_name(), "50% covered", "90% covered", "all covered", "tests by then"];
        let blocks = vec![
            Block::Plots(vec![charts::steps(
                &format!("Requirements covered against {}", self.cost_name()),
                x_name,
                &series,
            )]),
            Table::block(&columns, rows, SHOWN),
            Block::Caption(
                "CE, coverage effectiveness, is the share of the plot that lies under a curve. The reduced suite is \
                 itself prioritized, and its curve counts as going on to the end."
                    .into(),
            ),
        ];
        Section { id: "coverage", title: "Coverage", blocks }
    }

    fn calls(&self) -> Section {
        let is_flat = self.overview.forest.is_none() && self.overview.calls.node_depths.iter().all(|&depth| depth == 0);
        Section {
            id: "calls",
            title: if is_flat { "Requirements" } else { "Call tree" },
            blocks: vec![Block::Explorer],
        }
    }

    fn slowest(&self) -> Section {
        let Overview { matrix, slowest, .. } = self.overview;
        let cost = |test: usize| matrix.tests()[test].cost;
        let rows = slowest.iter().map(|slow| {
            let bar = Bar(share(cost(slow.test), cost(slowest[0].test))).with(self.cost(cost(slow.test)));
            let mut row =
                vec![self.test(slow.test), bar, Number.with(matrix.covers(slow.test).len()), Number.with(slow.unique)];
            row.extend(match slow.closest {
                Some((other, shared)) => [self.test(other), Number.with(percent(shared))],
                None => [Words.with("none"), Number.with("")],
            });
            row
        });
        let part = share(slowest.iter().map(|slow| cost(slow.test)).sum(), matrix.total_cost());
        let summary =
            format!("The slowest {} take {} of the {}.", count(slowest.len(), "test"), percent(part), self.cost_name());
        let columns = ["test", self.cost_name(), "covers", "alone", "closest test", "shared"];
        Section {
            id: "slowest",
            title: "Slowest tests",
            blocks: vec![Block::Text(summary), Table::block(&columns, rows, SHOWN), Block::Caption("Alone counts the requirements that no other test covers. The closest test is the one that shares the most.".into())],
        }
    }

    fn overlap(&self) -> Section {
        let Overview { matrix, slowest, .. } = self.overview;
        let rows: Vec<_> = slowest.iter().map(|slow| (&*matrix.tests()[slow.test].name, &slow.shared[..])).collect();
        let text = "Each cell is the percentage of the row's requirements that the column's test covers too.";
        let plot = diagrams::overlap("Overlap among the slowest tests", &rows);
        Section { id: "overlap", title: "Overlap", blocks: vec![Block::Text(text.into()), Block::Plots(vec![plot])] }
    }

    fn redundant(&self) -> Section {
        let Overview { matrix, redundant, reduction, .. } = self.overview;
        let cost = |test: usize| matrix.tests()[test].cost;
        let rows = redundant.iter().map(|(test, stand_ins)| {
            let covered_by = match stand_ins[..] {
                [] => Words.with("it covers nothing"),
                [only] => self.test(only),
                [a, b] => Name.with(matrix.names_of(&[a, b]).join(", ")),
                [a, b, ..] => {
                    Name.with(format!("{} and {} more", matrix.names_of(&[a, b]).join(", "), stand_ins.len() - 2))
                }
            };
            vec![
                self.test(*test),
                Bar(share(cost(*test), cost(redundant[0].0))).with(self.cost(cost(*test))),
                covered_by,
            ]
        });
        let dropped = matrix.tests().len() - reduction.tests.len();
        let mut blocks = vec![Block::Text("Every test covers something that the others do not.".into())];
        if dropped > 0 {
            let proof = if reduction.optimal { " No cheaper subset covers as much." } else { "" };
            let summary = format!(
                "Without {} the suite covers just as much.{proof} Tests with equal coverage can still check different \
                 things, so read them before you delete any.",
                count(dropped, "test")
            );
            blocks = vec![Block::Text(summary), Table::block(&["test", self.cost_name(), "covered by"], rows, SHOWN)];
            blocks.extend(left_out(dropped, redundant.len(), "reduce --explain"));
        }
        Section { id: "redundant", title: "Tests that add nothing", blocks }
    }

    fn selection(&self) -> Section {
        let mut blocks = Vec::new();
        if let Some(last) = &self.context.selection {
            let affected = last.selected.len() + last.deferred.len();
            blocks.push(Block::Text(format!(
                "It selected {affected} of {}: {} regression and {} new, with {} unaffected and {} obsolete.",
                count(last.total, "test"),
                affected.saturating_sub(last.new),
                last.new,
                last.unaffected,
                last.obsolete
            )));
            let indexes = self.overview.matrix.index_by_name();
            let run = last.selected.iter().map(|test| (test, ""));
            let deferred = last.deferred.iter().map(|test| (test, " (not run: over the budget)"));
            let rows = run.chain(deferred).take(LISTED).map(|(test, mark)| {
                let name = indexes.get(&*test.name).map_or(Name, |&index| Test(index)).with(&test.name);
                vec![name, Name.with(format_args!("{}{mark}", test.reason))]
            });
            blocks.extend((affected > 0).then(|| Table::block(&["test", "reason"], rows, SHOWN)));
            blocks.extend(left_out(affected, LISTED, "select"));
        } else {
            blocks
                .push(Block::Text("This needs a project's store in which callgrove run has followed a change.".into()));
        }
        Section { id: "selection", title: "The last change", blocks }
    }

    fn gaps(&self) -> Section {
        let blocks = match self.context.gaps.as_deref() {
            None => vec![Block::Text(
                "They are not known here; callgrove gaps --all finds them from a project's store.".into(),
            )],
            Some([]) => vec![Block::Text("No code was found that the tests leave out.".into())],
            Some(gaps) => {
                let rows = gaps.iter().take(LISTED).map(|gap| {
                    vec![
                        Name.with(format_args!("{}:{}", gap.file, gap.line)),
                        Words.with(&gap.kind),
                        Name.with(&gap.function),
                    ]
                });
                let summary = Block::Text(format!("No test runs the code in {}.", count(gaps.len(), "place")));
                let table = Table::block(&["place", "kind", "function"], rows, SHOWN);
                [summary, table].into_iter().chain(left_out(gaps.len(), LISTED, "gaps --all")).collect()
            }
        };
        Section { id: "gaps", title: "Gaps", blocks }
    }
}

fn left_out(total: usize, listed: usize, command: &str) -> Option<Block> {
    (total > listed).then(|| {
        Block::Caption(format!("The page holds the first {listed} of {total}; callgrove {command} lists them all."))
    })
}
