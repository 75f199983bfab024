//! `callgrove select`.

use std::time::Duration;

use callgrove::runner::Session;
use callgrove::store::{Chosen, Selection};

use super::globals::Globals;
use super::progress::Progress;
use super::suite::SuiteArgs;
use super::{Verdict, output, search};

const EXAMPLES: &str = "Examples:
  callgrove select
  callgrove select --precision function --json";

/// Build, and list what `run` would run, each test with its reason
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List only what fits in this time, such as 30s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    budget: Option<Duration>,
    #[command(flatten)]
    suite: SuiteArgs,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let (options, progress) = (args.suite.options(globals, args.budget), Progress::new(false));
    let selection = Session::open_to_look(".".as_ref(), &options, &|event| progress.show(event))?.select()?;
    if globals.json {
        output::json(&selection)?;
    } else {
        output::write_to(None, |out| table(&selection.selected).try_for_each(|line| writeln!(out, "{line}")))?;
        note_deferred(&selection);
        output::note(summary(&selection));
    }
    Ok(Verdict::Success)
}

/// A line for each test, with its reason.
pub fn table(tests: &[Chosen]) -> impl Iterator<Item = String> {
    const WIDEST: usize = 60;
    let width = tests.iter().map(|test| test.name.chars().count()).max().unwrap_or(0).min(WIDEST);
    tests.iter().map(move |test| output::printable(&format!("{:width$}  {}", test.name, test.reason)))
}

pub fn note_deferred(selection: &Selection) {
    if !selection.deferred.is_empty() {
        output::note(format_args!(
            "Left for the next run, to keep within the budget: {}",
            output::count(selection.deferred.len(), "test")
        ));
        table(&selection.deferred).for_each(|line| output::note(format_args!("  {line}")));
    }
}

pub fn summary(selection: &Selection) -> String {
    let Selection { total, new, unaffected, obsolete, .. } = *selection;
    let (saved, analysis) = (selection.seconds_saved(), search::cost(selection.analysis_seconds, true));
    let time = match saved > 0.0 {
        true => format!("saves {} of tests, net of {analysis} of analysis", search::cost(saved, true)),
        false => format!("saves nothing, net of {analysis} of analysis"),
    };
    let selected = total - unaffected - new;
    format!(
        "{}: {new} new, {selected} selected, {unaffected} unaffected, {obsolete} obsolete; {time}",
        output::count(total, "test")
    )
}
