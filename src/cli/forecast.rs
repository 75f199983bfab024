//! `callgrove forecast`.

use std::io::{self, Write};

use callgrove::coverage::Coverage;
use callgrove::forecast::{Forecast, Share};

use super::globals::Globals;
use super::{Verdict, output, search};

const EXAMPLES: &str = "Examples:
  callgrove record && callgrove forecast
  callgrove forecast --commits 1000 --top 30 --json";

/// Predict the share of tests and time that a typical change will select
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Weight functions by this many of the latest commits to source files
    #[arg(long, value_name = "N", default_value_t = 200)]
    commits: u16,
    /// List this many of the costliest functions and tests
    #[arg(long, value_name = "N", default_value_t = 10)]
    top: usize,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let store = globals.read_store()?;
    let coverage = Coverage::read(&store)?;
    coverage.doubts().iter().for_each(output::warning);
    let forecast = Forecast::of(&coverage, ".".as_ref(), args.commits.into(), args.top)?;
    if globals.json {
        output::json(&forecast)?;
    } else {
        output::write_to(None, |out| predictions(&forecast, out).and_then(|()| costliest(&forecast, out)))?;
    }
    Ok(Verdict::Success)
}

fn percent(share: f64) -> String {
    search::percent(share + 1e-9, 1.0)
}

fn seconds(seconds: f64) -> String {
    search::cost(seconds, true)
}

fn predictions(forecast: &Forecast, out: &mut dyn Write) -> io::Result<()> {
    let (tests, functions) =
        (output::count(forecast.total, "test"), output::count(forecast.covered_functions, "function"));
    writeln!(out, "{tests}, {}, {functions} covered\n\n  Tests    Time  Selected by", seconds(forecast.seconds))?;
    let commits = output::count(forecast.commits, "commit");
    let rows = [
        (Some(forecast.plain), "a change to one function"),
        (forecast.by_line, "a change to one line, at edge precision"),
        (forecast.weighted, &*format!("a change to one function, weighted by {commits}")),
        (forecast.by_commit, "one of those commits"),
        (Some(forecast.untraced).filter(|share| share.tests > 0.0), "any change, on top of that: they are not traced"),
    ];
    for (Share { tests, time }, cause) in rows.into_iter().filter_map(|(share, cause)| Some((share?, cause))) {
        writeln!(out, "{:>7} {:>7}  {cause}", percent(tests), percent(time))?;
    }
    if forecast.weighted.is_none() {
        writeln!(out, "No git history of these functions was found to weight them by.")?;
    }
    let (expected, all) = (seconds(forecast.expected_seconds), seconds(forecast.seconds));
    match (forecast.analysis_seconds, forecast.pays) {
        (Some(analysis), pays) => {
            let verdict = if pays { "pays" } else { "does not pay" };
            writeln!(
                out,
                "\nSelection {verdict}: {expected} of tests and {} of analysis, against {all}.",
                seconds(analysis)
            )
        }
        (None, true) => {
            let margin = seconds(forecast.seconds - forecast.expected_seconds);
            writeln!(
                out,
                "\nSelection pays if analysis takes under {margin}; `callgrove run` after a change measures it."
            )
        }
        (None, false) => writeln!(out, "\nSelection does not pay: a change selects every test."),
    }
}

fn costliest(forecast: &Forecast, out: &mut dyn Write) -> io::Result<()> {
    if !forecast.functions.is_empty() {
        writeln!(out, "\n  Tests    Time  Commits  Costliest functions")?;
    }
    for function in &forecast.functions {
        let (tests, time) = (percent(function.selects.tests), percent(function.selects.time));
        let name = output::printable(&format!("{} ({}:{})", function.name, function.file, function.line));
        writeln!(out, "{tests:>7} {time:>7} {:>8}  {name}", function.changes)?;
    }
    if !forecast.tests.is_empty() {
        writeln!(out, "\n Chance      Time  Costliest tests")?;
    }
    forecast.tests.iter().try_for_each(|test| {
        writeln!(out, "{:>7} {:>9}  {}", percent(test.chance), seconds(test.seconds), output::printable(&test.name))
    })
}
