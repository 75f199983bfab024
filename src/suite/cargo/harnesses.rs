//! Lists the tests in each of Cargo's test binaries.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use cargo_metadata::{Artifact, TargetKind};
use rayon::prelude::*;

use super::reports::Reports;
use super::tools::Tools;
use super::{LibtestOptions, manifest};
use crate::host::Invocation;
use crate::suite::{Harness, Job, Test};
use crate::{Error, Result};

/// The name of the one test of a binary that has a `main` of its own.
const WHOLE: &str = "main";

pub fn package_name(invocation: &Invocation) -> String {
    invocation
        .environment
        .get(OsStr::new("CARGO_PKG_NAME"))
        .map(|name| name.to_string_lossy().into_owned())
        .unwrap_or_default()
}

/// The names in what libtest prints for `--list`.
pub fn listed_names(output: &[u8]) -> Vec<String> {
    let name = |line: &str| line.strip_suffix(": test").or_else(|| line.strip_suffix(": benchmark")).map(str::to_owned);
    String::from_utf8_lossy(output).lines().filter_map(name).collect()
}

/// Each binary's id and tests, in the order that Cargo runs them.
pub fn list(reports: &Reports, tools: &Tools, options: &LibtestOptions) -> Result<Vec<(Arc<str>, Vec<Test>)>> {
    let list_one = |invocation: &Invocation| {
        let binary = invocation.folder.join(invocation.words.first().map_or(Path::new(""), Path::new));
        let artifact =
            reports.artifacts.iter().find(|artifact| artifact.executable.as_ref().is_some_and(|it| *it == binary));
        let artifact = artifact
            .ok_or_else(|| Error::Build(format!("Cargo ran {}, but did not say that it built it", binary.display())))?;
        // All that Cargo adds is `--quiet`, if its own output is.
        let words = tools.runner.iter().chain(invocation.words.first()).cloned().collect();
        let harness = Harness {
            binary,
            invocation: Invocation { words, ..invocation.clone() },
            can_fork: tools.runner.is_empty(),
            longest_name: 0,
        };
        list_binary(artifact, harness, options)
    };
    reports.tests.par_iter().map(list_one).collect()
}

fn list_binary(artifact: &Artifact, mut harness: Harness, options: &LibtestOptions) -> Result<(Arc<str>, Vec<Test>)> {
    let (package, name) = (package_name(&harness.invocation), &artifact.target.name);
    let (kind, group) = match artifact.target.kind.first() {
        Some(TargetKind::Test) => ("test", format!("{package}::{name}")),
        Some(TargetKind::Bin) => ("bin", format!("{package}::bin/{name}")),
        Some(TargetKind::Bench) => ("bench", format!("{package}::bench/{name}")),
        Some(TargetKind::Example) => ("example", format!("{package}::example/{name}")),
        _ => ("lib", package),
    };
    let group = Arc::from(group);
    if !manifest::has_harness(&manifest::read(artifact.manifest_path.as_std_path()), kind, name) {
        harness.can_fork = false;
        // This crate gives a `main` of one's own libtest's command line.
        let content = fs::read(&harness.binary).map_err(Error::io(&harness.binary))?;
        if memchr::memmem::find(&content, b"13libtest_mimic").is_none() {
            let test = Test::in_group(&group, WHOLE, Job::Whole(harness.into()));
            return Ok((group, vec![test]));
        }
    }
    let names = |extra: &[&str]| {
        let output = harness.invocation.with(["--list", "--format", "terse"].iter().chain(extra)).command().output();
        match output.map_err(Error::io(harness.invocation.program()))? {
            output if output.status.success() => Ok(listed_names(&output.stdout)),
            output => Err(Error::Build(format!(
                "{group} cannot list its tests ({}):\n{}",
                output.status,
                String::from_utf8_lossy(&output.stderr).trim_end()
            ))),
        }
    };
    let (all, ignored) = rayon::join(|| names(&[]), || names(&["--ignored"]));
    let (mut all, ignored, mut seen) = (all?, HashSet::<_>::from_iter(ignored?), HashSet::new());
    all.retain(|name| seen.insert(name.clone()) && (!options.ignored || ignored.contains(name)));
    harness.longest_name = all.iter().map(String::len).max().unwrap_or(0);
    // Only ignored tests get the flag, so that the others' recordings still hold.
    let job_if_ignored = options.ignored_flag().map(|_| {
        let (binary, invocation) = (harness.binary.clone(), harness.invocation.with(["--include-ignored"]));
        Job::Case(Harness { binary, invocation, ..harness }.into())
    });
    let job = Job::Case(harness.into());
    let test = |case: &String| match (ignored.contains(case), &job_if_ignored) {
        (true, Some(job)) => Test::in_group(&group, case, job.clone()),
        (is_ignored, _) => Test { is_ignored, ..Test::in_group(&group, case, job.clone()) },
    };
    let tests = all.iter().map(test).collect();
    Ok((group, tests))
}
