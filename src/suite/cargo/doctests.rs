//! Doctests. rustdoc builds and runs them out of sight, so they are not traced: they depend on every file of
//! their package and of its dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cargo_metadata::Artifact;
use rayon::prelude::*;

use super::build::{Build, Tools, is_local, package_folder};
use super::harnesses::{listed_names, package_name};
use super::manifest;
use super::reports::Reports;
use crate::host::Invocation;
use crate::impact::{hash_of, looks_secret, stamp_of};
use crate::suite::project::files_under;
use crate::suite::{Job, Test};
use crate::tree::Outcome;
use crate::{Result, paths};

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
    let lock =
        if reports.doctests.is_empty() { toml::Table::new() } else { manifest::read(&build.root.join("Cargo.lock")) };
    let list_one = |reported: &Invocation| {
        let invocation = Invocation { words: real_command(&reported.words, tools), ..reported.clone() };
        let package = package_name(&invocation);
        let fingerprint =
            fingerprint(build, tools, &invocation, &reports.artifacts, manifest::dependency_closure(&lock, &package));
        let names = names(build, &invocation, fingerprint)?;
        let group = Arc::from(format!("{package}::doctests"));
        let job = Job::Doctest(Doctests { invocation, fingerprint, count: names.len() }.into());
        let tests = names.iter().map(|case| Test::in_group(&group, case, job.clone())).collect();
        Ok((group, tests))
    };
    reports.doctests.par_iter().map(list_one).collect()
}

/// rustdoc's command, with the user's runner in place of the shim.
fn real_command(reported: &[OsString], tools: &Tools) -> Vec<OsString> {
    let mut words = vec![tools.rustdoc.clone()];
    let mut reported = reported.iter();
    while let Some(word) = reported.next() {
        match word.to_str() {
            Some("--test-runtool" | "--test-runtool-arg" | "--runtool" | "--runtool-arg" | "--color") => {
                _ = reported.next()
            }
            _ => words.push(word.clone()),
        }
    }
    let flags = ["--test-runtool"].into_iter().chain(std::iter::repeat("--test-runtool-arg"));
    words.extend(flags.zip(&tools.runner).flat_map(|(flag, word)| [flag.into(), word.clone()]));
    words
}

/// Listing takes rustdoc as long as checking the crate, so the list is cached.
fn names(build: &Build, invocation: &Invocation, fingerprint: Option<u128>) -> Result<Vec<String>> {
    let entry = fingerprint.map(|fingerprint| format!("{fingerprint:032x}.doctests"));
    let listing = match entry.as_ref().and_then(|entry| build.cache.read(entry)) {
        Some(listing) => listing,
        None => match invocation.with(["--test-args", "--list"]).command().output() {
            Ok(output) if output.status.success() => {
                entry.map(|entry| build.cache.put(&entry, &[&output.stdout])).transpose()?;
                output.stdout
            }
            _ => return Ok(vec![UNLISTED.to_owned()]),
        },
    };
    Ok(BTreeSet::from_iter(listed_names(&listing)).into_iter().collect())
}

/// The arguments name each dependency by a hash of its version, features and flags. Local files are hashed here.
fn fingerprint(
    build: &Build,
    tools: &Tools,
    invocation: &Invocation,
    artifacts: &[Artifact],
    closure: Option<BTreeSet<&str>>,
) -> Option<u128> {
    let local: Vec<_> = artifacts.iter().filter(|artifact| is_local(artifact)).collect();
    // Cargo tags its target folder as a cache only if it made the folder itself.
    let skipped: Vec<_> =
        local.iter().map(|artifact| package_folder(artifact)).chain([&*tools.target_folder]).collect();
    let is_used = |artifact: &&&Artifact| {
        // An id is `path+file:///FOLDER#NAME@VERSION`, without `NAME@` if the folder has that name.
        let (folder, tail) = artifact.package_id.repr.rsplit_once('#').unwrap_or_default();
        let name = tail.split_once('@').map_or(folder.rsplit('/').next().unwrap_or_default(), |(name, _)| name);
        !artifact.profile.test
            && artifact.executable.is_none()
            && closure.as_ref().is_none_or(|closure| closure.contains(name))
    };
    let used: Vec<_> = local.iter().filter(is_used).collect();
    let mut variables: BTreeMap<_, _> = invocation
        .environment
        .iter()
        .filter(|&(name, value)| std::env::var_os(name).as_ref() != Some(value))
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
        .filter(|(name, _)| {
            !matches!(
                name.as_str(),
                "CARGO" | "CARGO_HOME" | "CARGO_MAKEFLAGS" | "PATH" | "LD_LIBRARY_PATH" | "RUST_RECURSION_COUNT"
            ) && !name.starts_with("RUSTUP_")
        })
        .collect();
    let folders: BTreeSet<_> = used.iter().map(|artifact| package_folder(artifact)).collect();
    let mut files: BTreeSet<_> = folders.iter().flat_map(|folder| files_under(folder, &skipped)).collect();
    // What the compiler read: generated code, and files and variables from elsewhere.
    for text in used.iter().filter_map(|artifact| fs::read_to_string(dep_info(artifact)?).ok()) {
        files.extend(
            text.lines()
                .filter_map(|line| line.strip_suffix(':'))
                .map(|file| paths::normal(&build.root.join(file.replace("\\ ", " ")))),
        );
        let read = text.lines().filter_map(|line| line.strip_prefix("# env-dep:")?.split_once('='));
        variables.extend(read.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    let sources = folders
        .iter()
        .flat_map(|folder| files.iter().filter(move |it| it.starts_with(folder)).map(move |it| (*folder, it)));
    let outside: Vec<_> = sources.flat_map(|(folder, file)| files_named_in(file, folder)).collect();
    files.extend(outside);
    if variables.iter().any(|(name, value)| looks_secret(name, value)) {
        return None;
    }
    let portable = |text: &str| text.replace(&*build.root.to_string_lossy(), "");
    let words = invocation.words.iter().map(|word| word.to_string_lossy().into_owned());
    let texts: Vec<_> = words
        .chain(variables.into_iter().flat_map(|(name, value)| [name, value]))
        .map(|text| portable(&text))
        .collect();
    let state =
        |file: &PathBuf| (paths::shown(build.root, file), build.digests.content(file, stamp_of(fs::metadata(file))));
    Some(hash_of((texts, files.iter().map(state).collect::<Vec<_>>())))
}

/// The files that a source or manifest reaches by a path with `..`, as `#[cfg(doctest)]` does for a workspace's README.
fn files_named_in(file: &Path, package: &Path) -> Vec<PathBuf> {
    let is_source = file.extension().is_some_and(|it| it == "rs" || it == "md") || file.ends_with("Cargo.toml");
    let text = is_source
        .then(|| fs::read_to_string(file).ok())
        .flatten()
        .filter(|text| text.contains("../"))
        .unwrap_or_default();
    let named = text.split(['"', '\n']).filter(|part| part.contains("../")).map(|part| part.trim_start_matches('/'));
    let places = named
        .flat_map(|named| [file.parent().unwrap_or(package), package].map(|from| paths::normal(&from.join(named))));
    places.filter(|place| place.is_file()).collect()
}

/// rustc writes `NAME-HASH.d` beside `libNAME-HASH.rlib`.
fn dep_info(artifact: &Artifact) -> Option<PathBuf> {
    artifact.filenames.iter().map(|file| file.as_std_path()).find_map(|file: &Path| {
        Some(file.with_file_name(format!("{}.d", file.file_stem()?.to_str()?.strip_prefix("lib")?)))
            .filter(|it| it.exists())
    })
}
