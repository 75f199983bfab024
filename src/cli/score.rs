//! `callgrove score`.

use std::io::{self, Write};
use std::path::PathBuf;

use callgrove::engine::{self, Scores};
use callgrove::format;

use super::globals::Globals;
use super::input::{FaultInput, Input};
use super::{Verdict, output, search};

const EXAMPLES: &str = "Examples:
  callgrove score --order order.txt
  callgrove score coverage.csv --order order.txt --faults faults.csv --severities severities.csv";

/// Measure how soon an order covers requirements and reveals faults
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One test name to a line; it may leave tests out [default: the original order]
    #[arg(long, value_name = "FILE")]
    order: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    faults: FaultInput,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let matrix = args.input.load(globals)?.matrix;
    let faults = args.faults.load(&matrix)?;
    let order = match &args.order {
        Some(file) => format::order::read(file, matrix.tests().iter().map(|test| test.name.as_str()))?,
        None => engine::original_order(&matrix),
    };
    if matrix.sequence().arrange(&order) != order {
        output::warning("this order runs a test without first running one that it comes `after`");
    }
    let scores = engine::score(&matrix, &order, faults.as_ref());
    if globals.json { output::json(&scores) } else { output::write_to(None, |out| describe(&scores, out)) }?;
    Ok(Verdict::Success)
}

fn describe(scores: &Scores, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "CE     {:.6}\nAPRC   {:.6}", scores.ce, scores.aprc)?;
    if let Some(faults) = scores.faults {
        writeln!(out, "APFD   {:.6}\nAPFDc  {:.6}\nNAPFD  {:.6}", faults.apfd, faults.apfdc, faults.napfd)?;
    }
    if scores.coverage < 1.0 {
        writeln!(out, "The order covers {} of the requirements.", search::percent(scores.coverage, 1.0))?;
    }
    Ok(())
}
