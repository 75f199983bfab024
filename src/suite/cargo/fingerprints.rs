//! A hash of all that a package's doctests depend on, which is the same in a checkout elsewhere.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cargo_metadata::{Artifact, PackageId};
use rayon::prelude::*;

use super::build::{Build, is_local, package_folder};
use super::harnesses::package_name;
use super::ingredients::Ingredients;
use super::manifest;
use super::mentions::Mentions;
use super::reports::Reports;
use super::tools::Tools;
use crate::host::Invocation;
use crate::impact::{hash_of, looks_secret, stamp_of};
use crate::suite::Notice;
use crate::suite::project::files_under;

/// One for each of rustdoc's commands. `None` if it would include a secret.
pub fn of(build: &Build, tools: &Tools, reports: &Reports, commands: &[Invocation]) -> Vec<Option<u128>> {
    if commands.is_empty() {
        return Vec::new();
    }
    let lock = manifest::read(&build.root.join("Cargo.lock"));
    let names: Vec<_> = commands.iter().map(package_name).collect();
    let closures: Vec<_> = names.iter().map(|name| manifest::dependency_closure(&lock, name)).collect();
    let uses = |closure: &Option<BTreeSet<_>>, id| closure.as_ref().is_none_or(|it| it.contains(name_in(id)));

    let is_library = |it: &&Artifact| !it.profile.test && it.executable.is_none() && !it.target.is_example();
    let mut libraries = BTreeMap::<_, Vec<_>>::new();
    for artifact in reports.artifacts.iter().filter(is_library) {
        libraries.entry(&artifact.package_id).or_default().push(artifact);
    }
    libraries.retain(|id, _| closures.iter().any(|closure| uses(closure, id)));
    let hasher = Hasher::new(build, tools, reports, commands);
    let packages: Vec<_> = libraries.par_iter().map(|(&id, artifacts)| (id, hasher.package(artifacts))).collect();
    let compilation = hasher.compilation(tools, libraries.values().flatten().copied());

    let of_command = |(command, closure)| {
        let used = packages.iter().filter(|(id, _)| uses(closure, id));
        let used: Vec<_> = used.map(|(_, package)| package.as_ref()).collect::<Option<_>>()?;
        let hashes: BTreeSet<_> = used.iter().map(|package| package.hash).collect();
        Some(hash_of((compilation, hashes, hasher.command(command, &used)?)))
    };
    commands.iter().zip(&closures).map(of_command).collect()
}

/// An id is `SOURCE/FOLDER?QUERY#NAME@VERSION`, without `NAME@` if the folder has that name.
fn name_in(id: &PackageId) -> &str {
    let (source, tail) = id.repr.rsplit_once('#').unwrap_or_default();
    let folder = || source.split('?').next()?.rsplit('/').next();
    tail.split_once('@').map(|(name, _)| name).or_else(folder).unwrap_or_default()
}

struct Package {
    hash: u128,
    /// Its hash leaves these out, since each command has an environment of its own.
    variables: BTreeSet<String>,
}

struct Hasher<'a> {
    build: &'a Build<'a>,
    reports: &'a Reports,
    /// Each `BUILD-FOLDER/PROFILE/deps`.
    deps: BTreeSet<&'a Path>,
    /// Where Cargo writes, innermost first. It tags a folder as a cache only if it made the folder itself.
    outputs: Vec<&'a Path>,
    /// Those, and the local packages' folders.
    outputs_and_packages: Vec<&'a Path>,
    set_variables: HashSet<&'a str>,
}

impl<'a> Hasher<'a> {
    fn new(build: &'a Build, tools: &'a Tools, reports: &'a Reports, commands: &'a [Invocation]) -> Self {
        let words = commands.iter().flat_map(|command| &command.words);
        let deps: BTreeSet<_> =
            words.filter_map(|it| it.to_str()?.strip_prefix("dependency=")).map(Path::new).collect();
        let folders = deps.iter().filter(|it| it.ends_with("deps")).filter_map(|it| it.ancestors().nth(2));
        let outputs: Vec<_> = BTreeSet::from_iter(folders.chain([&*tools.target_folder])).into_iter().rev().collect();
        let packages: BTreeSet<_> = reports.artifacts.iter().filter(|it| is_local(it)).map(package_folder).collect();
        let names = commands.iter().flat_map(|command| command.environment.keys()).filter_map(|name| name.to_str());
        Self {
            build,
            reports,
            deps,
            outputs_and_packages: outputs.iter().copied().chain(packages).collect(),
            outputs,
            // The shell sets `_` for each command, and the string "_" rarely means it.
            set_variables: names.filter(|&name| name != "_").collect(),
        }
    }

    fn portable(&self, text: &str) -> String {
        let folders = self.outputs.iter().map(|folder| (*folder, "\0output")).chain([(self.build.root, "\0root")]);
        folders.fold(text.to_owned(), |text, (folder, mark)| text.replace(&*folder.to_string_lossy(), mark))
    }

    fn values(&self, values: impl IntoIterator<Item = (String, String)>) -> Option<BTreeSet<(String, String)>> {
        let keep =
            |(name, value): (String, String)| (!looks_secret(&name, &value)).then(|| (name, self.portable(&value)));
        values.into_iter().map(keep).collect()
    }

