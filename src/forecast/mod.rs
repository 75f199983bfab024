//! Predicts how much of the suite a change will select (Rosenblum and Weyuker, 1997), and whether selecting pays
//! (Leung and White, 1991).

mod history;

use std::path::Path;

use fixedbitset::FixedBitSet;
use serde::Serialize;

use crate::Result;
use crate::coverage::{Also, Coverage, RecordedTest, Requirement, Table};
use crate::matrix::RequirementKind;
use crate::source::git;
use crate::suite::Project;

/// A part of the suite. Each number is from 0 to 1.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Share {
    /// Of its tests.
    pub tests: f64,
    /// Of its time.
    pub time: f64,
}

/// A function, and what a change to it selects.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct CostlyFunction {
    /// Its name.
    pub name: String,
    /// The file that it is in, relative to the project.
    pub file: String,
    /// The line that it starts on.
    pub line: u32,
    /// The tests that run it.
    pub selects: Share,
    /// How many of the commits that were read changed it.
    pub changes: usize,
}

/// A test, and how often it is selected.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct CostlyTest {
    /// Its name.
    pub name: String,
    /// What it takes.
    pub seconds: f64,
    /// The chance that a change to one function selects it.
    pub chance: f64,
}

/// What a typical change will select.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Forecast {
    /// The number of tests.
    pub total: usize,
    /// What they all take.
    pub seconds: f64,
    /// The number of functions that some test runs.
    pub covered_functions: usize,
    /// The mean, over those functions, of the tests that run each.
    pub plain: Share,
    /// The same over lines, which is nearer to what edge precision selects. `None` if edges were not recorded.
    pub by_line: Option<Share>,
    /// As `plain`, with each function weighted by how often it changed. `None` without history.
    pub weighted: Option<Share>,
    /// The mean, over commits, of the tests that run any function that the commit changed.
    pub by_commit: Option<Share>,
    /// The number of commits read that changed a covered function.
    pub commits: usize,
    /// The tests that are not traced, and so run after any change. The other shares leave them out.
    pub untraced: Share,
    /// The test time after a typical change, by the best of the predictions, with the untraced tests.
    pub expected_seconds: f64,
    /// What choosing tests took last time. `None` if no run has followed a change.
    pub analysis_seconds: Option<f64>,
    /// Whether analysis and the selected tests take less than all the tests.
    pub pays: bool,
    /// The functions that cost the most test time, by what they select and how often they change.
    pub functions: Vec<CostlyFunction>,
    /// The tests that add the most time to a typical change.
    pub tests: Vec<CostlyTest>,
}

/// The weighted mean. `None` if there is no weight.
fn mean(shares: impl Iterator<Item = (Share, usize)>) -> Option<Share> {
    let (mut sum, mut weights) = (Share::default(), 0.0);
    for (share, weight) in shares.map(|(share, weight)| (share, weight as f64)) {
        sum = Share { tests: sum.tests + weight * share.tests, time: sum.time + weight * share.time };
        weights += weight;
    }
    (weights > 0.0).then(|| Share { tests: sum.tests / weights, time: sum.time / weights })
}

struct Suite<'a> {
    coverage: &'a Coverage<'a>,
    seconds: f64,
}

impl Suite<'_> {
    fn share(&self, tests: impl Iterator<Item = usize>) -> Share {
        let all = &self.coverage.tests;
        let (count, seconds) = tests.fold((0.0, 0.0), |(count, sum), test| (count + 1.0, sum + all[test].seconds));
        Share { tests: count / all.len().max(1) as f64, time: seconds / self.seconds.max(f64::MIN_POSITIVE) }
    }

    /// The traced tests that cover each requirement.
    fn coverers(&self, table: &Table) -> Vec<FixedBitSet> {
        let mut coverers = vec![FixedBitSet::with_capacity(table.covers.len()); table.requirements.len()];
        for (test, covers) in table.covers.iter().enumerate().filter(|&(test, _)| self.coverage.tests[test].is_traced())
        {
            covers.ones().for_each(|requirement| coverers[requirement].insert(test));
        }
        coverers
    }

    fn mean_over(&self, coverers: &[FixedBitSet]) -> Option<Share> {
        mean(coverers.iter().filter(|tests| !tests.is_clear()).map(|tests| (self.share(tests.ones()), 1)))
    }

    /// A function in the text stands for the first covered one that is compiled from it, and not for its closures.
    fn owners(&self, functions: &Table, coverers: &[FixedBitSet]) -> history::Owners {
        let mut owners = history::Owners::default();
        for (function, (Requirement { file, line, .. }, _)) in functions.requirements.iter().enumerate().rev() {
            let definition = self.coverage.sources.files.get(&**file).and_then(|it| it.text.function_at(*line));
            if let Some(definition) = definition.filter(|_| !coverers[function].is_clear()) {
                let (first, last) = (*definition.lines.start() as usize, *definition.lines.end() as usize);
                let lines = owners.entry(file.to_string()).or_default();
                lines.resize(lines.len().max(last), None);
                lines[first - 1..last].fill(Some(function));
            }
        }
        owners
    }
}

