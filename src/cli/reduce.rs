//! `callgrove reduce`.

use std::io::{self, Write};

use callgrove::engine::{self, Objective, ReduceOptions, Reduction};
use callgrove::matrix::{Faults, Matrix};
use serde::Serialize;

use super::globals::Globals;
use super::input::{FaultInput, Input, Loaded};
use super::order_output::OrderOutput;
use super::search::{self, percent};
use super::{Verdict, output};

const EXAMPLES: &str = "Examples:
  callgrove reduce -o smoke.txt
  callgrove reduce --objective count --explain
  callgrove reduce scp41.txt --format orlib --algorithm exact --time-limit 10s";

/// Without --explain, a list shows this many tests at most.
const SHOWN: usize = 10;

/// Find the cheapest subset of tests with the same coverage
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    output: OrderOutput,
    /// List every dropped test, with the kept tests that make it redundant
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    options: ReduceOptions,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    faults: FaultInput,
}

#[derive(Serialize)]
struct Report<'a> {
    tests: Vec<&'a str>,
    cost: f64,
    lower_bound: f64,
    optimal: bool,
    cut_short: bool,
    /// Shares of the whole suite.
    tests_removed: f64,
    time_removed: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    dropped: Option<Vec<Dropped<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lost_faults: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Dropped<'a> {
    name: &'a str,
    cost: f64,
    covered_by: Vec<&'a str>,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    args.options.check()?;
    output::refuse_overwriting(args.output.path(), args.input.files().chain(args.faults.files()))?;
    let loaded = args.input.load(globals)?;
    let matrix = &loaded.matrix;
    let faults = args.faults.load(matrix)?;
    let reduction = search::watched(globals, |control| engine::reduce(matrix, &args.options, control))?;
    let lists_tests = args.explain || !(globals.json || args.output.is_wanted());
    let shown = if args.explain { usize::MAX } else { SHOWN };
    let report = Report::new(matrix, faults.as_ref(), &reduction, lists_tests.then_some(shown));
    args.output.write(&report.tests)?;
    match (args.output.takes_stdout(), globals.json) {
        (true, _) => {}
        (false, true) => output::json(&report)?,
        (false, false) => output::write_to(None, |out| {
            report.list(&loaded, &reduction.tests, shown, out)?;
            report.summarize(&loaded, &reduction.tests, args.options.objective, out)
        })?,
    }
    Ok(Verdict::Success)
}

impl<'a> Report<'a> {
    /// `explained` is how many of the dearest dropped tests to explain.
    fn new(matrix: &'a Matrix, faults: Option<&Faults>, reduction: &Reduction, explained: Option<usize>) -> Self {
        let (kept, dropped) = (&reduction.tests, reduction.dropped(matrix));
        let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        let explain = |count: usize| {
            let tests = &dropped[..dropped.len().min(count)];
            let entry = |(&test, stand_ins): (&usize, Vec<usize>)| {
                let test = &matrix.tests()[test];
                Dropped { name: &test.name, cost: test.cost, covered_by: matrix.names_of(&stand_ins) }
            };
            tests.iter().zip(engine::stand_ins(matrix, kept, tests)).map(entry).collect()
        };
        Self {
            tests: matrix.names_of(kept),
            cost: reduction.cost,
            lower_bound: reduction.lower_bound,
            optimal: reduction.optimal,
            cut_short: reduction.cut_short,
            tests_removed: share(dropped.len() as f64, matrix.tests().len() as f64),
            time_removed: share(matrix.cost_of(&dropped), matrix.total_cost()),
            dropped: explained.map(explain),
            lost_faults: faults.map(|faults| faults.missed_by(kept).into_iter().map(|id| faults.name(id)).collect()),
        }
    }

    fn list(&self, loaded: &Loaded, kept: &[usize], shown: usize, out: &mut dyn Write) -> io::Result<()> {
        let Some(dropped) = &self.dropped else { return Ok(()) };
        let (tests, cost) = (loaded.matrix.tests(), |cost| search::cost(cost, loaded.is_timed()));
        writeln!(out, "Keep:")?;
        for &test in kept.iter().take(shown) {
            writeln!(out, "  {:>10}  {}", cost(tests[test].cost), tests[test].name)?;
        }
        if kept.len() > shown {
            writeln!(out, "  and {} more; -o FILE writes them all", kept.len() - shown)?;
        }
        if !dropped.is_empty() {
            writeln!(out, "Drop:")?;
        }
        for test in dropped {
            let reason = match test.covered_by.split_at(test.covered_by.len().min(shown / 5)) {
                ([], _) => "covers nothing".to_owned(),
                (all, []) => format!("covered by {}", all.join(", ")),
                (first, rest) => format!("covered by {} and {} more", first.join(", "), rest.len()),
            };
            writeln!(out, "  {:>10}  {}: {reason}", cost(test.cost), test.name)?;
        }
        match tests.len() - kept.len() - dropped.len() {
            0 => writeln!(out),
            more => writeln!(out, "  and {more} more; --explain lists them all\n"),
        }
    }

    fn summarize(&self, loaded: &Loaded, kept: &[usize], objective: Objective, out: &mut dyn Write) -> io::Result<()> {
        let (matrix, cost) = (&loaded.matrix, |cost| search::cost(cost, loaded.is_timed()));
        let unit = if loaded.is_timed() { "Time" } else { "Cost" };
        let [tests_saved, time_saved] = [self.tests_removed, self.time_removed].map(|share| percent(share, 1.0));
        writeln!(out, "Tests {} before, {} after: {tests_saved} saved", matrix.tests().len(), kept.len())?;
        writeln!(
            out,
            "{unit} {} before, {} after: {time_saved} saved",
            cost(matrix.total_cost()),
            cost(matrix.cost_of(kept))
        )?;
        let bound = match objective {
            _ if self.optimal => "No subset can do better".to_owned(),
            Objective::Time => format!("No subset can cost less than {}", cost(self.lower_bound)),
            Objective::Count => format!("No subset can have fewer than {} tests", self.lower_bound),
        };
        writeln!(out, "{bound} and still cover {}.", output::count(matrix.requirement_count(), "requirement"))?;
        match self.lost_faults.as_deref() {
            None => Ok(()),
            Some([]) => writeln!(out, "No fault is lost."),
            Some(lost) => writeln!(out, "{} lost: {}", output::count(lost.len(), "fault"), lost.join(", ")),
        }
    }
}
