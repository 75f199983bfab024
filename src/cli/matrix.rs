//! `callgrove matrix`.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use callgrove::format::matrix::{self, Format};
use callgrove::matrix::Matrix;

use super::globals::Globals;
use super::input::Input;
use super::{Verdict, output};

const EXAMPLES: &str = "Examples:
  callgrove matrix -o coverage.csv
  callgrove matrix --requirement function --json
  callgrove matrix stacks.folded --to rail -o suite.rail";

/// Turn call trees into a coverage matrix, or convert a matrix
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write the matrix here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format to write [default: by the extension of -o, else pairs]
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: Option<Format>,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let file = args.output.as_deref();
    let format = format(args.to, file, globals)?;
    write(&args.input.load(globals)?.matrix, file, format, globals)?;
    Ok(Verdict::Success)
}

/// The format that `--to`, `-o` and `--json` ask for between them.
pub fn format(to: Option<Format>, file: Option<&Path>, globals: &Globals) -> anyhow::Result<Format> {
    let format = to.or_else(|| file.and_then(Format::of_path));
    let format = format.unwrap_or(if globals.json { Format::Json } else { Format::Pairs });
    ensure!(
        !globals.json || file.is_some() || format == Format::Json,
        "--json and --to both want standard output; add -o FILE"
    );
    Ok(format)
}

pub fn write(matrix: &Matrix, file: Option<&Path>, format: Format, globals: &Globals) -> anyhow::Result<()> {
    if format != Format::Json && !matrix.sequence().is_empty() {
        output::warning("this format cannot say which tests come `after` others; use --to json to keep that");
    }
    output::write_to(file, |out| matrix::write(matrix, format, out))?;
    if let Some(file) = file {
        let tests = output::count(matrix.tests().len(), "test");
        let requirements = output::count(matrix.requirement_count(), "requirement");
        output::note(format_args!("Wrote {tests} and {requirements} to {}", file.display()));
        if globals.json {
            output::write_to(None, |out| matrix::write(matrix, Format::Json, out))?;
        }
    }
    Ok(())
}