    /// Cargo hashes these into a library's file name, but not into a `cdylib`'s or a `dylib`'s, and flags not always.
    fn compilation<'b>(&self, tools: &Tools, mut libraries: impl Iterator<Item = &'b Artifact>) -> u128 {
        let has_plain_name = libraries.any(|it| it.target.is_cdylib() || it.target.is_dylib());
        let profiles = manifest::read(&self.build.root.join("Cargo.toml")).get("profile").map(ToString::to_string);
        let flags: Vec<_> = tools.rustflags.iter().map(|flag| self.portable(flag)).collect();
        hash_of((profiles, flags, has_plain_name.then(|| tools.compiler_version(self.build.start))))
    }

    /// The words, the variables that Cargo sets, and those that `used` read.
    fn command(&self, command: &Invocation, used: &[&Package]) -> Option<u128> {
        const OF_THE_MACHINE: [&str; 6] =
            ["CARGO", "CARGO_HOME", "CARGO_MAKEFLAGS", "PATH", "LD_LIBRARY_PATH", "RUST_RECURSION_COUNT"];
        let counts = |name: &str, value: &OsStr| {
            used.iter().any(|package| package.variables.contains(name))
                || env::var_os(name).as_deref() != Some(value)
                    && !OF_THE_MACHINE.contains(&name)
                    && !name.starts_with("RUSTUP_")
        };
        let values = command.environment.iter().map(|(name, value)| (name.to_string_lossy(), value));
        let values = values.filter(|(name, value)| counts(name, value));
        let values = self.values(values.map(|(name, value)| (name.into(), value.to_string_lossy().into())))?;
        let words: Vec<_> = command.words.iter().map(|word| self.portable(&word.to_string_lossy())).collect();
        // A README that the workspace hands down lies outside the package.
        let folder_and_readme =
            ["CARGO_MANIFEST_DIR", "CARGO_PKG_README"].map(|it| command.environment.get(OsStr::new(it)));
        let readme: PathBuf = folder_and_readme.into_iter().flatten().collect();
        Some(hash_of((words, values, self.build.digests.content(&readme, stamp_of(fs::metadata(&readme))))))
    }

    fn package(&self, artifacts: &[&Artifact]) -> Option<Package> {
        let (first, mut ingredients) = (artifacts[0], Ingredients::default());
        let (folder, scripts) = (package_folder(first), self.reports.scripts.iter());
        artifacts.iter().for_each(|artifact| ingredients.add_artifact(artifact, self.build.root, &self.deps));
        scripts.filter(|it| it.package_id == first.package_id).for_each(|it| ingredients.add_script(it, folder));

        let Ingredients { mut settings, mut files, mut folders, values, mut variables } = ingredients;
        if is_local(first) {
            files.extend(files_under(folder, &self.outputs_and_packages));
            let mentions = Mentions::find(&files, folder, &self.set_variables);
            files.extend(mentions.files);
            variables.extend(mentions.variables);
            for named in mentions.folders.iter().filter(|it| !self.outputs.iter().any(|output| it.starts_with(output)))
            {
                // A bare `..` is rarely a path, so it stands for no other package, and for nothing past the root.
                if !folder.starts_with(named) {
                    folders.insert(named.clone());
                } else if named != folder && named.starts_with(self.build.root) {
                    files.extend(files_under(named, &self.outputs_and_packages));
                }
            }
        } else {
            // A published package never changes.
            [&mut files, &mut folders].into_iter().for_each(|paths| paths.retain(|path| !path.starts_with(folder)));
        }
        for named in &folders {
            match self.contents(named) {
                Some(contents) => files.extend(contents),
                None => _ = settings.insert(rand::random::<u128>().to_string()),
            }
        }
        let state = |file: &PathBuf| {
            (self.portable(&file.to_string_lossy()), self.build.digests.content(file, stamp_of(fs::metadata(file))))
        };
        let files: BTreeSet<_> = files.iter().map(state).collect();
        let settings: BTreeSet<_> = settings.iter().map(|setting| self.portable(setting)).collect();
        Some(Package { hash: hash_of((settings, files, self.values(values)?)), variables })
    }

    /// A folder's files and the folders in it. `None`, after a warning, if there are too many to compare.
    fn contents(&self, folder: &Path) -> Option<Vec<PathBuf>> {
        const MOST_FILES_OUTSIDE: usize = 10_000;
        if ["/proc", "/sys", "/dev"].iter().any(|unseen| folder.starts_with(unseen)) {
            return Some(Vec::new());
        }
        let most = if folder.starts_with(self.build.root) { usize::MAX } else { MOST_FILES_OUTSIDE };
        let files: Vec<_> = files_under(folder, &self.outputs).take(most).collect();
        if files.len() == most {
            let warning =
                format!("{} has too many files to compare, so the doctests that may read it run", folder.display());
            (self.build.notify)(Notice::Warning(warning));
            return None;
        }
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_empty_folder = |path: &PathBuf| fs::read_dir(path).is_ok_and(|mut it| it.next().is_none());
        Some(entries.filter(is_empty_folder).chain(files).chain([folder.to_owned()]).collect())
    }
}
