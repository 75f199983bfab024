//! The arguments that `record`, `run` and `select` share.

use std::path::PathBuf;
use std::time::Duration;

use callgrove::Precision;
use callgrove::runner::{CargoOptions, LibtestOptions, Options, Probes, Shard};

use super::globals::Globals;
use super::output;

#[derive(clap::Args)]
pub struct SuiteArgs {
    /// Only the tests whose names contain this, and those that they come after
    filter: Option<String>,
    /// Build this CMake folder and take CTest's tests from it; later commands remember it
    #[arg(long, value_name = "BUILD_DIR")]
    ctest: Option<PathBuf>,
    /// Take only the I-th of N equal shares of the selection; `merge` joins their stores
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// How probes get into the tests
    #[arg(long, value_enum, default_value_t)]
    probes: Probes,
    /// How finely to record and compare
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// End any test that takes longer, unless it has a timeout of its own
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Take the tests in this file first, in its order
    #[arg(long, value_name = "FILE")]
    order: Option<PathBuf>,
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value_t)]
    color: clap::ColorChoice,
    /// As for `cargo test`: more filters, --exact, --skip, --test-threads, --ignored and --include-ignored
    #[arg(last = true, value_name = "ARGS", group = "CargoOptions")]
    libtest: Vec<String>,
    #[command(flatten)]
    cargo: CargoOptions,
}

impl SuiteArgs {
    pub fn options(self, globals: &Globals, budget: Option<Duration>) -> Options {
        let Self { filter, ctest, shard, probes, precision, timeout, order, color, libtest, mut cargo } = self;
        match color {
            clap::ColorChoice::Auto => {}
            clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
        // These are arguments, so they end the program as any other bad one does.
        cargo.libtest = LibtestOptions::from_words(&libtest).unwrap_or_else(|error| {
            output::error(format_args!("{error}"));
            std::process::exit(2)
        });
        Options {
            filter,
            cargo,
            ctest,
            probes,
            shard,
            precision,
            store: globals.store.clone(),
            jobs: globals.jobs,
            timeout,
            order,
            budget,
        }
    }
}
