//! The integration tests, in one binary for link time.

mod analyze;
mod common;
mod engine;
mod study;
mod tree_files;
