//! Runs one test under probes, and judges it.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use super::observe::{self, Observation};
use super::verdict::Verdict;
use crate::Precision;
use crate::host::{Area, Capture, Exit, ForkServer, Probes, Streams, Tracer};
use crate::impact::{Access, Surroundings};
use crate::probe::layout::event;
use crate::suite::{Doctests, Harness, Job, Test};
use crate::tree::{Outcome, TestResult};

const CASE_FLAGS: [&str; 3] = ["--exact", "--nocapture", "--test-threads=1"];

/// What a test leaves for the tests that come after it.
#[derive(Default)]
pub struct Legacy {
    has_failed: bool,
    /// What it and its own prerequisites did to files.
    writes: Vec<Access>,
}

pub struct Worker<'a> {
    pub tracer: &'a Tracer,
    pub surroundings: &'a Surroundings<'a>,
    pub precision: Precision,
    /// The address of each libtest test's descriptor, by the test's name.
    pub descriptors: &'a HashMap<&'a str, u64>,
    /// An entry for each test that others come after.
    pub legacies: &'a HashMap<&'a str, Mutex<Legacy>>,
    /// The most recently used last. `None` for a binary that the runtime does not load into.
    pub servers: Vec<(Arc<Harness>, Option<ForkServer>)>,
}

impl Worker<'_> {
    /// One result for each test, or none if the run was interrupted. Several tests are one package's doctests.
    pub fn run(&mut self, tests: &[&Test]) -> io::Result<Vec<(TestResult, Observation)>> {
        let (test, capture) = (tests[0], || Capture::new(Capture::USUAL));
        let (legacies, mut area) = (self.legacies, Area::new(self.tracer)?);
        let legacy_of = |name: &str| legacies.get(name).map(|legacy| legacy.lock().unwrap());
        let mut declared: Vec<_> =
            test.after.iter().filter_map(|name| Some(legacy_of(name)?.writes.clone())).flatten().collect();
        declared.extend(observe::declared_inputs(test));
        let failed_setup = test.needs.iter().find(|name| legacy_of(name).is_some_and(|legacy| legacy.has_failed));
        let verdict = match &test.job {
            _ if let Some(setup) = failed_setup => {
                Verdict::unready(format!("{setup}, which sets up its fixture, failed"))
            }
            Job::Doctest(doctests) => return Ok(self.run_doctests(doctests, tests, &capture()?)),
            Job::Case(harness) => self.run_case(harness, test, &mut area, &capture()?),
            Job::Command(command) => self.run_command(command, test, &mut area)?,
            Job::Whole(harness) => {
                let output = capture()?;
                let exit = self.tracer.run(&harness.invocation, Some(&mut area), Streams::both(&output), test.timeout);
                Verdict { output: output.content(), ..Verdict::of(exit, &harness.invocation, "") }
            }
        };
        if verdict.is_interrupted {
            return Ok(Vec::new());
        }
        legacy_of(&test.name).into_iter().for_each(|mut legacy| legacy.has_failed = verdict.outcome.is_failure());
        let observation = match verdict.failure.as_ref().filter(|_| !area.was_used()) {
            Some(failure) => {
                observe::unobserved(test, &[], Some(failure.clone()), "it did not start", self.surroundings)
            }
            None => {
                let trace = area.read(self.tracer)?;
                if let Some(mut legacy) = legacy_of(&test.name) {
                    let is_write = |access: &&Access| (event::OVERWRITTEN..=event::ALIAS).contains(&access.kind);
                    legacy.writes = declared
                        .iter()
                        .chain(&trace.accesses)
                        .filter(is_write)
                        .map(|access| Access { is_inherited: true, ..access.clone() })
                        .collect();
                }
                match self.tracer.probes {
                    Probes::Dynamic => observe::observe(test, trace, declared, self.precision, self.surroundings),
                    Probes::Static => observe::observe_static(test, trace, self.surroundings),
                }
            }
        };
        Ok(vec![(verdict.result(test, &observation), observation)])
    }

    fn server(&mut self, harness: &Arc<Harness>, flags: &[&str]) -> Option<&ForkServer> {
        const MOST_SERVERS: usize = 8;
        let known =
            self.servers.iter().position(|(other, _)| Arc::ptr_eq(other, harness)).map(|at| self.servers.remove(at));
        let start = || ForkServer::start(self.tracer, &harness.invocation.with(flags), harness.longest_name).ok();
        let entry = known.unwrap_or_else(|| {
            (harness.clone(), (harness.can_fork && self.tracer.probes == Probes::Dynamic).then(start).flatten())
        });
        self.servers.drain(..self.servers.len().saturating_sub(MOST_SERVERS - 1));
        self.servers.push(entry);
        self.servers.last()?.1.as_ref()
    }

    /// Runs a case by giving its harness `flags` and then `argument`. `None` if the harness cannot be forked.
    pub(super) fn fork(
        &mut self,
        harness: &Arc<Harness>,
        flags: &[&str],
        argument: &str,
        test: &Test,
        area: &mut Area,
        output: &Capture,
    ) -> Option<io::Result<Exit>> {
        let (tracer, descriptor) = (self.tracer, self.descriptors.get(test.name.as_str()).copied().unwrap_or(0));
        let exit = self.server(harness, flags)?.run(tracer, argument, descriptor, area, output, test.timeout);
        if exit.is_err() {
            // The test may have killed its parent.
            self.servers.pop();
        }
        Some(exit)
    }

    fn run_case(&mut self, harness: &Arc<Harness>, test: &Test, area: &mut Area, output: &Capture) -> Verdict {
        let exit = self.fork(harness, &CASE_FLAGS, test.case(), test, area, output).unwrap_or_else(|| {
            let invocation = harness.invocation.with(CASE_FLAGS).with([test.case()]);
            self.tracer.run(&invocation, Some(area), Streams::both(output), test.timeout)
        });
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
