//! `callgrove report`.

use std::path::PathBuf;

use callgrove::report::{self, Context};
use callgrove::study::Overview;

use super::globals::Globals;
use super::input::Input;
use super::{Verdict, output, search};

const EXAMPLES: &str = "Examples:
  callgrove record && callgrove report
  callgrove report coverage.csv --costs times.csv -o coverage.html";

/// Write one self-contained HTML page about the suite
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to write the page; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "callgrove-report.html")]
    output: PathBuf,
    /// The page's heading [default: the name of INPUT, or of the current folder]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    output::takes_stdout([&args.output], globals.json)?;
    output::refuse_overwriting([&args.output], args.input.files())?;
    let file = output::file(Some(&args.output));
    let loaded = args.input.load(globals)?;
    let selection = if args.input.file.is_none() { globals.read_store()?.last_selection()? } else { None };
    let source = args.input.file.clone().map_or_else(std::env::current_dir, Ok)?;
    let title = args.title.unwrap_or_else(|| source.file_name().unwrap_or_default().display().to_string());
    let gaps = if args.input.file.is_none() { gaps(globals)? } else { None };
    let context = Context { title, is_timed: loaded.is_timed(), selection, gaps };
    let overview = search::watched(globals, |control| Overview::of(&loaded.matrix, loaded.forest.as_ref(), control))?;
    output::write_to(file, |out| report::suite_page(&overview, &context, out))?;
    match file {
        Some(file) if globals.json => output::json(&serde_json::json!({ "file": file.display().to_string() }))?,
        Some(file) => output::note(format_args!("Wrote {}", file.display())),
        None => {}
    }
    Ok(Verdict::Success)
}

/// `None` away from the project, whose sources tell whether the store is up to date.
#[cfg(probes)]
fn gaps(globals: &Globals) -> anyhow::Result<Option<Vec<report::Gap>>> {
    use callgrove::coverage::{Coverage, Extent, Gap};
    use callgrove::matrix::RequirementKind::DefUse;

    let found = Coverage::read(&globals.read_store()?)?.gaps(".".as_ref(), Extent::All);
    let row = |Gap { kind, file, line, function, .. }| report::Gap { kind: kind.to_string(), file, line, function };
    // Over a whole project, pairs would bury the rest.
    let is_shown = |gap: &Gap| !gap.is_implied && gap.kind != DefUse;
    Ok(found.ok().map(|found| found.gaps.into_iter().filter(is_shown).map(row).collect()))
}

#[cfg(not(probes))]
fn gaps(_: &Globals) -> anyhow::Result<Option<Vec<report::Gap>>> {
    Ok(None)
}
