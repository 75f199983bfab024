//! Runs programs under probes on x86-64 Linux. All that depends on the operating system's processes is here.
//!
//! A [`Tracer`] preloads the runtime into a program, answers its requests for plans, ends it when it runs too
//! long, and reads the [`Trace`] that it left.

mod analyses;
mod area;
mod cache;
mod capture;
mod fork_server;
mod memory_file;
mod planner;
mod probes;
mod tracer;
mod watchdog;

pub use analyses::{Analyses, Binary, is_system_file};
pub use area::{Area, LoadedModule, Trace};
pub use cache::Cache;
pub use capture::Capture;
pub use fork_server::ForkServer;
pub use memory_file::path_of;
pub use planner::Module;
pub use probes::{Probes, StaticFlags};
pub use tracer::{Ending, Exit, Invocation, Streams, Tracer};
