//! Doctests. rustdoc builds and runs them out of sight, so they are not traced: they depend on every file of
//! their package and of its dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

use rayon::prelude::*;

use super::build::Build;
use super::fingerprints;
use super::harnesses::{listed_names, package_name};
use super::reports::Reports;
use super::tools::Tools;
use crate::Result;
use crate::host::{Cache, Invocation};
use crate::impact::hash_of;
use crate::suite::{Job, Test};
use crate::tree::Outcome;

/// Stands for all of a package's doctests when rustdoc can't list them, so that its error is shown as a failure.
const UNLISTED: &str = "all";

/// One package's doctests.
pub struct Doctests {
    pub invocation: Invocation,
    /// A hash of all that they depend on. `None` if that includes a secret.
    pub fingerprint: Option<u128>,
    count: usize,
}

impl Doctests {
    /// The command that runs at least these. rustdoc splits filters at spaces, so each is one word of a name.
    pub fn command_for(&self, cases: &[&str]) -> Invocation {
        let word = |case: &&str| {
            case.split(' ').nth(2).filter(|item| *item != "(line").or(case.split(' ').next()).map(str::to_owned)
        };
        let filters: BTreeSet<_> = cases.iter().filter(|_| cases.len() < self.count).filter_map(word).collect();
        self.invocation.with(filters.iter().flat_map(|filter| ["--test-args", filter]))
    }

    /// Each doctest's outcome in rustdoc's output.
    pub fn outcomes(output: &str) -> BTreeMap<&str, Outcome> {
        let mut outcomes = BTreeMap::new();
        for (name, result) in output.lines().filter_map(|line| line.strip_prefix("test ")?.rsplit_once(" ... ")) {
            let name = [" - compile fail", " - compile", " - should panic"]
                .iter()
                .find_map(|mode| name.strip_suffix(mode))
                .unwrap_or(name);
            let outcome = match result {
                "ok" => Outcome::Passed,
                _ if result.starts_with("ignored") => Outcome::Ignored,
                _ => Outcome::Failed,
            };
            // A macro may give several doctests one name.
            outcomes
                .entry(name)
                .and_modify(|known: &mut Outcome| *known = if known.is_failure() { *known } else { outcome })
                .or_insert(outcome);
        }
        outcomes
    }

    /// What rustdoc printed about one failure.
    pub fn output_of<'a>(output: &'a str, case: &str) -> Option<&'a str> {
        let rest = output.split_once(&format!("---- {case} stdout ----\n"))?.1;
        rest.split("\n---- ").next()?.split("\nfailures:\n").next()
    }
}

pub fn list(build: &Build, reports: &Reports, tools: &Tools) -> Result<Vec<(Arc<str>, Vec<Test>)>> {
    let libtest = &build.options.libtest;
    let command = |reported: &Invocation| {
        let mut command = Invocation { words: real_command(&reported.words, tools), ..reported.clone() };
        // With this, a doctest's output would come between its name and its outcome.
        Arc::make_mut(&mut command.environment).remove(OsStr::new("RUST_TEST_NOCAPTURE"));
        command.with(libtest.ignored_flag().into_iter().flat_map(|flag| ["--test-args", flag]))
    };
    let commands: Vec<_> = reports.doctests.iter().map(command).collect();
    let (fingerprints, salt) = (fingerprints::of(build, tools, reports, &commands), salt_of(build.cache)?);
    let list_one = |(command, fingerprint): (&Invocation, Option<u128>)| {
        let names = names(build.cache, command, fingerprint.map(|it| hash_of((&salt, it))))?;
        let group = Arc::from(format!("{}::doctests", package_name(command)));
        let invocation = command.with(libtest.test_threads.map(|most| format!("--test-args=--test-threads={most}")));
        let job = Job::Doctest(Doctests { invocation, fingerprint, count: names.len() }.into());
        let tests = names.iter().map(|case| Test::in_group(&group, case, job.clone())).collect();
        Ok((group, tests))
    };
    commands.par_iter().zip(fingerprints).map(list_one).collect()
}

/// rustdoc's command, with the user's runner in place of the shim, and none of Cargo's settings for the terminal.
fn real_command(reported: &[OsString], tools: &Tools) -> Vec<OsString> {
    let mut words = vec![tools.rustdoc.clone()];
    let mut reported = reported.iter().peekable();
    while let Some(word) = reported.next() {
        match word.to_str() {
            Some("--test-runtool" | "--test-runtool-arg" | "--runtool" | "--runtool-arg" | "--color") => {
                _ = reported.next()
            }
            Some("--test-args") if reported.next_if(|it| *it == "--quiet").is_some() => {}
            Some(flag) if flag == "--verbose" || flag.starts_with("--diagnostic-width=") => {}
            _ => words.push(word.clone()),
        }
    }
    let flags = ["--test-runtool"].into_iter().chain(std::iter::repeat("--test-runtool-arg"));
    words.extend(flags.zip(&tools.runner).flat_map(|(flag, word)| [flag.into(), word.clone()]));
    words
}

/// A fingerprint is made of variables' values, so it is salted before it names an entry.
fn salt_of(cache: &Cache) -> Result<Vec<u8>> {
    const ENTRY: &str = "doctests.salt";
    let new = rand::random::<[u8; 32]>();
    cache.read(ENTRY).map_or_else(|| cache.put(ENTRY, &[&new]).map(|()| new.to_vec()), Ok)
}

/// Listing takes rustdoc as long as checking the crate, so the list is cached.
fn names(cache: &Cache, invocation: &Invocation, key: Option<u128>) -> Result<Vec<String>> {
    let entry = key.map(|key| format!("{key:032x}.doctests"));
    let listing = match entry.as_ref().and_then(|entry| cache.read(entry)) {
        Some(listing) => listing,
        None => match invocation.with(["--test-args", "--list"]).command().output() {
            Ok(output) if output.status.success() => {
                entry.map(|entry| cache.put(&entry, &[&output.stdout])).transpose()?;
                output.stdout
            }
            _ => return Ok(vec![UNLISTED.to_owned()]),
        },
    };
    Ok(BTreeSet::from_iter(listed_names(&listing)).into_iter().collect())
}
