//! What is bred against, and what one execution of it shows.

use std::fmt;
use std::hash::Hash;
use std::time::Instant;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::Spec;
use crate::Result;
use crate::impact::hash_of;

/// How an execution ended. Each one but [`PASSED`](Self::PASSED) is a kind of failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Outcome {
    /// It exited with this status.
    Exit(u8),
    /// This signal killed it.
    Signal(u8),
    /// It ran too long.
    Timeout,
}

impl Outcome {
    /// Exit status 0.
    pub const PASSED: Self = Self::Exit(0);

    /// Whether it is anything but [`PASSED`](Self::PASSED).
    pub fn is_failure(self) -> bool {
        self != Self::PASSED
    }

    /// As the store keeps it.
    pub(super) fn code(self) -> i32 {
        match self {
            Self::Exit(status) => status.into(),
            Self::Signal(signal) => 256 + i32::from(signal),
            Self::Timeout => -1,
        }
    }

    pub(super) fn from_code(code: i32) -> Option<Self> {
        match code {
            0..256 => Some(Self::Exit(code as u8)),
            256..512 => Some(Self::Signal(code as u8)),
            _ => (code == -1).then_some(Self::Timeout),
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::PASSED => write!(out, "passed"),
            Self::Exit(status) => write!(out, "exit {status}"),
            Self::Signal(signal) => match signal_hook::low_level::signal_name(signal.into()) {
                Some(name) => write!(out, "signal {name}"),
                None => write!(out, "signal {signal}"),
            },
            Self::Timeout => write!(out, "timeout"),
        }
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Something that an execution can reach. It is known by a hash whose lowest two bits say which kind it is.
#[derive(Clone, Copy)]
pub enum Feature {
    Path,
    Branch,
    Outcome,
}

impl Feature {
    pub fn of(self, what: impl Hash) -> u64 {
        (hash_of(what) as u64) << 2 | self as u64
    }

    pub fn is_kind_of(self, feature: u64) -> bool {
        feature & 3 == self as u64
    }
}

pub struct Execution {
    pub outcome: Outcome,
    pub seconds: f64,
    /// Its [`Feature`]s, each once, its outcome among them.
    pub coverage: Vec<u64>,
    /// What it printed, if this is a repeat.
    pub output: String,
}

impl Execution {
    pub fn new(outcome: Outcome, seconds: f64, mut coverage: Vec<u64>) -> Self {
        coverage.push(Feature::Outcome.of(outcome.code()));
        coverage.sort_unstable();
        coverage.dedup();
        Self { outcome, seconds, coverage, output: String::new() }
    }
}

/// Either way of running gives `None` if it is interrupted.
pub trait Subject: Sync {
    fn run(&self, input: &[u64]) -> Result<Option<Execution>>;

    /// Runs an input as a user would, to see whether it fails again.
    fn repeat(&self, input: &[u64]) -> Result<Option<Execution>> {
        self.run(input)
    }

    /// Called between generations. It may give a warning.
    fn take_stock(&self) -> Option<String> {
        None
    }
}

/// A function in place of a program.
pub struct Model<'a, F>(pub &'a Spec, pub F);

impl<F: Fn(&[Value]) -> (Outcome, Vec<u64>) + Sync> Subject for Model<'_, F> {
    fn run(&self, input: &[u64]) -> Result<Option<Execution>> {
        let start = Instant::now();
        let (outcome, paths) = self.1(&self.0.values(input));
        let coverage = paths.into_iter().map(|path| Feature::Path.of(path)).collect();
        Ok(Some(Execution::new(outcome, start.elapsed().as_secs_f64(), coverage)))
    }
}
