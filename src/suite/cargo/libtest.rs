//! The arguments after `--`, which `cargo test` would hand to each test binary.

use std::num::NonZeroUsize;

use clap::Parser;
use clap::error::{ContextKind, ErrorKind};

use crate::suite::{Job, Test};
use crate::{Error, Result};

/// Those of libtest's arguments that callgrove can honour. Each field is libtest's flag of the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
#[non_exhaustive]
pub struct LibtestOptions {
    /// Only the tests whose names contain one of these.
    pub filters: Vec<String>,
    /// Filters and skips must match a whole name.
    #[arg(long)]
    pub exact: bool,
    /// Not the tests whose names, without their binary ids, contain one of these.
    #[arg(long, value_name = "FILTER")]
    pub skip: Vec<String>,
    /// The most tests that run at a time.
    #[arg(long, value_name = "N")]
    pub test_threads: Option<NonZeroUsize>,
    /// Only the ignored tests.
    #[arg(long, conflicts_with = "include_ignored")]
    pub ignored: bool,
    /// The ignored tests too.
    #[arg(long)]
    pub include_ignored: bool,
}

impl LibtestOptions {
    /// Reads the words after `--`. Any other flag is refused, with what to type in its place.
    pub fn from_words(words: &[String]) -> Result<Self> {
        Self::try_parse_from(words).map_err(|error| {
            Error::Usage(match (error.kind(), error.get(ContextKind::InvalidArg)) {
                (ErrorKind::UnknownArgument, Some(flag)) => {
                    format!("`{flag}` is not supported after `--`; {}", advice(&flag.to_string()))
                }
                _ => error.to_string().lines().next().unwrap_or_default().replacen("error: ", "after `--`, ", 1),
            })
        })
    }

    /// The flag that makes a harness run ignored tests, if they are wanted.
    pub(super) fn ignored_flag(&self) -> Option<&'static str> {
        self.ignored.then_some("--ignored").or(self.include_ignored.then_some("--include-ignored"))
    }

    /// Whether a test is asked for. `filter` is the one before `--`.
    pub(crate) fn admits(&self, test: &Test, filter: Option<&String>) -> bool {
        let matches = |name: &str, pattern: &String| if self.exact { name == pattern } else { name.contains(pattern) };
        let mut filters = filter.into_iter().chain(&self.filters).peekable();
        // Such a binary's name is callgrove's, and says nothing of the tests inside.
        let can_be_skipped = !matches!(test.job, Job::Whole(_));
        (filters.peek().is_none() || filters.any(|it| matches(&test.name, it) || matches(test.case(), it)))
            && !(can_be_skipped && self.skip.iter().any(|it| matches(test.case(), it)))
    }
}

fn advice(flag: &str) -> &'static str {
    match flag {
        "--nocapture" | "--no-capture" | "--show-output" => {
            "drop it, since a failing test's output is always shown, or use `cargo test` to see a passing test's"
        }
        "--list" => "use `callgrove select`",
        "--format" | "--logfile" | "--report-time" | "-Z" => "put `--json` or `--junit FILE` before `--`",
        "--shuffle" | "--shuffle-seed" => "put `--order FILE` before `--`",
        _ => {
            "only filters, --exact, --skip, --test-threads, --ignored and --include-ignored are, and callgrove's own flags go before `--`"
        }
    }
}
