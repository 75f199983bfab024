//! Scores, reduces and prioritizes a [`Matrix`](crate::matrix::Matrix). `docs/algorithms.md` describes each method.
//!
//! Nothing here does I/O or knows of binaries. A seed gives the same result on any number of threads, unless a
//! time limit or an interrupt ends the work. Every result respects the matrix's [`Sequence`](crate::matrix::Sequence).
//!
//! ```
//! use callgrove::engine::{self, Control, PrioritizeOptions};
//! # fn main() -> callgrove::Result<()> {
//! let mut builder = callgrove::matrix::MatrixBuilder::default();
//! let [a, b] = [builder.requirement(["a"]), builder.requirement(["b"])];
//! builder.test("slow", 9.0, [a, b], &[]);
//! builder.test("quick", 1.0, [a], &[]);
//! let matrix = builder.finish()?;
//! let result = engine::prioritize(&matrix, None, &PrioritizeOptions::default(), &Control::default())?;
//! assert_eq!(matrix.names_of(&result.order), ["quick", "slow"]);
//! assert_eq!(engine::score(&matrix, &result.order, None).ce, 0.45);
//! # Ok(()) }
//! ```

mod bits;
mod choices;
mod control;
mod dues;
pub mod evolution;
mod heuristic;
mod options;
mod prioritize;
mod reduce;
#[cfg(test)]
mod samples;
mod score;
mod suite;

pub use choices::{Crossover, Fitness, Metric, Mutation, Objective, Prioritizer, Reducer, Start};
pub use control::{Control, Progress};
pub use options::{PrioritizeOptions, ReduceOptions};
pub use prioritize::{Prioritization, greedy_order, original_order, prioritize, within_budget};
pub use reduce::{Reduction, reduce, stand_ins};
pub use score::{FaultScores, Scores, new_coverage, score};

/// The source of every random choice. Its output for a seed is the same on every platform.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;
