//! The integration tests, in one binary for link time.

mod analyze;
#[cfg(probes)]
mod breed;
#[cfg(probes)]
mod cargo_suites;
mod common;
#[cfg(probes)]
mod coverage;
#[cfg(probes)]
mod edges;
mod engine;
#[cfg(probes)]
mod gaps;
#[cfg(probes)]
mod inputs;
mod manual;
#[cfg(probes)]
mod project;
#[cfg(probes)]
mod recorded_trees;
mod report;
#[cfg(probes)]
mod running;
#[cfg(probes)]
mod selection;
#[cfg(probes)]
mod store_faults;
mod study;
#[cfg(probes)]
mod techniques;
mod tree_files;