impl Forecast {
    /// The forecast for the project that holds `folder`, from its last `commits` commits if it has git history.
    /// The lists of functions and tests are cut to `listed` entries.
    pub fn of(coverage: &Coverage, folder: &Path, commits: usize, listed: usize) -> Result<Self> {
        let all = &coverage.tests;
        let suite = Suite { coverage, seconds: all.iter().fold(0.0, |sum, test| sum + test.seconds) };
        let table = coverage.table(RequirementKind::Function, Also::Nothing)?;
        let coverers = suite.coverers(&table);
        let by_line = match coverage.test_without_edges() {
            None => suite.mean_over(&suite.coverers(&coverage.table(RequirementKind::Line, Also::Nothing)?)),
            Some(_) => None,
        };

        let patches =
            Project::find(folder, None).and_then(|project| git::history(&project.root, commits)).unwrap_or_default();
        let history = history::changed_functions(suite.owners(&table, &coverers), &patches);
        // The first patch is what is not committed.
        let history: Vec<_> = history.into_iter().skip(1).filter(|functions| !functions.is_empty()).collect();
        let mut changes = vec![0; coverers.len()];
        history.iter().flatten().for_each(|&function| changes[function] += 1);
        let by_commit = mean(history.iter().map(|functions| {
            (suite.share((0..all.len()).filter(|&test| functions.iter().any(|&it| coverers[it].contains(test)))), 1)
        }));

        let covered: Vec<_> = (0..coverers.len()).filter(|&function| !coverers[function].is_clear()).collect();
        let describe = |&function: &usize| {
            let (Requirement { file, line, .. }, name) = &table.requirements[function];
            let (selects, changes) = (suite.share(coverers[function].ones()), changes[function]);
            CostlyFunction { name: name.clone(), file: file.to_string(), line: *line, selects, changes }
        };
        let mut functions: Vec<_> = covered.iter().map(describe).collect();
        let weighted = mean(functions.iter().map(|function| (function.selects, function.changes)));
        let cost = |function: &CostlyFunction| function.selects.time * (function.changes + 1) as f64;
        functions.sort_by(|a, b| cost(b).total_cmp(&cost(a)));
        functions.truncate(listed);

        let describe = |(test, covers): (&RecordedTest, &FixedBitSet)| CostlyTest {
            name: test.name.clone(),
            seconds: test.seconds,
            chance: if test.is_traced() { covers.count_ones(..) as f64 / covered.len().max(1) as f64 } else { 1.0 },
        };
        let mut tests: Vec<_> = all.iter().zip(&table.covers).map(describe).collect();
        tests.sort_by(|a, b| (b.seconds * b.chance).total_cmp(&(a.seconds * a.chance)));
        tests.truncate(listed);

        let plain = suite.mean_over(&coverers).unwrap_or_default();
        let untraced = suite.share((0..all.len()).filter(|&test| !all[test].is_traced()));
        let expected_seconds = (by_commit.unwrap_or(plain).time + untraced.time) * suite.seconds;
        let last = coverage.store.last_selection()?.filter(|selection| selection.new < selection.total);
        let analysis_seconds = last.map(|selection| selection.analysis_seconds);
        Ok(Self {
            total: all.len(),
            seconds: suite.seconds,
            covered_functions: covered.len(),
            plain,
            by_line,
            weighted,
            by_commit,
            commits: history.len(),
            untraced,
            expected_seconds,
            analysis_seconds,
            pays: expected_seconds + analysis_seconds.unwrap_or(0.0) < suite.seconds * (1.0 - 1e-9),
            functions,
            tests,
        })
    }
}
