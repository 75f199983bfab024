//! Builds a project and lists its tests: Cargo's, and the commands of `callgrove.toml`.

mod cargo;
mod commands;
mod config;
mod project;
mod rules;
mod test;

pub use cargo::{CargoOptions, Doctests};
pub use project::{Project, Suite};
pub use test::{CommandTest, Harness, Job, Test};

/// What building has to say while it goes on.
pub enum Notice {
    /// A line that the build printed.
    Output(String),
    Warning(String),
}
