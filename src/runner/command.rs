//! Runs a test that is a command: one of CTest's, or of `callgrove.toml`.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io;

use super::verdict::Verdict;
use super::worker::Worker;
use crate::host::{Area, Capture, Ending, Exit, Invocation, Streams};
use crate::paths;
use crate::suite::{CommandTest, Judgement, Test};
use crate::tree::Outcome;

/// How much output can be searched for a test's expressions.
const MOST_SEARCHED: usize = 256 << 20;

impl Worker<'_> {
    pub(super) fn run_command(&mut self, command: &CommandTest, test: &Test, area: &mut Area) -> io::Result<Verdict> {
        let kept = if command.criteria.needs_whole_output() { MOST_SEARCHED / 2 } else { Capture::USUAL };
        let (errors, tracer) = (Capture::new(kept)?, self.tracer);
        let step = |invocation: &Invocation, area: &mut Area, name: &str| {
            Verdict::of(tracer.run(invocation, Some(area), Streams::both(&errors), test.timeout), invocation, name)
        };
        let setup = command.setup.as_ref().map(|setup| step(setup, area, "setup: "));
        let mut difference = String::new();
        let mut verdict = match setup {
            Some(setup) if setup.outcome.is_failure() => setup,
            _ => {
                let own = self.run_itself(command, test, area, &errors, &mut difference);
                setup.into_iter().fold(own.unwrap_or_else(Verdict::unready), |own, setup| setup.then(own))
            }
        };
        if let Some(teardown) = &command.teardown {
            verdict = verdict.then(step(teardown, area, "teardown: "));
        }
        if verdict.outcome.is_failure() {
            verdict.output = [errors.content(), difference.into_bytes()].concat();
        }
        Ok(verdict)
    }

    /// An error says why it could not be run.
    fn run_itself(
        &mut self,
        command: &CommandTest,
        test: &Test,
        area: &mut Area,
        errors: &Capture,
        difference: &mut String,
    ) -> Result<Verdict, String> {
        let (tracer, root) = (self.tracer, self.surroundings.root);
        let shown = |file| paths::shown(root, file);
        command.fault.clone().map_or(Ok(()), Err)?;
        if let Some(file) = command.required_files.iter().find(|file| !file.exists()) {
            return Err(format!("it requires {}, which is not there", shown(file)));
        }
        let mut invocation = Cow::Borrowed(&command.invocation);
        if let Some(folder) = &command.found_later_in {
            invocation.to_mut().words = folder.command_of(&test.name).ok_or("CTest cannot find its program")?;
        }
        let unreadable = |file| move |cause: io::Error| format!("{}: {cause}", shown(file));
        let input = command.stdin.as_ref().map(|file| File::open(file).map_err(unreadable(file))).transpose()?;
        let expected =
            command.expected_stdout.as_ref().map(|file| fs::read(file).map_err(unreadable(file))).transpose()?;
        let own = expected.as_ref().map(|expected| Capture::new(Capture::USUAL + expected.len()));
        let own = own.transpose().map_err(|cause| cause.to_string())?;

        let forked =
            command.case.as_ref().and_then(|case| self.fork(&case.harness, &[], &case.argument, test, area, errors));
        let streams = Streams { input, output: own.as_ref().unwrap_or(errors), errors };
        let exit = forked.unwrap_or_else(|| tracer.run(&invocation, Some(area), streams, test.timeout));
        let status = match exit {
            Ok(Exit { status, ending: Ending::ByItself, .. }) => status.code(),
            _ => None,
        };
        if status.is_some() && (own.is_some() || command.criteria.needs_whole_output()) {
            own.as_ref().unwrap_or(errors).wait_for_end();
        }
        let mut verdict = Verdict::of(exit, &invocation, "");
        // A crash or a timeout fails whatever the criteria say.
        if let Some(status) = status {
            (verdict.outcome, verdict.failure) = match judge(command, status, &errors.content()) {
                Judgement::Passed => (Outcome::Passed, None),
                Judgement::Skipped => (Outcome::Ignored, None),
                Judgement::Failed(failure) => (Outcome::Failed, Some(failure)),
            };
        }
        if let (Some(file), Some(expected), Some(actual)) =
            (&command.expected_stdout, expected, own.as_ref().map(Capture::content))
            && expected != actual
        {
            *difference = diff(&shown(file), &expected, &actual);
            if !verdict.outcome.is_failure() {
                verdict.fail(format!("its output is not that of {}", shown(file)));
            }
        }
        Ok(verdict)
    }
}

fn judge(command: &CommandTest, status: i32, output: &[u8]) -> Judgement {
    let case_says = |text: &str| command.case.is_some() && memchr::memmem::find(output, text.as_bytes()).is_some();
    match command.criteria.judge(status, output) {
        _ if output.len() > MOST_SEARCHED => {
            Judgement::Failed("its output is over 256 MB, too long to search for its expressions".to_owned())
        }
        Judgement::Passed if case_says("Running 0 tests from 0") || case_says("No test cases matched") => {
            Judgement::Failed("its harness did not find it".to_owned())
        }
        Judgement::Passed if case_says("[  SKIPPED ] 1 test") => Judgement::Skipped,
        // Catch2 has this status when its only case is skipped.
        Judgement::Failed(_) if status == 4 && case_says("test cases: 1 | 1 skipped") => Judgement::Skipped,
        judgement => judgement,
    }
}

fn diff(file: &str, expected: &[u8], actual: &[u8]) -> String {
    let (expected, actual) = (String::from_utf8_lossy(expected), String::from_utf8_lossy(actual));
    let diff =
        similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&*expected, &*actual);
    let note = if expected.lines().eq(actual.lines()) { "Only the line endings differ.\n" } else { "" };
    format!("{}{note}", diff.unified_diff().header(file, "standard output"))
}
