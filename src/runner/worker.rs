//! Runs one test under probes, and judges it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::sync::Arc;

use super::observe::{self, Observation};
use crate::host::{Area, Capture, Ending, Exit, ForkServer, Invocation, Streams, Tracer};
use crate::impact::Surroundings;
use crate::suite::{CommandTest, Doctests, Harness, Job, Test};
use crate::tree::{Outcome, TestResult};
use crate::{Precision, paths};

const CASE_FLAGS: [&str; 3] = ["--exact", "--nocapture", "--test-threads=1"];

pub struct Worker<'a> {
    pub tracer: &'a Tracer,
    pub surroundings: &'a Surroundings<'a>,
    pub precision: Precision,
    /// The address of each libtest test's descriptor, by the test's name.
    pub descriptors: &'a HashMap<&'a str, u64>,
    /// The most recently used last. `None` for a binary that the runtime does not load into.
    pub servers: Vec<(Arc<Harness>, Option<ForkServer>)>,
}

/// How a test went, before anything is made of its trace.
struct Verdict {
    outcome: Outcome,
    seconds: f64,
    failure: Option<String>,
    output: Vec<u8>,
    is_interrupted: bool,
}

impl Verdict {
    /// `step` names what ran, if it was not the test itself.
    fn of(exit: io::Result<Exit>, invocation: &Invocation, step: &str) -> Self {
        let (outcome, failure) = match &exit {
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

    fn fail(&mut self, failure: String) {
        (self.outcome, self.failure) = (Outcome::Failed, Some(failure));
    }

    /// The first failure of two steps decides.
    fn then(self, next: Self) -> Self {
        let (seconds, is_interrupted) = (self.seconds + next.seconds, self.is_interrupted || next.is_interrupted);
        Self { seconds, is_interrupted, ..if self.outcome.is_failure() { self } else { next } }
    }

    fn result(self, test: &Test, observation: &Observation) -> TestResult {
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

impl Worker<'_> {
    /// One result for each test, or none if the run was interrupted. Several tests are one package's doctests.
    pub fn run(&mut self, tests: &[&Test]) -> io::Result<Vec<(TestResult, Observation)>> {
        let (test, output) = (tests[0], Capture::new(Capture::USUAL)?);
        let (declared, mut area) = (observe::declared_inputs(test), Area::new(self.tracer)?);
        let verdict = match &test.job {
            Job::Doctest(doctests) => return Ok(self.run_doctests(doctests, tests, &output)),
            Job::Case(harness) => self.run_case(harness, test, &mut area, &output),
            Job::Command(command) => self.run_command(command, test, &mut area, &output)?,
            Job::Whole(harness) => {
                let exit = self.tracer.run(&harness.invocation, Some(&mut area), Streams::both(&output), test.timeout);
                Verdict { output: output.content(), ..Verdict::of(exit, &harness.invocation, "") }
            }
        };
        if verdict.is_interrupted {
            return Ok(Vec::new());
        }
        let observation = match verdict.failure.as_ref().filter(|_| !area.was_used()) {
            Some(failure) => {
                observe::unobserved(test, &[], Some(failure.clone()), "it did not start", self.surroundings)
            }
            None => observe::observe(test, area.read(self.tracer)?, declared, self.precision, self.surroundings),
        };
        Ok(vec![(verdict.result(test, &observation), observation)])
    }

    fn server(&mut self, harness: &Arc<Harness>) -> Option<&ForkServer> {
        const MOST_SERVERS: usize = 8;
        let known =
            self.servers.iter().position(|(other, _)| Arc::ptr_eq(other, harness)).map(|at| self.servers.remove(at));
        let start = || ForkServer::start(self.tracer, &harness.invocation.with(CASE_FLAGS), harness.longest_name).ok();
        let entry = known.unwrap_or_else(|| (harness.clone(), harness.can_fork.then(start).flatten()));
        self.servers.drain(..self.servers.len().saturating_sub(MOST_SERVERS - 1));
        self.servers.push(entry);
        self.servers.last()?.1.as_ref()
    }

    fn run_case(&mut self, harness: &Arc<Harness>, test: &Test, area: &mut Area, output: &Capture) -> Verdict {
        let (tracer, descriptor) = (self.tracer, self.descriptors.get(test.name.as_str()).copied().unwrap_or(0));
        let exit = match self.server(harness) {
            Some(server) => server.run(tracer, test.case(), descriptor, area, output, test.timeout),
            None => tracer.run(
                &harness.invocation.with(CASE_FLAGS).with([test.case()]),
                Some(area),
                Streams::both(output),
                test.timeout,
            ),
        };
        if exit.is_err() {
            // The test may have killed its parent.
            self.servers.pop();
        }
        let mut verdict = Verdict { output: output.content(), ..Verdict::of(exit, &harness.invocation, "") };
        let summary =
            memchr::memmem::rfind(&verdict.output, b"test result: ").map_or(&[][..], |at| &verdict.output[at..]);
        match verdict.outcome {
            Outcome::Passed if summary.starts_with(b"test result: ok. 0 passed; 0 failed; 0 ignored") => {
                verdict.fail("its harness did not find it".to_owned())
            }
            Outcome::Passed if summary.starts_with(b"test result: ok. 0 passed; 0 failed; 1 ignored") => {
                verdict.outcome = Outcome::Ignored
            }
            _ => {}
        }
        verdict
    }

    fn run_command(
        &self,
        command: &CommandTest,
        test: &Test,
        area: &mut Area,
        errors: &Capture,
    ) -> io::Result<Verdict> {
        let mut step = |invocation: &Invocation, streams: Streams, name: &str| {
            Verdict::of(self.tracer.run(invocation, Some(area), streams, test.timeout), invocation, name)
        };
        let shown = |file| paths::shown(self.surroundings.root, file);
        let setup = command.setup.as_ref().map(|setup| step(setup, Streams::both(errors), "setup: "));
        let mut difference = String::new();
        let mut run_itself = || -> io::Result<Verdict> {
            let unreadable = |file| move |cause: io::Error| io::Error::other(format!("{}: {cause}", shown(file)));
            let input = command.stdin.as_ref().map(|file| File::open(file).map_err(unreadable(file))).transpose()?;
            let expected =
                command.expected_stdout.as_ref().map(|file| fs::read(file).map_err(unreadable(file))).transpose()?;
            let own =
                expected.as_ref().map(|expected| Capture::new(Capture::USUAL + expected.len() as u64)).transpose()?;
            let mut verdict =
                step(&command.invocation, Streams { input, output: own.as_ref().unwrap_or(errors), errors }, "");
            if let (Some(file), Some(expected), Some(actual)) =
                (&command.expected_stdout, expected, own.as_ref().map(Capture::content))
                && expected != actual
            {
                difference = diff(&shown(file), &expected, &actual);
                (!verdict.outcome.is_failure())
                    .then(|| verdict.fail(format!("its output is not that of {}", shown(file))));
            }
            Ok(verdict)
        };
        let mut verdict = match setup {
            Some(setup) if setup.outcome.is_failure() => setup,
            _ => {
                let unready = |cause: io::Error| Verdict {
                    outcome: Outcome::Failed,
                    seconds: 0.0,
                    failure: Some(cause.to_string()),
                    output: Vec::new(),
                    is_interrupted: false,
                };
                setup
                    .into_iter()
                    .chain([run_itself().unwrap_or_else(unready)])
                    .reduce(Verdict::then)
                    .expect("there is a step")
            }
        };
        if let Some(teardown) = &command.teardown {
            verdict = verdict.then(step(teardown, Streams::both(errors), "teardown: "));
        }
        Ok(Verdict { output: [errors.content(), difference.into_bytes()].concat(), ..verdict })
    }

    fn run_doctests(&self, doctests: &Doctests, tests: &[&Test], capture: &Capture) -> Vec<(TestResult, Observation)> {
        let declared: Vec<_> = tests.iter().map(|test| observe::declared_inputs(test)).collect();
        let invocation = doctests.command_for(&tests.iter().map(|test| test.case()).collect::<Vec<_>>());
        let timeout = tests.iter().map(|test| test.timeout).sum();
        let whole =
            Verdict::of(self.tracer.run(&invocation, None, Streams::both(capture), timeout), &invocation, "rustdoc: ");
        let output = String::from_utf8_lossy(&capture.content()).into_owned();
        let outcomes = Doctests::outcomes(&output);
        // A failure that no doctest owns, such as a crate that rustdoc can't compile, is every one's.
        let is_explained = !whole.outcome.is_failure() || outcomes.values().any(|outcome| outcome.is_failure());
        let judge = |(test, declared): (&&Test, Vec<_>)| {
            let own = outcomes.get(test.case()).filter(|_| is_explained || whole.outcome == Outcome::Timeout);
            let outcome = own.copied().unwrap_or(if whole.outcome == Outcome::Timeout {
                Outcome::Timeout
            } else {
                Outcome::Failed
            });
            let failure = outcome
                .is_failure()
                .then(|| whole.failure.clone().unwrap_or_else(|| "rustdoc did not run it".to_owned()));
            let output = Doctests::output_of(&output, test.case())
                .unwrap_or(if outcome.is_failure() { &output } else { "" })
                .into();
            let verdict = Verdict {
                outcome,
                seconds: whole.seconds / outcomes.len().max(tests.len()) as f64,
                failure,
                output,
                is_interrupted: false,
            };
            let untraced = doctests
                .fingerprint
                .is_none()
                .then(|| "its package is built with a variable that looks secret".to_owned());
            let observation =
                observe::unobserved(test, &declared, untraced, "doctests are not traced", self.surroundings);
            (verdict.result(test, &observation), observation)
        };
        tests.iter().zip(declared).filter(|_| !whole.is_interrupted).map(judge).collect()
    }
}

fn diff(file: &str, expected: &[u8], actual: &[u8]) -> String {
    let (expected, actual) = (String::from_utf8_lossy(expected), String::from_utf8_lossy(actual));
    let diff =
        similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&*expected, &*actual);
    let note = if expected.lines().eq(actual.lines()) { "Only the line endings differ.\n" } else { "" };
    format!("{}{note}", diff.unified_diff().header(file, "standard output"))
}
