//! The arguments that `record`, `run` and `select` share.

use std::path::PathBuf;
use std::time::Duration;

use callgrove::Precision;
use callgrove::runner::{CargoOptions, Options};

use super::globals::Globals;

#[derive(clap::Args)]
pub struct SuiteArgs {
    /// Only the tests whose names contain this, and those that they come after
    filter: Option<String>,
    /// How finely to record and compare
    #[arg(long, value_enum, default_value_t)]
    precision: Precision,
    /// End any test that takes longer, unless it has a timeout of its own
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Take the tests in this file first, in its order
    #[arg(long, value_name = "FILE")]
    order: Option<PathBuf>,
    #[command(flatten)]
    cargo: CargoOptions,
}

impl SuiteArgs {
    pub fn options(self, globals: &Globals, budget: Option<Duration>) -> Options {
        let Self { filter, precision, timeout, order, cargo } = self;
        Options { filter, cargo, precision, store: globals.store.clone(), jobs: globals.jobs, timeout, order, budget }
    }
}
