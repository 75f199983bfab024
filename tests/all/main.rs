//! The integration tests, in one binary for link time.

mod analyze;
#[cfg(probes)]
mod breed;
#[cfg(probes)]
mod cargo_suites;
#[cfg(all(probes, feature = "system-tests"))]
mod cmake;
mod common;
#[cfg(probes)]
mod compilers;
#[cfg(probes)]
mod coverage;
#[cfg(probes)]
mod doctests;
#[cfg(probes)]
mod edges;
mod engine;
#[cfg(probes)]
mod gaps;
#[cfg(all(probes, feature = "system-tests"))]
mod handover;
#[cfg(probes)]
mod inputs;
#[cfg(probes)]
mod layout;
#[cfg(probes)]
mod linking;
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
mod sequences;
#[cfg(probes)]
mod shards;
#[cfg(probes)]
mod shells;
#[cfg(probes)]
mod static_probes;
#[cfg(probes)]
mod store_faults;
mod study;
#[cfg(probes)]
mod techniques;
mod tree_files;
