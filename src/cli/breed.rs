//! `callgrove breed`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use callgrove::breed::{self, Accuracy, Event, Failure, Fossils, Options, Record, Report, Spec, Stop, Strategy};
use indicatif::{ProgressBar, ProgressStyle};

use super::globals::{Globals, WAITING, catch_interrupt};
use super::output::{self, BAD, GOOD, count, printable};
use super::{Verdict, search};

const EXAMPLES: &str = r#"A SPEC:
  command = ["./server-sim", "{clients}", "--mode={mode}"]
  timeout = "10s"

  [[parameter]]
  name = "clients"
  int = [0, 999]          # or float = [low, high]

  [[parameter]]
  name = "mode"
  choice = ["sync", "async"]

Examples:
  callgrove breed breed.toml --time-limit 10m
  callgrove breed breed.toml --executions 2000 --oracle
  callgrove breed breed.toml --csv record.csv --tests bred.toml

A campaign resumes if the store has one with the same SPEC, strategy and seed. The exit status is 1 if it found a failure."#;

/// Evolve inputs that make a program fail
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The command and its parameters, in TOML
    #[arg(value_name = "SPEC")]
    spec: PathBuf,
    /// How inputs are made
    #[arg(long, value_enum, default_value_t)]
    strategy: Strategy,
    /// Stop once the campaign has run this many inputs, resumed ones included [default: 10000, if there is no time limit]
    #[arg(long, value_name = "N")]
    executions: Option<usize>,
    /// Start no execution after this long, such as 10m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    time_limit: Option<Duration>,
    /// What an input is compared with to find its fitness
    #[arg(long, value_enum, default_value_t)]
    fossils: Fossils,
    /// Train a neural network on the record, and skip most inputs that it expects to pass
    #[arg(long)]
    oracle: bool,
    /// Breed on outcomes alone
    #[arg(long)]
    no_probes: bool,
    /// Delete this campaign's record, and begin again
    #[arg(long)]
    fresh: bool,
    /// Write every execution as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write `[[test]]` entries for a few inputs that keep every path and failure
    #[arg(long, value_name = "FILE")]
    tests: Option<PathBuf>,
}

pub fn run(args: Args, globals: &Globals) -> anyhow::Result<Verdict> {
    let spec = Spec::read(&args.spec)?;
    let outputs = || args.csv.iter().chain(&args.tests);
    output::refuse_overwriting(outputs(), spec.named_files().iter().chain([&args.spec]))?;
    let is_stdout_taken = output::takes_stdout(outputs(), globals.json)?;
    refuse_replacing_own_tests(args.tests.as_deref())?;
    let Args { strategy, executions, time_limit, fossils, oracle, fresh, .. } = args;
    let options = Options {
        strategy,
        fossils,
        oracle,
        executions,
        time_limit,
        without_probes: args.no_probes,
        fresh,
        seed: globals.seed,
        jobs: globals.jobs,
        store: globals.store.clone(),
        interrupt: catch_interrupt()?,
    };
    let line = ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{elapsed:>4} {wide_msg}")?);
    (!line.is_hidden()).then(|| line.enable_steady_tick(Duration::from_millis(200)));
    let report = breed::run(&spec, &options, &|event| show(&line, event));
    line.finish_and_clear();
    let report = report?;

    let printed = match globals.json {
        _ if is_stdout_taken => Ok(()),
        true => output::json(&report),
        false => output::write_styled(|out| write_report(&report, out)),
    };
    if let Some(file) = &args.csv {
        output::write_to(Some(file), |out| report.record.write_csv(out))?;
    }
    if let Some(file) = &args.tests {
        // A campaign is long enough for someone to have edited the file meanwhile.
        refuse_replacing_own_tests(Some(file))?;
        let (entries, tests) = report.record.tests()?;
        output::write_to(Some(file), |out| out.write_all(entries.as_bytes()))?;
        output::note(format_args!("Wrote {} to {}", count(tests, "test"), file.display()));
    }
    // A reader that has gone must not turn a failure into a success.
    match report.stop {
        _ if !report.failures.is_empty() => Ok(Verdict::Failure),
        Stop::Interrupted => Ok(Verdict::Interrupted),
        _ => printed.map(|()| Verdict::Success),
    }
}

/// `--tests callgrove.toml` is natural, and must not destroy what a person wrote there.
fn refuse_replacing_own_tests(flag: Option<&Path>) -> anyhow::Result<()> {
    let Some(file) = output::file(flag).filter(|file| file.is_file()) else { return Ok(()) };
    let content = std::fs::read(file).map_err(callgrove::Error::io(file))?;
    anyhow::ensure!(
        content.is_empty() || Record::are_unedited_tests(&content),
        "{} has text that was not written by breed; choose another file with --tests",
        file.display()
    );
    Ok(())
}

