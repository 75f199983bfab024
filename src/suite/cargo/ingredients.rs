//! What went into one package's library, as far as Cargo, the compiler and its build script say.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::{Artifact, BuildScript};

use super::build::package_folder;
use crate::paths;

#[derive(Default)]
pub struct Ingredients {
    pub settings: BTreeSet<String>,
    pub files: BTreeSet<PathBuf>,
    /// Everything under these counts.
    pub folders: BTreeSet<PathBuf>,
    /// Variables, with the values that the build used.
    pub values: BTreeSet<(String, String)>,
    /// Variables whose values are the environment's.
    pub variables: BTreeSet<String>,
}

impl Ingredients {
    /// A library or a build script's program. rustc's relative paths start at `root`, and it links in `deps`.
    pub fn add_artifact(&mut self, artifact: &Artifact, root: &Path, deps: &BTreeSet<&Path>) {
        let Artifact { filenames, features, profile, .. } = artifact;
        // The hash in a file's name leaves out a git dependency's commit, which names its folder.
        let folder = package_folder(artifact).to_string_lossy();
        let commit = folder.rsplit_once("/git/checkouts/").map(|(_, checkout)| checkout);
        self.settings.insert(format!("{filenames:?} {features:?} {profile:?} {commit:?}"));

        let text = dep_info(artifact, deps).and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        for line in text.lines() {
            if let Some(variable) = line.strip_prefix("# env-dep:") {
                self.values.extend(variable.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())));
            } else if let Some(file) = line.strip_suffix(':') {
                self.files.insert(paths::normal(&root.join(file.replace("\\ ", " "))));
            }
        }
    }

    /// What a script made holds the checkout's path, so it is known by what the script read and printed.
    pub fn add_script(&mut self, script: &BuildScript, package: &Path) {
        let BuildScript { linked_libs, linked_paths, cfgs, env, out_dir, .. } = script;
        self.settings.insert(format!("{out_dir} {linked_libs:?} {linked_paths:?} {cfgs:?}"));
        self.values.extend(env.iter().cloned());

        // Each may start with `KIND=`.
        let [libraries, folders] = [linked_libs, linked_paths]
            .map(|all| all.iter().map(|it| it.as_str().split_once('=').map_or(it.as_str(), |(_, rest)| rest)));
        let folders = folders.map(|folder| package.join(folder)).filter(|folder| !folder.starts_with(out_dir));
        let names: Vec<_> = libraries.flat_map(|it| [format!("lib{it}.a"), format!("lib{it}.so"), it.into()]).collect();
        let prebuilt = folders.flat_map(|folder| names.iter().map(move |name| paths::normal(&folder.join(name))));
        self.files.extend(prebuilt.filter(|file| file.is_file()));

        let Ok(printed) = fs::read(out_dir.with_file_name("output")) else {
            self.folders.insert(out_dir.into());
            return;
        };
        for line in String::from_utf8_lossy(&printed).lines() {
            match line.trim().strip_prefix("cargo:").and_then(|it| it.trim_start_matches(':').split_once('=')) {
                Some(("rerun-if-changed", path)) => {
                    let path = package.join(path);
                    // `..` after a link leads elsewhere than it seems to.
                    let path = path.canonicalize().unwrap_or_else(|_| paths::normal(&path));
                    if path.is_dir() { &mut self.folders } else { &mut self.files }.insert(path);
                }
                Some(("rerun-if-env-changed", name)) => _ = self.variables.insert(name.to_owned()),
                _ => {}
            }
        }
    }
}

/// rustc lists what it read in `NAME-HASH.d`, where it wrote the file. Cargo moves a `dylib` from there.
fn dep_info(artifact: &Artifact, deps: &BTreeSet<&Path>) -> Option<PathBuf> {
    artifact.filenames.iter().find_map(|file| {
        let stem = match artifact.target.is_custom_build() {
            true => {
                let hash = file.parent()?.file_name()?.rsplit('-').next()?;
                format!("{}-{hash}", artifact.target.name.replace('-', "_"))
            }
            false => file.file_stem()?.strip_prefix("lib")?.to_owned(),
        };
        let folders = file.as_std_path().parent().into_iter().chain(deps.iter().copied());
        folders.map(|folder| folder.join(format!("{stem}.d"))).find(|it| it.exists())
    })
}
