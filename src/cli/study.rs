//! `callgrove study`.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use callgrove::study::{self, Design, Shard, Tally};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::globals::{Globals, catch_interrupt};
use super::input::warn_of_guesses;
use super::{Verdict, output};

const EXAMPLES: &str = r#"A design:
  seeds = 10

  [[suite]]
  file = "coverage.csv"

  [[prioritize]]
  algorithm = ["greedy", "hgs"]
  metric = ["ratio", "coverage"]

  [[prioritize]]
  algorithm = "genetic"
  population = [30, 100]

Examples:
  callgrove study design.toml -o results.csv && callgrove analyze results.csv
  callgrove study design.toml --shard 2/4"#;

/// Run every combination of suites, algorithms, parameters and seeds
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The design, in TOML
    #[arg(value_name = "DESIGN")]
    design: PathBuf,
    /// The results; runs that are there already are kept [default: DESIGN-results.csv, or DESIGN-results-I-of-N.csv]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Make only the I-th of N parts of the runs
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

#[derive(Serialize)]
struct Report<'a> {
    file: &'a Path,
    #[serde(flatten)]
    tally: Tally,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    ensure!(
        !output::takes_stdout(&args.output, false)?,
        "results need an ordinary file, from which the study can resume"
    );
    output::refuse_overwriting(&args.output, [&args.design])?;
    let design = warn_of_guesses(|guesses| Design::read(&args.design, globals.seed, guesses))?;
    let file = &args.output.unwrap_or_else(|| {
        let part = args.shard.map(|shard| format!("-{shard}")).unwrap_or_default();
        args.design
            .with_file_name(format!("{}-results{part}.csv", args.design.file_stem().unwrap_or_default().display()))
    });
    let bar =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} runs, {eta} left")?);
    let show = |tally: Tally| {
        bar.set_length(tally.runs as u64);
        bar.set_position(tally.done as u64);
        if tally.done == tally.resumed {
            bar.reset_eta();
        }
    };
    let tally = study::run(&design, file, args.shard.unwrap_or(Shard::WHOLE), &catch_interrupt()?, show);
    bar.finish_and_clear();
    let tally @ Tally { runs, resumed, done } = tally?;
    ensure!(done == runs, "interrupted with {done} of {runs} runs in {}; the same command resumes", file.display());
    if globals.json {
        output::json(&Report { file, tally })?;
    } else {
        let kept = if resumed > 0 { format!(", of which {resumed} were there already") } else { String::new() };
        let (runs, file) = (output::count(runs, "run"), file.display());
        output::write_to(None, |out| writeln!(out, "{file} has {runs}{kept}. Next: callgrove analyze {file}"))?;
    }
    Ok(Verdict::Success)
}
