//! Builds a project and lists its tests: Cargo's, CTest's, and the commands of `callgrove.toml`.

mod cargo;
mod commands;
mod config;
mod ctest;
mod project;
mod rules;
mod test;

pub use cargo::{CargoOptions, Doctests, LibtestOptions};
pub use ctest::{BuildFolder, Criteria, Judgement, ctest_names};
pub use project::{Project, Request, Suite};
pub use test::{Case, CommandTest, Harness, Job, Test};

/// What building has to say while it goes on.
pub enum Notice {
    /// A line that the build printed.
    Output(String),
    Warning(String),
}
