//! `callgrove matrix`.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use callgrove::format::matrix::{self, Format};
use callgrove::matrix::Matrix;
use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};

use super::globals::Globals;
use super::input::Input;
use super::{Verdict, output};

const EXAMPLES: &str = "Examples:
  callgrove matrix -o coverage.csv
  callgrove matrix --requirement function --json
  callgrove matrix -o lcov.info
  callgrove matrix stacks.folded --to rail -o suite.rail";

/// Turn call trees into a coverage matrix, or convert a matrix
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Write the matrix here [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The format to write [default: by the extension of -o, else pairs]
    #[arg(long, value_name = "FORMAT", value_parser = targets())]
    to: Option<Target>,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy)]
enum Target {
    Matrix(Format),
    Lcov,
}

fn targets() -> impl TypedValueParser<Value = Target> {
    let lcov = PossibleValue::new("lcov").help("Each test's lines, functions and branches, from the store (.info)");
    let values = Format::value_variants().iter().filter_map(ValueEnum::to_possible_value).chain([lcov]);
    PossibleValuesParser::new(values).map(|name| Format::from_str(&name, false).map_or(Target::Lcov, Target::Matrix))
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    output::refuse_overwriting(&args.output, args.input.files())?;
    let file = output::file(args.output.as_deref());
    let is_lcov = |it: &std::ffi::OsStr| it.eq_ignore_ascii_case("info") || it.eq_ignore_ascii_case("lcov");
    let format = match args.to {
        Some(Target::Matrix(to)) => format(Some(to), file, globals)?,
        None if !file.and_then(Path::extension).is_some_and(is_lcov) => format(None, file, globals)?,
        _ => return lcov(&args.input, file, globals),
    };
    write(&args.input.load(globals)?.matrix, file, format, globals)?;
    Ok(Verdict::Success)
}

#[cfg(probes)]
fn lcov(input: &Input, file: Option<&Path>, globals: &Globals) -> anyhow::Result<Verdict> {
    ensure!(input.is_plain_store(), "lcov is written from the store's lines; drop INPUT, --costs and --requirement");
    ensure!(!globals.json || file.is_some(), "--json and --to both want standard output; add -o FILE");
    let store = globals.read_store()?;
    let coverage = callgrove::coverage::Coverage::read(&store)?;
    coverage.doubts().iter().for_each(output::warning);
    let lcov = coverage.lcov()?;
    output::write_to(file, |out| lcov.write(out))?;
    file.inspect(|file| output::note(format_args!("Wrote {}", file.display())));
    if globals.json {
        write(&coverage.matrix(callgrove::matrix::RequirementKind::Line)?, None, Format::Json, globals)?;
    }
    Ok(Verdict::Success)
}

#[cfg(not(probes))]
fn lcov(_: &Input, _: Option<&Path>, _: &Globals) -> anyhow::Result<Verdict> {
    anyhow::bail!("lcov can be written only on x86-64 Linux, where the tests were recorded")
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
