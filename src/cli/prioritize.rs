//! `callgrove prioritize`.

use std::io::{self, Write};

use callgrove::engine::{self, PrioritizeOptions, Scores};
use callgrove::matrix::Matrix;
use serde::Serialize;

use super::globals::Globals;
use super::input::{FaultInput, Input, Loaded};
use super::order_output::OrderOutput;
use super::search::{self, percent};
use super::{Verdict, output};

const EXAMPLES: &str = "Examples:
  callgrove prioritize -o order.txt
  callgrove prioritize --budget 30s
  callgrove prioritize coverage.csv --algorithm genetic --crossover pmx --evaluations 100000";

/// The table shows this many tests at most.
const SHOWN: usize = 25;

/// Find an order that covers requirements soonest
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    output: OrderOutput,
    #[command(flatten)]
    options: PrioritizeOptions,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    faults: FaultInput,
}

#[derive(Serialize)]
struct Report<'a> {
    order: &'a [&'a str],
    #[serde(flatten)]
    scores: Scores,
    ce_original: f64,
    cost: f64,
    evaluations: u64,
    cut_short: bool,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    args.options.check()?;
    output::refuse_overwriting(args.output.path(), args.input.files().chain(args.faults.files()))?;
    let loaded = args.input.load(globals)?;
    let matrix = &loaded.matrix;
    let faults = args.faults.load(matrix)?;
    let result =
        search::watched(globals, |control| engine::prioritize(matrix, faults.as_ref(), &args.options, control))?;
    let (order, original) = (&result.order, &engine::original_order(matrix));
    let names = matrix.names_of(order);
    args.output.write(&names)?;
    if args.output.takes_stdout() {
        return Ok(Verdict::Success);
    }
    let [before, after] = [original, order].map(|order| engine::score(matrix, order, faults.as_ref()));
    if globals.json {
        let (cost, evaluations, cut_short) = (matrix.cost_of(order), result.evaluations, result.cut_short);
        output::json(&Report { order: &names, scores: after, ce_original: before.ce, cost, evaluations, cut_short })?;
    } else {
        output::write_to(None, |out| {
            if !args.output.is_wanted() {
                tabulate(&loaded, order, out)?;
            }
            compare_scores(&before, &after, out)?;
            compare_times(&loaded, original, order, after.coverage, out)
        })?;
    }
    Ok(Verdict::Success)
}

fn tabulate(loaded: &Loaded, order: &[usize], out: &mut dyn Write) -> io::Result<()> {
    let matrix = &loaded.matrix;
    let shown = &order[..order.len().min(SHOWN)];
    writeln!(out, "{:>4}  {:>10}  {:>7}  test", "#", if loaded.is_timed() { "time" } else { "cost" }, "covered")?;
    let mut covered = 0;
    for (place, (&test, gain)) in (1..).zip(shown.iter().zip(engine::new_coverage(matrix, shown))) {
        covered += gain;
        let (test, share) = (&matrix.tests()[test], percent(covered as f64, matrix.requirement_count() as f64));
        writeln!(out, "{place:>4}  {:>10}  {share:>7}  {}", search::cost(test.cost, loaded.is_timed()), test.name)?;
    }
    if order.len() > SHOWN {
        writeln!(out, "      and {} more; -o FILE writes the whole order", order.len() - SHOWN)?;
    }
    writeln!(out)
}

fn compare_scores(before: &Scores, after: &Scores, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "CE {:.4} before, {:.4} after", before.ce, after.ce)?;
    if let Some((before, after)) = before.faults.zip(after.faults) {
        writeln!(out, "APFD {:.4} before, {:.4} after", before.apfd, after.apfd)?;
        writeln!(out, "APFDc {:.4} before, {:.4} after", before.apfdc, after.apfdc)?;
    }
    Ok(())
}

fn compare_times(
    loaded: &Loaded,
    original: &[usize],
    order: &[usize],
    coverage: f64,
    out: &mut dyn Write,
) -> io::Result<()> {
    let matrix = &loaded.matrix;
    let size = |tests: &[usize]| {
        let cost = search::cost(matrix.cost_of(tests), loaded.is_timed());
        format!("{} ({}{cost})", output::count(tests.len(), "test"), if loaded.is_timed() { "" } else { "cost " })
    };
    let requirements = output::count(matrix.requirement_count(), "requirement");
    if order.len() < original.len() {
        let share = percent(coverage, 1.0);
        writeln!(out, "The budget holds {} of {}, and covers {share} of {requirements}.", size(order), size(original))
    } else if matrix.requirement_count() == 0 {
        writeln!(out, "No test covers anything, so every order is as good as another.")
    } else {
        let (now, was) = (size(until_covered(matrix, order)), size(until_covered(matrix, original)));
        writeln!(out, "Covering {requirements} takes {now}; in the original order it took {was}.")
    }
}

/// The start of the order, up to the last test that covers something new.
fn until_covered<'a>(matrix: &Matrix, order: &'a [usize]) -> &'a [usize] {
    &order[..engine::new_coverage(matrix, order).iter().rposition(|&gain| gain > 0).map_or(0, |last| last + 1)]
}
