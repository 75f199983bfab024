//! Records a project's tests, and after a change runs only those that can fail.
//!
//! A [`Session`] builds the project and holds its store. It never prints: it tells a listener of each [`Event`].
//!
//! ```no_run
//! use callgrove::runner::{Mode, Options, RunOptions, Session};
//! # fn main() -> callgrove::Result<()> {
//! let options = Options::default();
//! let session = Session::open("my-crate".as_ref(), &options, &|_| {})?;
//! let report = session.run(Mode::Affected, &RunOptions::default())?;
//! println!("{} of {} tests ran", report.results.len(), report.selection.total);
//! # Ok(()) }
//! ```

mod assess;
mod command;
mod doubts;
mod execute;
mod lineage;
mod observe;
mod order;
mod plan;
mod run;
mod save;
mod schedule;
mod sequence;
mod session;
mod shard;
mod shared_files;
mod shell;
mod techniques;
mod verdict;
mod worker;

pub use crate::host::{Probes, StaticFlags};
pub use crate::suite::{CargoOptions, LibtestOptions, ctest_names};
pub(crate) use doubts::{why_no_project_code, why_untraced};
pub use run::{Audit, Mode, RunOptions, RunReport};
pub use session::{Event, Options, Session, default_store};
pub use shard::Shard;
pub use techniques::{Comparison, Technique};
