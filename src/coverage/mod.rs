//! What the tests ran inside functions: lines, blocks, edges and definition-use pairs, and the gaps that they leave.
//!
//! All of it comes from the store: nothing is built, and no test is run.
//!
//! ```no_run
//! use callgrove::coverage::{Coverage, Extent};
//! use callgrove::store::Store;
//! # fn main() -> callgrove::Result<()> {
//! let store = Store::read("my-crate/.callgrove".as_ref(), &|| {})?;
//! for gap in Coverage::read(&store)?.gaps("my-crate".as_ref(), Extent::LastChange)?.gaps {
//!     println!("{}:{}: no test runs this {}", gap.file, gap.line, gap.kind);
//! }
//! # Ok(()) }
//! ```

mod altered;
mod callees;
mod chart;
mod data_flow;
mod estimate;
mod gaps;
mod lcov;
mod linked;
mod module;
mod recorded;
mod requirements;
mod routine;
mod survey;
mod techniques;

pub use estimate::Estimate;
pub use gaps::{Extent, Gap, Gaps};
pub use lcov::Lcov;
pub use recorded::Coverage;
pub(crate) use recorded::RecordedTest;
pub(crate) use requirements::{Also, Table};
pub(crate) use routine::{Part, Requirement};
pub(crate) use techniques::{Change, Votes};
