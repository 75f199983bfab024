//! The coverage matrix: tests, their costs, and the requirements that each covers. No I/O.

mod builder;
mod coverage;
mod faults;
mod from_forest;
mod labels;
mod lists;
mod sequence;
#[cfg(test)]
mod tests;

pub use builder::MatrixBuilder;
pub use coverage::{Matrix, Test};
pub use faults::Faults;
pub use from_forest::RequirementKind;
pub(crate) use lists::Lists;
pub use sequence::Sequence;
