//! Cargo's tests.
//!
//! One `cargo test` builds them, with a shim as the runner and as rustdoc. So each comes with the very command,
//! folder and environment that Cargo would have given it, and the user's own builds stay fresh.

mod build;
mod doctests;
mod fingerprints;
mod harnesses;
mod ingredients;
mod libtest;
mod manifest;
mod maps;
mod mentions;
mod options;
mod reports;
mod tools;

pub use build::{Build, workspace_root};
pub use doctests::Doctests;
pub use libtest::LibtestOptions;
pub use options::CargoOptions;
