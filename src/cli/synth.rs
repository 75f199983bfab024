//! `callgrove synth`.

use std::path::PathBuf;

use anyhow::ensure;
use callgrove::format::matrix::{self, Format};
use callgrove::study::Recipe;

use super::globals::Globals;
use super::{Verdict, output};

const EXAMPLES: &str = "Examples:
  callgrove synth --tests 1000 --requirements 5000 --density 0.01 --seed 7 -o suite.csv
  callgrove synth --overlap 0.9 --cost pareto --faults 20 -o suite.csv --faults-output faults.csv";

/// Make a seeded suite with a chosen size, density, overlap, costs and faults
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write the matrix here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The matrix's format [default: by the extension of -o, else pairs]
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: Option<Format>,
    /// Write the faults here, as pairs [default: beside -o, as NAME-faults.csv]
    #[arg(long, value_name = "FILE", requires = "faults")]
    faults_output: Option<PathBuf>,
    #[command(flatten)]
    recipe: Recipe,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let file = output::file(args.output.as_deref());
    let beside = file.and_then(|file| Some(file.with_file_name(format!("{}-faults.csv", file.file_stem()?.display()))));
    let faults_file = args.faults_output.or(beside).filter(|_| args.recipe.faults > 0);
    ensure!(args.recipe.faults == 0 || faults_file.is_some(), "faults need a file; add -o FILE or --faults-output");
    let matrix_file = args.output.clone().unwrap_or_else(|| "-".into());
    output::refuse_overwriting(faults_file.iter().chain([&matrix_file]), [])?;
    output::takes_stdout(&faults_file, globals.json)?;
    let suite = args.recipe.make(globals.seed)?;
    if let Some(file) = &faults_file {
        output::write_to(Some(file), |out| matrix::write(&suite.reveals, Format::Pairs, out))?;
        output::note(format_args!("Wrote {} to {}", output::count(args.recipe.faults, "fault"), file.display()));
    }
    super::matrix::write(&suite.matrix, file, super::matrix::format(args.to, file, globals)?, globals)?;
    Ok(Verdict::Success)
}