fn show(line: &ProgressBar, event: Event) {
    let note = |message: String| line.suspend(|| output::note(message));
    match event {
        Event::Waiting => note(WAITING.into()),
        Event::Warning(message) => line.suspend(|| output::warning(printable(message))),
        Event::Resumed(executions) => note(format!("Resuming after {}", count(executions, "execution"))),
        Event::Rebuilt(inputs) => note(format!(
            "The program has changed: beginning a new record with {} from the last",
            count(inputs, "input")
        )),
        Event::Found(kind, command) => note(format!("{BAD}FOUND{BAD:#} {kind}: {}", command_line(command))),
        Event::Progress { executions, goal, failing, .. } if !line.is_hidden() => {
            let goal = goal.map(|goal| format!("/{goal}")).unwrap_or_default();
            line.set_message(format!("{executions}{goal} executions, {failing} failing; Ctrl-C keeps them"));
        }
        _ => {}
    }
}

/// A command as it can be pasted into a shell.
fn command_line(words: &[String]) -> String {
    // A SPEC has no NUL, which is all that can't be quoted.
    printable(&shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default())
}

fn write_report(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    report.failures.iter().try_for_each(|failure| write_failure(failure, out))?;
    let failing = count(report.failures.iter().map(|failure| failure.count).sum(), "failing input");
    match report.failures.len() {
        0 => write!(out, "{GOOD}No failure{GOOD:#}")?,
        kinds => write!(out, "{BAD}{failing} of {}{BAD:#}", count(kinds, "kind"))?,
    }
    write!(out, " in {}", count(report.executions, "execution"))?;
    if report.paths > 0 {
        let branches = if report.branches == 1 { "branch" } else { "branches" };
        write!(out, ", which took {} and {} {branches}", count(report.paths, "path"), report.branches)?;
    }
    match report.stop {
        Stop::Exhausted => writeln!(out, ". That is every possible input.")?,
        Stop::Executions => writeln!(out, ". A higher --executions goes on from here.")?,
        Stop::TimeLimit | Stop::Interrupted => writeln!(out, ". The same command goes on from here.")?,
    }
    if let Some(Accuracy { held_out, overall, on_errors, per_error }) = report.oracle {
        let [overall, on_errors, per_error] =
            [overall, on_errors, per_error].map(|share| share.map_or("n/a".into(), |it| search::percent(it, 1.0)));
        writeln!(
            out,
            "The oracle skipped {}. Accuracy on {}: {overall} overall, {on_errors} on errors, {per_error} per error.",
            count(report.skipped, "candidate"),
            count(held_out, "held-out input")
        )?;
    }
    Ok(())
}

fn write_failure(failure: &Failure, out: &mut dyn Write) -> io::Result<()> {
    const OUTPUT_LINES: usize = 3;
    let Failure { kind, reruns, repeats, .. } = failure;
    writeln!(
        out,
        "{BAD}{kind}{BAD:#}: {}, first at execution {}",
        count(failure.count, "input"),
        failure.first_execution
    )?;
    for (index, trigger) in failure.triggers.iter().enumerate() {
        let (label, when) = (if index == 0 { "when" } else { "or when" }, printable(&trigger.when));
        writeln!(out, "  {label:8} {when} ({} failed, {} passed)", trigger.failed, trigger.passed)?;
    }
    if failure.triggers.is_empty() {
        writeln!(out, "  when     no range stands out yet")?;
    }
    writeln!(out, "  example  {}", command_line(&failure.command))?;
    match (reruns, repeats) {
        (0, _) => writeln!(out, "  repeats  not tried")?,
        (_, 0) => writeln!(out, "  repeats  no: in none of {} without probes", count(*reruns, "run"))?,
        _ if repeats == reruns => writeln!(out, "  repeats  yes, in {repeats} of {}", count(*reruns, "run"))?,
        _ => writeln!(out, "  repeats  sometimes: in {repeats} of {}", count(*reruns, "run"))?,
    }
    let lines: Vec<_> = failure.output.lines().filter(|line| !line.trim().is_empty()).collect();
    for (index, line) in lines[lines.len().saturating_sub(OUTPUT_LINES)..].iter().enumerate() {
        writeln!(out, "  {:8} {}", if index == 0 { "output" } else { "" }, printable(line))?;
    }
    writeln!(out)
}
