//! Finds a project's root, and makes its suite.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::cargo::{self, CargoOptions};
use super::config::{self, Config};
use super::{Notice, Test, commands, rules};
use crate::binary::Scope;
use crate::host::Cache;
use crate::impact::Digests;
use crate::matrix::Sequence;
use crate::{Error, Result};

pub struct Project {
    pub root: PathBuf,
    /// Where the command was given, which tells Cargo the default package.
    start: PathBuf,
    is_cargo: bool,
    config: Config,
}

pub struct Suite {
    pub tests: Vec<Test>,
    /// Over `tests`.
    pub sequence: Sequence,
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

impl Project {
    /// The root is the nearest folder with a `callgrove.toml`, or the Cargo workspace of the nearest `Cargo.toml`.
    pub fn find(start: &Path) -> Result<Self> {
        let start = start.canonicalize().map_err(Error::io(start))?;
        let Some(nearest) =
            start.ancestors().find(|it| it.join(config::FILE).exists() || it.join("Cargo.toml").exists())
        else {
            let advice = "go to a Cargo project, or list your tests in a callgrove.toml";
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
        options: &CargoOptions,
        cache: &Cache,
        digests: &Digests,
        notify: &(dyn Fn(Notice) + Sync),
    ) -> Result<Suite> {
        let Self { root, config, .. } = self;
        let own_tests = commands::tests(config, root)?;
        if !self.is_cargo && *options != CargoOptions::default() {
            return Err(Error::Usage(format!("{} has no Cargo.toml, so Cargo's flags don't apply", root.display())));
        }
        commands::build(config, root, notify)?;
        let (include, exclude, test_code) = (config.include.clone(), config.exclude.clone(), config.test_code.clone());
        let mut scope = Scope { root: root.clone(), include, exclude, test_code, ..Scope::default() };
        let mut tests = Vec::new();
        let mut groups = HashSet::new();
        if self.is_cargo {
            let build = cargo::Build { root, start: &self.start, options, cache, digests, notify };
            (tests, groups) = build.tests(&mut scope)?;
        }
        let is_partial = options.narrows() || self.is_cargo && self.start != *root;
        if !options.narrows() {
            groups.insert(commands::GROUP.into());
            tests.extend(own_tests);
        }
        rules::apply(config, root, &mut tests, is_partial, notify)?;
        let sequence = Sequence::new(tests.iter().map(|test| (test.name.as_str(), &test.after[..])))?;
        Ok(Suite { tests, sequence, scope, only_groups: is_partial.then_some(groups) })
    }
}
