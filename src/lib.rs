//! Record each test's call tree, then select, reduce and prioritize the suite.
//!
//! | To | Start at |
//! |---|---|
//! | Record tests, or run those that a change can break | `runner::Session` |
//! | Read what was recorded | [`store::Store`], which gives a [`tree::Forest`] |
//! | Turn trees into requirements, or build a matrix of your own | [`matrix::Matrix`] |
//! | Reduce, prioritize and score | [`engine`] |
//! | Read and write files | [`mod@format`] |
//! | Compare techniques, and write pages | [`study`], [`report`] |
//!
//! `runner`, `coverage`, `forecast` and `breed` need probes, and so exist only on x86-64 Linux with glibc. The
//! `examples` folder has a program each for recording, building a matrix and prioritizing.

#[cfg(probes)]
mod binary;
#[cfg(probes)]
pub mod breed;
#[cfg(probes)]
pub mod coverage;
pub mod engine;
mod error;
#[cfg(probes)]
pub mod forecast;
pub mod format;
#[cfg(probes)]
mod host;
#[cfg(probes)]
mod impact;
mod interrupt;
pub mod matrix;
#[cfg(probes)]
mod paths;
mod precision;
#[cfg(probes)]
mod probe;
pub mod report;
#[cfg(probes)]
pub mod runner;
#[cfg(probes)]
mod source;
pub mod store;
pub mod study;
#[cfg(probes)]
mod suite;
pub mod tree;

pub use error::{Error, Result};
pub use interrupt::Interrupt;
pub use precision::Precision;

/// Property tests repeat: the seed is fixed, and failures are not saved to files.
#[cfg(all(test, probes))]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
