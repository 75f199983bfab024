//! `callgrove select`.

use std::time::Duration;

use callgrove::coverage::Coverage;
use callgrove::runner::{Comparison, Event, Session};
use callgrove::store::{Chosen, Selection};

use super::globals::Globals;
use super::progress::Progress;
use super::suite::SuiteArgs;
use super::{Verdict, output, search};

const EXAMPLES: &str = "Examples:
  callgrove select
  callgrove select --precision function --json
  callgrove select --compare
  callgrove select --diff origin/main";

/// Build, and list what `run` would run, each test with its reason
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List only what fits in this time, such as 30s
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    budget: Option<Duration>,
    /// Show what TestTube, Pythia, DejaVu, Ball and data-flow selection would each run
    #[arg(long, conflicts_with_all = ["budget", "shard"])]
    compare: bool,
    /// Only estimate, with no build, from the text's difference with a git revision [default: the last run]
    #[arg(long, value_name = "REV", conflicts_with_all = ["budget", "compare", "order", "shard", "CargoOptions"])]
    diff: Option<Option<String>>,
    #[command(flatten)]
    suite: SuiteArgs,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let (options, progress) = (args.suite.options(globals, args.budget), Progress::new(false));
    if let Some(revision) = args.diff {
        return estimate(revision.as_deref(), options.filter.as_deref(), globals);
    }
    let listener = |event: Event| progress.show(event);
    let session = Session::open_to_look(".".as_ref(), &options, &listener)?;
    if args.compare {
        return compare(&session.compare()?, globals);
    }
    let selection = session.select()?;
    drop(session);
    if globals.json {
        output::json(&selection)?;
    } else {
        output::write_to(None, |out| table(&selection.selected).try_for_each(|line| writeln!(out, "{line}")))?;
        note_deferred(&selection);
        output::note(summary(&selection));
    }
    Ok(Verdict::Success)
}

fn estimate(revision: Option<&str>, filter: Option<&str>, globals: &Globals) -> anyhow::Result<Verdict> {
    let estimate = Coverage::read(&globals.read_store()?)?.estimate(".".as_ref(), revision, filter)?;
    if globals.json {
        output::json(&estimate)?;
    } else {
        output::write_to(None, |out| table(&estimate.selected).try_for_each(|line| writeln!(out, "{line}")))?;
    }
    output::note(format_args!(
        "An estimate from the text alone: {} of {}. It can miss some; `run` compares binaries, and does not use it.",
        estimate.selected.len(),
        output::count(estimate.total, "test")
    ));
    Ok(Verdict::Success)
}

fn compare(comparison: &Comparison, globals: &Globals) -> anyhow::Result<Verdict> {
    if globals.json {
        return output::json(comparison).map(|()| Verdict::Success);
    }
    let (total, all_seconds) = (comparison.selection.total, comparison.seconds);
    let rows = comparison.techniques.iter().map(|it| (it.name, it.tests.len(), it.seconds, it.is_safe));
    output::write_to(None, |out| {
        writeln!(out, "{:10} {:>6} {:>7} {:>10} {:>7}  Safe", "Technique", "Tests", "Share", "Time", "Share")?;
        for (name, tests, seconds, is_safe) in [("all tests", total, all_seconds, true)].into_iter().chain(rows) {
            let (share, time_share) =
                (search::percent(tests as f64, total as f64), search::percent(seconds, all_seconds));
            let (time, safe) = (search::cost(seconds, true), if is_safe { "yes" } else { "no" });
            writeln!(out, "{name:10} {tests:>6} {share:>7} {time:>10} {time_share:>7}  {safe}")?;
        }
        Ok(())
    })?;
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
    let taken = selection.selected.len() + selection.deferred.len();
    let share = if taken < selected + new { format!("; this shard takes {taken}") } else { String::new() };
    format!(
        "{}: {new} new, {selected} selected, {unaffected} unaffected, {obsolete} obsolete; {time}{share}",
        output::count(total, "test")
    )
}
