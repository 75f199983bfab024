//! `callgrove analyze`.

use std::path::PathBuf;

use callgrove::report;
use callgrove::study::{Analysis, Dataset, Question};

use super::globals::Globals;
use super::{Verdict, output};

const EXAMPLES: &str = "Examples:
  callgrove analyze results.csv -o analysis.html
  callgrove analyze results.csv --response ce --factors algorithm,population --json
  callgrove analyze results-*.csv --relative --where algorithm=genetic --predict crossover=pmx,population=80";

/// Find what matters in a table of results, and recommend a setting
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Tables with the same header and a row for each run, such as `study` writes
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Also write an HTML page with plots; `-` prints it and nothing else
    #[arg(short, long, visible_alias = "html", value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    question: Question,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    output::refuse_overwriting(&args.output, &args.files)?;
    let prints_page = output::takes_stdout(&args.output, globals.json)?;
    let data = Dataset::read(&args.files, &args.question)?;
    let analysis = Analysis::of(&data, globals.seed);
    if let Some(page) = &args.output {
        output::write_to(Some(page), |out| report::analysis_page(&data, &analysis, out))?;
        if prints_page {
            return Ok(Verdict::Success);
        }
        output::note(format_args!("Wrote {}", page.display()));
    }
    if globals.json {
        output::json(&analysis)?;
    } else {
        output::write_to(None, |out| report::analysis_text(&analysis, out))?;
    }
    Ok(Verdict::Success)
}
