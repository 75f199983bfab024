//! Evolves inputs that make a program fail. `docs/breeding.md` describes the method.
//!
//! A [`Spec`] names a command and its parameters. [`run`] breeds against that command, and [`simulate`] against a
//! function. Both keep their fossil [`Record`] in a store, and resume from it. Neither prints.
//!
//! ```no_run
//! use callgrove::breed::{self, Options, Spec};
//! # fn main() -> callgrove::Result<()> {
//! let spec = Spec::read("breed.toml".as_ref())?;
//! let report = breed::run(&spec, &Options { executions: Some(5000), ..Options::default() }, &|_| {})?;
//! for failure in &report.failures {
//!     println!("{}: {} inputs, such as {:?}", failure.kind, failure.count, failure.command);
//! }
//! # Ok(()) }
//! ```

mod batch;
mod campaign;
mod domain;
mod export;
mod options;
mod oracle;
mod program;
mod record;
mod report;
mod search;
mod spec;
mod subject;
#[cfg(test)]
mod tests;
mod triggers;

pub use campaign::{Event, run, simulate};
pub use options::{Fossils, Options, Strategy};
pub use oracle::{Accuracy, Oracle};
pub use record::Record;
pub use report::{Failure, Report, Stop};
pub use spec::Spec;
pub use subject::Outcome;
pub use triggers::Trigger;
