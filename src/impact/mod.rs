//! Decides whether a change can affect a test.
//!
//! A test's [`Evidence`] says what it ran and read. Code is compared by walking the old and new binaries'
//! [`Snapshot`]s in lockstep; files and variables by comparing their states. Any doubt affects the test.

mod accesses;
mod compare;
mod digests;
mod edge_walk;
mod evidence;
mod findings;
mod inputs;
mod marks;
mod place;
mod read_function;
mod secrets;
mod slots;
mod snapshot;
mod take_snapshot;
mod targets;
mod uses;

pub use accesses::Access;
pub use digests::{ABSENT, Digests, hash_of, is_regular, stamp_of};
pub use edge_walk::{Route, Versions};
pub use evidence::{Evidence, Lineage, ModuleTrace};
pub use findings::{Findings, Question};
pub use inputs::{Environment, Input, Subject, Surroundings};
pub use marks::Marks;
pub use place::{Place, Places};
pub use secrets::looks_secret;
pub use snapshot::{Bodies, Body, FunctionEntry, NodeKind, Snapshot};
pub use uses::{Effect, Output, Uses};
