//! The choices that a campaign offers.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use serde::Serialize;

use crate::Interrupt;

/// How inputs are made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// Bred for novelty and for closeness to failures
    #[default]
    Genetic,
    /// Drawn evenly, as a baseline
    Random,
}

/// What an input is compared with to find its fitness.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Fossils {
    /// Every input so far, which takes longer as the record grows
    All,
    /// A sample of a fixed size
    #[default]
    Sample,
    /// Counts in a grid of a fixed size
    Grid,
}

/// How to run a campaign.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// How inputs are made.
    pub strategy: Strategy,
    /// What fitness is measured against.
    pub fossils: Fossils,
    /// Skip most inputs that an [`Oracle`](super::Oracle) expects to pass.
    pub oracle: bool,
    /// Stop once the record is this long. With no time limit either, it is 10,000.
    pub executions: Option<usize>,
    /// Start no execution after this long.
    pub time_limit: Option<Duration>,
    /// Breed on outcomes alone.
    pub without_probes: bool,
    /// Delete this campaign's record first.
    pub fresh: bool,
    /// The seed of every random choice.
    pub seed: u64,
    /// Executions at a time. By default, the number of CPUs.
    pub jobs: Option<NonZeroUsize>,
    /// The store's folder, if it is not `.callgrove` in the project's root or beside the SPEC.
    pub store: Option<PathBuf>,
    /// Once this is raised, the campaign stops and reports what it has.
    pub interrupt: Interrupt,
}

impl Options {
    pub(super) fn most_executions(&self) -> usize {
        self.executions.unwrap_or(if self.time_limit.is_some() { usize::MAX } else { 10_000 })
    }

    pub(super) fn workers(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}
