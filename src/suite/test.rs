//! A test, whatever kind of suite it comes from.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::Doctests;
use crate::host::Invocation;
use crate::impact::Environment;

#[derive(Clone)]
pub struct Test {
    pub name: String,
    /// The binary id that starts a Cargo test's name, or else the kind of suite.
    pub group: Arc<str>,
    pub job: Job,
    pub is_ignored: bool,
    pub is_obsolete: bool,
    pub always_runs: bool,
    /// The names of the tests that must run before it.
    pub after: Vec<String>,
    /// Nothing else may run beside it.
    pub is_serial: bool,
    /// No two tests that hold the same lock run at once.
    pub locks: Vec<String>,
    pub timeout: Option<Duration>,
    /// Files that it depends on in ways that probes can't see.
    pub inputs: Arc<[PathBuf]>,
}

#[derive(Clone)]
pub enum Job {
    /// One case of a binary that takes libtest's arguments.
    Case(Arc<Harness>),
    /// A Cargo test binary with a `main` of its own.
    Whole(Arc<Harness>),
    Command(Arc<CommandTest>),
    /// A package's doctests all run in one go.
    Doctest(Arc<Doctests>),
}

/// A Cargo test binary.
pub struct Harness {
    pub binary: PathBuf,
    /// The binary, after the user's runner if there is one.
    pub invocation: Invocation,
    /// It is libtest itself, started directly, so its tests can be forked.
    pub can_fork: bool,
    pub longest_name: usize,
}

pub struct CommandTest {
    pub invocation: Invocation,
    pub stdin: Option<PathBuf>,
    pub expected_stdout: Option<PathBuf>,
    pub setup: Option<Invocation>,
    pub teardown: Option<Invocation>,
}

impl Test {
    pub fn new(name: String, group: Arc<str>, job: Job) -> Self {
        let (after, locks, inputs) = (Vec::new(), Vec::new(), Arc::default());
        Self {
            name,
            group,
            job,
            is_ignored: false,
            is_obsolete: false,
            always_runs: false,
            after,
            is_serial: false,
            locks,
            timeout: None,
            inputs,
        }
    }

    /// A Cargo test, named as nextest names it.
    pub fn in_group(group: &Arc<str>, case: &str, job: Job) -> Self {
        Self::new(format!("{group} {case}"), group.clone(), job)
    }

    /// Its name as its own harness knows it.
    pub fn case(&self) -> &str {
        match self.job {
            Job::Command(_) => &self.name,
            _ => &self.name[self.group.len() + 1..],
        }
    }

    pub fn harness(&self) -> Option<&Arc<Harness>> {
        if let Job::Case(harness) | Job::Whole(harness) = &self.job { Some(harness) } else { None }
    }

    pub fn invocation(&self) -> &Invocation {
        match &self.job {
            Job::Case(harness) | Job::Whole(harness) => &harness.invocation,
            Job::Command(command) => &command.invocation,
            Job::Doctest(doctests) => &doctests.invocation,
        }
    }

    pub fn environment(&self) -> &Arc<Environment> {
        &self.invocation().environment
    }
}
