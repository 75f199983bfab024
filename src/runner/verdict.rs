//! How a test went, before anything is made of its trace.

use std::io;

use super::observe::Observation;
use crate::host::{Ending, Exit, Invocation};
use crate::paths;
use crate::suite::Test;
use crate::tree::{Outcome, TestResult};

pub struct Verdict {
    pub outcome: Outcome,
    pub seconds: f64,
    pub failure: Option<String>,
    pub output: Vec<u8>,
    pub is_interrupted: bool,
}

impl Verdict {
    /// `step` names what ran, if it was not the test itself.
    pub fn of(exit: io::Result<Exit>, invocation: &Invocation, step: &str) -> Self {
        let (outcome, failure) = match &exit {
            // The system gives one error for a missing folder and a missing program.
            Err(_) if !invocation.folder.is_dir() => {
                (Outcome::Failed, format!("its working directory, {}, does not exist", invocation.folder.display()))
            }
            Err(cause) => (
                Outcome::Failed,
                format!("{} cannot be started: {cause}", paths::shown(&invocation.folder, &invocation.program())),
            ),
            Ok(Exit { ending: Ending::TimedOut, seconds, .. }) => {
                (Outcome::Timeout, format!("timed out after {seconds:.1} s"))
            }
            Ok(Exit { status, .. }) if status.success() => (Outcome::Passed, String::new()),
            Ok(Exit { status, .. }) => (Outcome::Failed, status.to_string()),
        };
        let (seconds, is_interrupted) =
            exit.map_or((0.0, false), |exit| (exit.seconds, exit.ending == Ending::Interrupted));
        Self {
            outcome,
            seconds,
            failure: outcome.is_failure().then(|| format!("{step}{failure}")),
            output: Vec::new(),
            is_interrupted,
        }
    }

    /// It could not be run at all.
    pub fn unready(failure: String) -> Self {
        Self {
            outcome: Outcome::Failed,
            seconds: 0.0,
            failure: Some(failure),
            output: Vec::new(),
            is_interrupted: false,
        }
    }

    pub fn fail(&mut self, failure: String) {
        (self.outcome, self.failure) = (Outcome::Failed, Some(failure));
    }

    /// The first failure of two steps decides.
    pub fn then(self, next: Self) -> Self {
        let (seconds, is_interrupted) = (self.seconds + next.seconds, self.is_interrupted || next.is_interrupted);
        Self {
            seconds,
            is_interrupted,
            ..if self.outcome.is_failure() || next.outcome == Outcome::Passed { self } else { next }
        }
    }

    pub fn result(self, test: &Test, observation: &Observation) -> TestResult {
        let Self { outcome, seconds, failure, output, .. } = self;
        let output = if outcome.is_failure() { String::from_utf8_lossy(&output).into_owned() } else { String::new() };
        TestResult {
            name: test.name.clone(),
            outcome,
            seconds,
            doubts: observation.tree.doubts.clone(),
            failure,
            output,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_folder_is_told_from_a_missing_program() {
        let failure = |program: &str, folder: &str| {
            let invocation =
                Invocation { words: vec![program.into()], folder: folder.into(), environment: Default::default() };
            Verdict::of(Err(io::ErrorKind::NotFound.into()), &invocation, "").failure.unwrap()
        };
        assert_eq!(failure("/bin/true", "/absent"), "its working directory, /absent, does not exist");
        assert!(failure("./absent", "/").starts_with("absent cannot be started"));
    }
}
