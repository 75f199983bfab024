//! The integration tests, in one binary for link time.

mod analyze;
mod common;
mod engine;
mod report;
mod study;
mod tree_files;
