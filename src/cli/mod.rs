//! The command line: arguments in, text and exit codes out. No logic.

mod analyze;
#[cfg(probes)]
mod breed;
#[cfg(probes)]
mod flags;
#[cfg(probes)]
mod forecast;
#[cfg(probes)]
mod gaps;
mod globals;
mod input;
mod manual;
mod matrix;
#[cfg(probes)]
mod merge;
mod order_output;
mod output;
mod prioritize;
#[cfg(probes)]
mod progress;
mod reduce;
mod report;
#[cfg(probes)]
mod run;
mod score;
mod search;
#[cfg(probes)]
mod select;
mod study;
#[cfg(probes)]
mod suite;
mod synth;
mod tree;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use globals::Globals;

/// Record each test's call tree, then select, reduce and prioritize the suite.
#[derive(Parser)]
#[command(name = "callgrove", version, after_help = "Start with:\n  callgrove record && callgrove prioritize")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    #[cfg(probes)]
    Record(run::RecordArgs),
    #[cfg(probes)]
    Run(run::RunArgs),
    #[cfg(probes)]
    Select(select::Args),
    #[cfg(probes)]
    Gaps(gaps::Args),
    #[cfg(probes)]
    Forecast(forecast::Args),
    #[cfg(probes)]
    Merge(merge::Args),
    #[cfg(probes)]
    Flags(flags::Args),
    /// Not on this platform: record, run, select, gaps, forecast, merge and breed need x86-64 Linux with glibc
    #[cfg(not(probes))]
    #[command(aliases = ["run", "select", "gaps", "forecast", "merge", "flags", "breed"])]
    Record {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true, hide = true)]
        _arguments: Vec<std::ffi::OsString>,
    },
    Tree(tree::Args),
    Matrix(matrix::Args),
    Reduce(reduce::Args),
    Prioritize(prioritize::Args),
    Score(score::Args),
    Report(report::Args),
    Synth(synth::Args),
    Study(study::Args),
    Analyze(analyze::Args),
    #[cfg(probes)]
    Breed(breed::Args),
    Completions(manual::CompletionsArgs),
    Man(manual::ManArgs),
}

/// How a command that did its job ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Success,
    /// A test failed, or something was found that should fail a CI job.
    #[cfg_attr(not(probes), allow(dead_code))]
    Failure,
    /// Ctrl-C left tests unfinished.
    #[cfg_attr(not(probes), allow(dead_code))]
    Interrupted,
}

fn dispatch(Cli { command, globals }: Cli) -> anyhow::Result<Verdict> {
    globals.apply()?;
    match command {
        #[cfg(probes)]
        Command::Record(args) => run::record(args, &globals),
        #[cfg(probes)]
        Command::Run(args) => run::run(args, &globals),
        #[cfg(probes)]
        Command::Select(args) => select::run(args, &globals),
        #[cfg(probes)]
        Command::Gaps(args) => gaps::run(args, &globals),
        #[cfg(probes)]
        Command::Forecast(args) => forecast::run(args, &globals),
        #[cfg(probes)]
        Command::Merge(args) => merge::run(args, &globals),
        #[cfg(probes)]
        Command::Flags(args) => flags::run(args, &globals),
        #[cfg(not(probes))]
        Command::Record { .. } => anyhow::bail!(
            "probes need x86-64 Linux with glibc, which this build is not for; record there, and use its store or tree files here"
        ),
        Command::Tree(args) => tree::run(args, &globals),
        Command::Matrix(args) => matrix::run(args, &globals),
        Command::Reduce(args) => reduce::run(args, &globals),
        Command::Prioritize(args) => prioritize::run(args, &globals),
        Command::Score(args) => score::run(args, &globals),
        Command::Report(args) => report::run(args, &globals),
        Command::Synth(args) => synth::run(args, &globals),
        Command::Study(args) => study::run(args, &globals),
        Command::Analyze(args) => analyze::run(args, &globals),
        #[cfg(probes)]
        Command::Breed(args) => breed::run(args, &globals),
        Command::Completions(args) => manual::completions(args),
        Command::Man(args) => manual::man(args),
    }
}

pub fn main() -> ExitCode {
    match dispatch(Cli::parse()) {
        Ok(Verdict::Success) => ExitCode::SUCCESS,
        Ok(Verdict::Failure) => ExitCode::from(1),
        Ok(Verdict::Interrupted) => ExitCode::from(130),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(format_args!("{error:#}"));
            ExitCode::from(if matches!(error.downcast_ref(), Some(callgrove::Error::Build(_))) { 3 } else { 2 })
        }
    }
}

/// A reader such as `head` has seen enough.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
