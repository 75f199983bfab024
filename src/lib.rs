//! Record each test's call tree, then select, reduce and prioritize the suite.

mod error;
pub mod format;
mod interrupt;
pub mod tree;

pub use error::{Error, Result};
pub use interrupt::Interrupt;
