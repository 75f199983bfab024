//! Record each test's call tree, then select, reduce and prioritize the suite.

pub mod engine;
mod error;
pub mod format;
mod interrupt;
pub mod matrix;
pub mod report;
pub mod study;
pub mod tree;

pub use error::{Error, Result};
pub use interrupt::Interrupt;
