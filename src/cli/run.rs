//! `callgrove record` and `callgrove run`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use callgrove::format::junit;
use callgrove::runner::{Audit, Mode, Options, RunOptions, RunReport, Session};
use callgrove::tree::Outcome;
use indexmap::IndexMap;

use super::globals::{Globals, catch_interrupt};
use super::output::{self, BAD, GOOD};
use super::progress::{self, Progress};
use super::suite::SuiteArgs;
use super::{Verdict, search, select};

const RECORD_EXAMPLES: &str = "Examples:
  callgrove record && callgrove prioritize
  callgrove record --ctest build
  callgrove record --workspace --features serde --junit results.xml";

const RUN_EXAMPLES: &str = "Examples:
  callgrove run
  callgrove run --fail-fast --budget 30s
  callgrove run --shard 2/4
  callgrove run --audit
  callgrove run --workspace -- --skip slow";

#[derive(clap::Args)]
struct Reporting {
    /// Start no more tests once one has failed
    #[arg(long)]
    fail_fast: bool,
    /// Run every selected test whatever fails, which is the default
    #[arg(long, overrides_with = "fail_fast")]
    no_fail_fast: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// Build, run every test under probes, and store the call trees
#[derive(clap::Args)]
#[command(after_help = RECORD_EXAMPLES)]
pub struct RecordArgs {
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    suite: SuiteArgs,
}

/// Build, and run only the tests that can fail, the likeliest first
#[derive(clap::Args)]
#[command(after_help = RUN_EXAMPLES)]
pub struct RunArgs {
    /// Run only what fits in this time, such as 30s; the next run takes the rest
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    budget: Option<Duration>,
    /// Run every test, and report what selection would have missed and saved
    #[arg(long, conflicts_with_all = ["budget", "shard"])]
    audit: bool,
    #[command(flatten)]
    reporting: Reporting,
    #[command(flatten)]
    suite: SuiteArgs,
}

pub fn record(args: RecordArgs, globals: &Globals) -> anyhow::Result<Verdict> {
    test(Mode::Record, &args.suite.options(globals, None), &args.reporting, globals)
}

pub fn run(args: RunArgs, globals: &Globals) -> anyhow::Result<Verdict> {
    test(
        if args.audit { Mode::Audit } else { Mode::Affected },
        &args.suite.options(globals, args.budget),
        &args.reporting,
        globals,
    )
}

fn test(mode: Mode, options: &Options, reporting: &Reporting, globals: &Globals) -> anyhow::Result<Verdict> {
    output::refuse_overwriting(&reporting.junit, &options.order)?;
    let progress = Progress::new(mode != Mode::Record && !options.cargo.quiet);
    let listener = |event: callgrove::runner::Event| progress.show(event);
    let session = Session::open(".".as_ref(), options, &listener)?;
    // Until now Ctrl-C just ends the program, along with the build.
    let (start, run_options) =
        (Instant::now(), RunOptions { fail_fast: reporting.fail_fast, interrupt: catch_interrupt()? });
    let report = session.run(mode, &run_options)?;
    drop(progress);

    if let Some(file) = &reporting.junit {
        output::write_to(Some(file), |out| {
            junit::write(report.groups.iter().map(|group| &**group).zip(&report.results), out)
        })?;
    }
    warn_of_doubts(&report);
    select::note_deferred(&report.selection);
    let printed = match globals.json {
        true => output::json(
            &serde_json::json!({ "tests": report.results, "selection": report.selection, "pending": report.pending, "audit": report.audit }),
        ),
        false => output::write_styled(|out| write_summary(&report, start.elapsed(), out)),
    };
    // A reader that has gone must not turn a failure into a success.
    match report.results.iter().any(|result| result.outcome.is_failure()) {
        true => Ok(Verdict::Failure),
        false if run_options.interrupt.is_raised() && !report.pending.is_empty() => Ok(Verdict::Interrupted),
        false => printed.map(|()| Verdict::Success),
    }
}

fn warn_of_doubts(report: &RunReport) {
    const MOST_WARNINGS: usize = 5;
    let mut tests_by_doubt = IndexMap::<_, Vec<_>>::new();
    for (result, _) in report.results.iter().zip(&report.groups).filter(|(_, group)| !group.ends_with("::doctests")) {
        result.doubts.iter().for_each(|doubt| tests_by_doubt.entry(doubt).or_default().push(&result.name));
    }
    for (doubt, tests) in tests_by_doubt.iter().take(MOST_WARNINGS) {
        let others = if tests.len() > 1 { format!(" and {} more", tests.len() - 1) } else { String::new() };
        output::warning(output::printable(&format!("the tree of {}{others} may be incomplete: {doubt}", tests[0])));
    }
    if tests_by_doubt.len() > MOST_WARNINGS {
        output::warning("there are more such doubts; `callgrove tree` shows each test's");
    }
}

fn write_summary(report: &RunReport, elapsed: Duration, out: &mut dyn Write) -> io::Result<()> {
    let count = |outcome| report.results.iter().filter(|result| result.outcome == outcome).count();
    let failures: Vec<_> = report.results.iter().filter(|result| result.outcome.is_failure()).collect();
    failures.iter().try_for_each(|result| writeln!(out, "{}", progress::headline(result)))?;
    let others = [
        (count(Outcome::Timeout), "timed out"),
        (count(Outcome::Ignored), "ignored"),
        (report.pending.len(), "left for the next run"),
    ];
    let others: String =
        others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect();
    let style = if failures.is_empty() { GOOD } else { BAD };
    let time = search::cost(elapsed.as_secs_f64(), true);
    writeln!(
        out,
        "{style}{} passed, {} failed{style:#}{others} in {time}",
        count(Outcome::Passed),
        count(Outcome::Failed)
    )?;
    if let Some(Audit { missed, skipped, skipped_seconds }) = &report.audit {
        let saved = search::cost((skipped_seconds - report.selection.analysis_seconds).max(0.0), true);
        let (skipped, failures) = (output::count(*skipped, "test"), output::count(missed.len(), "failure"));
        writeln!(
            out,
            "Audit: selection would have skipped {skipped}, saved {saved} net of analysis, and missed {failures}"
        )?;
        missed.iter().try_for_each(|name| writeln!(out, "{BAD}MISSED{BAD:#} {}", output::printable(name)))?;
    }
    Ok(())
}
