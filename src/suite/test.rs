//! A test, whatever kind of suite it comes from.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{BuildFolder, Criteria, Doctests};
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
    /// It sets up a fixture, or cleans up after one.
    pub is_fixture: bool,
    /// The names of the tests that must run before it.
    pub after: Vec<String>,
    /// Those of `after` that must also pass.
    pub needs: Vec<String>,
    /// The tests that it waits for if they run, but does not need.
    pub follows: Vec<String>,
    /// The tests that must run whenever it does. They follow it.
    pub cleanups: Vec<String>,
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

/// A test binary.
pub struct Harness {
    pub binary: PathBuf,
    /// The binary, after the user's runner if there is one.
    pub invocation: Invocation,
    /// It is started directly and takes a case as its last argument, so its tests can be forked.
    pub can_fork: bool,
    pub longest_name: usize,
}

#[derive(Clone)]
pub struct CommandTest {
    pub invocation: Invocation,
    pub stdin: Option<PathBuf>,
    pub expected_stdout: Option<PathBuf>,
    pub setup: Option<Invocation>,
    pub teardown: Option<Invocation>,
    pub criteria: Criteria,
    pub required_files: Vec<PathBuf>,
    /// Why it fails without being run.
    pub fault: Option<String>,
    /// Its program did not exist when this folder's tests were listed.
    pub found_later_in: Option<Arc<BuildFolder>>,
    pub case: Option<Case>,
}

/// One case of a GoogleTest or Catch2 binary.
#[derive(Clone)]
pub struct Case {
    pub harness: Arc<Harness>,
    pub argument: String,
    /// CTest's name for all of them together.
    pub whole: String,
}

impl CommandTest {
    pub fn new(invocation: Invocation) -> Self {
        Self {
            invocation,
            stdin: None,
            expected_stdout: None,
            setup: None,
            teardown: None,
            criteria: Criteria::default(),
            required_files: Vec::new(),
            fault: None,
            found_later_in: None,
            case: None,
        }
    }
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
            is_fixture: false,
            after,
            needs: Vec::new(),
            follows: Vec::new(),
            cleanups: Vec::new(),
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
