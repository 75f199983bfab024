//! Finds a project's root, and makes its suite.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use walkdir::WalkDir;

use super::cargo::{self, CargoOptions};
use super::config::{self, Config};
use super::{BuildFolder, Notice, Test, commands, ctest, rules};
use crate::binary::Scope;
use crate::host::{Cache, Probes, StaticFlags};
use crate::impact::Digests;
use crate::matrix::Sequence;
use crate::store::Store;
use crate::{Error, Result};

pub struct Project {
    pub root: PathBuf,
    /// Where the command was given, or the folder of the manifest that it names. This decides the default package.
    start: PathBuf,
    is_cargo: bool,
    config: Config,
}

/// What the command line asks of a build.
pub struct Request<'a> {
    /// Where the command was given.
    pub folder: &'a Path,
    pub cargo: &'a CargoOptions,
    pub ctest: Option<Arc<BuildFolder>>,
    pub probes: Probes,
    pub jobs: usize,
    /// For every test that the project gives none.
    pub timeout: Option<Duration>,
}

pub struct Suite {
    pub tests: Vec<Test>,
    /// Over `tests`.
    pub sequence: Sequence,
    /// The sequence, and the links that only order tests.
    pub ordering: Sequence,
    pub scope: Scope,
    /// The groups that were listed, if the command line may have left others out.
    pub only_groups: Option<HashSet<Arc<str>>>,
}

/// The files at or under a path, in order. Version control, folders tagged as caches, and `skipped` are left out.
pub fn files_under<'a>(path: &Path, skipped: &'a [&Path]) -> impl Iterator<Item = PathBuf> + use<'a> {
    let is_skipped = |entry: &walkdir::DirEntry| {
        [".git", ".hg", ".jj", ".svn"].iter().any(|name| entry.file_name() == *name)
            || entry.file_type().is_dir()
                && (skipped.contains(&entry.path()) || entry.path().join("CACHEDIR.TAG").exists())
    };
    let entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    let entries = entries.filter_entry(move |entry| entry.depth() == 0 || !is_skipped(entry)).flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

/// The top of the CMake project that holds `start`.
fn cmake_root(start: &Path) -> Option<&Path> {
    let has_lists = |folder: &&Path| folder.join("CMakeLists.txt").exists();
    start.ancestors().skip_while(|it| !has_lists(it)).take_while(has_lists).last()
}

impl Project {
    /// The root is the nearest folder with a `callgrove.toml`, or the Cargo workspace of the nearest `Cargo.toml`, or
    /// else a CMake project's source folder.
    pub fn find(start: &Path, ctest: Option<&BuildFolder>) -> Result<Self> {
        let start = ctest.map_or(start, |folder| &folder.source).canonicalize().map_err(Error::io(start))?;
        let is_root = |folder: &&Path| {
            let is_recorded = || folder.join("CMakeLists.txt").exists() && Store::default_folder(folder).exists();
            folder.join(config::FILE).exists()
                || ctest.is_none() && (folder.join("Cargo.toml").exists() || is_recorded())
        };
        let Some(nearest) = start.ancestors().find(is_root).or(ctest.map(|_| &*start)).or_else(|| cmake_root(&start))
        else {
            let advice =
                "go to a Cargo project, name a CMake build folder with --ctest, or list your tests in a callgrove.toml";
            return Err(Error::Usage(format!(
                "there is no Cargo.toml or callgrove.toml in {} or above it; {advice}",
                start.display()
            )));
        };
        let is_cargo = nearest.join("Cargo.toml").exists();
        let root = if is_cargo { cargo::workspace_root(nearest)? } else { nearest.to_owned() };
        if root != nearest && nearest.join(config::FILE).exists() {
            return Err(Error::input(
                nearest.join(config::FILE),
                format!("belongs in the workspace's root, {}", root.display()),
            ));
        }
        let path = root.join(config::FILE);
        let config = if path.exists() { Config::read(&path)? } else { Config::default() };
        Ok(Self { root, start, is_cargo, config })
    }

    pub fn build(
        &self,
        request: &Request,
        cache: &Cache,
        digests: &Digests,
        notify: &(dyn Fn(Notice) + Sync),
    ) -> Result<Suite> {
        let Self { root, config, .. } = self;
        let (options, own_tests) = (request.cargo, commands::tests(config, root)?);
        if !self.is_cargo && request.ctest.is_none() && own_tests.is_empty() {
            return Err(match root.join("CMakeLists.txt").exists() {
                true => Error::Usage("this is a CMake project; name its build folder, as in `--ctest build`".into()),
                false => {
                    Error::input(root.join(config::FILE), "lists no tests; add a [[test]] with a name and a command")
                }
            });
        }
        if !self.is_cargo && *options != CargoOptions::default() {
            return Err(Error::Usage(format!("{} has no Cargo.toml, so Cargo's flags don't apply", root.display())));
        }
        // This also puts back the library, which a C project's own build may name.
        let static_flags = (request.probes == Probes::Static).then(|| StaticFlags::in_cache(cache)).transpose()?;
        commands::build(config, root, notify)?;
        let (include, exclude, test_code) = (config.include.clone(), config.exclude.clone(), config.test_code.clone());
        let mut scope = Scope { root: root.clone(), include, exclude, test_code, ..Scope::default() };
        let mut tests = Vec::new();
        let mut groups = HashSet::new();
        if self.is_cargo {
            let folder = request.folder.canonicalize().map_err(Error::io(request.folder))?;
            let start = if options.manifest_path.is_some() { &folder } else { &self.start };
            let build = cargo::Build { root, start, options, static_flags, cache, digests, notify };
            (tests, groups) = build.tests(&mut scope)?;
        }
        let is_partial = options.narrows() || self.is_cargo && self.start != *root;
        if !options.narrows() {
            if let Some(folder) = &request.ctest {
                folder.build(request.jobs, notify)?;
                tests.extend(ctest::tests(folder, &config.keep_whole)?);
            }
            groups.extend([ctest::GROUP, commands::GROUP].map(Into::into));
            tests.extend(own_tests);
        }
        let mut names = HashSet::new();
        if let Some(test) = tests.iter().find(|test| !names.insert(&test.name)) {
            return Err(Error::Usage(format!("two tests are named `{}`; rename one", test.name)));
        }
        rules::apply(config, root, &mut tests, is_partial, notify)?;
        let for_ctest = request.ctest.as_ref().and_then(|folder| folder.default_timeout());
        for test in &mut tests {
            test.timeout = test.timeout.or(request.timeout).or(for_ctest.filter(|_| *test.group == *ctest::GROUP));
        }
        let sequence = Sequence::new(tests.iter().map(|test| (test.name.as_str(), &test.after[..])))?;
        let earlier: Vec<_> = tests.iter().map(|test| [&test.after[..], &test.follows].concat()).collect();
        let ordering = Sequence::new(tests.iter().zip(&earlier).map(|(test, names)| (test.name.as_str(), &names[..])))?;
        Ok(Suite { tests, sequence, ordering, scope, only_groups: is_partial.then_some(groups) })
    }
}
