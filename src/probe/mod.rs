//! Plans where probes go in a program, and writes the patched code that the runtime maps over it.
//!
//! Whatever is left without a probe is listed in the plan's facts.

mod extents;
mod fit;
#[cfg(test)]
mod fuzz;
#[path = "../../instrument/layout.rs"]
pub mod layout;
mod plan;
mod sites;
mod x86;

pub use plan::{Plan, PlanFacts};

/// What a probe does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Action {
    /// Sets the function's mark, and opens a call to the frame with this key.
    Enter {
        frame: u64,
        mark: u32,
    },
    Exit,
    Mark(u32),
    /// Calls the runtime with one of [`layout::hook`], and perhaps an address in the module.
    Hook(u32, Option<u64>),
}

/// When a probe fires. Numbers index a function's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Moment {
    /// When the function is called, but not when it loops to its start.
    Entry,
    Before(usize),
    /// When control falls out of the instruction.
    After(usize),
    /// When the conditional branch is taken.
    Taken(usize),
}

type Probes = Vec<(Moment, Action)>;
