//! Runs `cargo test` with the shim in place.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{env, fs, thread};

use cargo_metadata::{Artifact, ArtifactDebuginfo};

use super::reports::{self, Reports};
use super::tools::Tools;
use super::{CargoOptions, doctests, harnesses, manifest, maps};
use crate::binary::Scope;
use crate::host::{Cache, StaticFlags};
use crate::impact::{Digests, Environment};
use crate::suite::commands::relay;
use crate::suite::{Job, Notice, Test};
use crate::{Error, Result};

const SHIM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cargo-shim"));

pub struct Build<'a> {
    pub root: &'a Path,
    /// Where Cargo is started, and so finds its configuration.
    pub start: &'a Path,
    pub options: &'a CargoOptions,
    /// For static probes.
    pub static_flags: Option<StaticFlags>,
    pub cache: &'a Cache,
    pub digests: &'a Digests,
    pub notify: &'a (dyn Fn(Notice) + Sync),
}

fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.stdin(Stdio::null());
    command
}

pub fn workspace_root(package: &Path) -> Result<PathBuf> {
    // Asking Cargo takes longer than all the rest of a run with nothing to do, and is rarely needed.
    let own = manifest::read(&package.join("Cargo.toml"));
    let points_elsewhere = own.get("package").is_some_and(|package| package.get("workspace").is_some());
    if own.contains_key("workspace")
        || !points_elsewhere && package.ancestors().skip(1).all(|it| !it.join("Cargo.toml").exists())
    {
        return Ok(package.to_owned());
    }
    let output =
        cargo().args(["locate-project", "--workspace", "--message-format=plain"]).current_dir(package).output();
    let output = output.map_err(Error::io("cargo"))?;
    let manifest = PathBuf::from(String::from_utf8_lossy(&output.stdout).trim_end());
    let root = manifest.parent().filter(|_| output.status.success()).map(Path::to_owned);
    root.ok_or_else(|| {
        Error::Build(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ").to_owned())
    })
}

pub fn is_local(artifact: &Artifact) -> bool {
    artifact.package_id.repr.starts_with("path+")
}

pub fn package_folder(artifact: &Artifact) -> &Path {
    artifact.manifest_path.as_std_path().parent().unwrap_or(Path::new(""))
}

impl Build<'_> {
    /// The tests, and the groups that were listed. Adds to `scope` what the build shows of the project.
    pub fn tests(&self, scope: &mut Scope) -> Result<(Vec<Test>, HashSet<Arc<str>>)> {
        let tools = Tools::of(self)?;
        let reports = self.build_with_maps(&tools)?;
        let folders = |wanted: &dyn Fn(&Artifact, &Path) -> bool| -> Vec<PathBuf> {
            let folders: BTreeSet<_> =
                reports.artifacts.iter().filter(|it| wanted(it, package_folder(it))).map(package_folder).collect();
            folders.into_iter().map(Path::to_owned).collect()
        };
        scope.other_roots = folders(&|artifact, folder| is_local(artifact) && !folder.starts_with(self.root));
        scope.vendored = folders(&|artifact, folder| !is_local(artifact) && folder.starts_with(self.root));
        let is_optimised =
            |it: &&Artifact| it.profile.opt_level != "0" && !it.target.is_custom_build() && !it.target.is_proc_macro();
        let (own, published): (Vec<_>, Vec<_>) =
            reports.artifacts.iter().filter(is_optimised).partition(|it| is_local(it));
        scope.hides_position_reads = !own.is_empty();
        scope.optimised_crates =
            BTreeSet::from_iter(published.iter().map(|it| it.target.name.clone())).into_iter().collect();

        let (binaries, doctests) = thread::scope(|threads| {
            let doctests = threads.spawn(|| doctests::list(self, &reports, &tools));
            (harnesses::list(&reports, &tools, &self.options.libtest), doctests.join().expect("listing does not panic"))
        });
        let lists: Vec<_> = binaries?.into_iter().chain(doctests?).collect();
        let libtest = &self.options.libtest;
        let has_words = libtest.ignored_flag().is_some() || !libtest.filters.is_empty();
        for test in lists.iter().flat_map(|(_, tests)| tests).filter(|it| has_words && matches!(it.job, Job::Whole(_)))
        {
            (self.notify)(Notice::Warning(format!(
                "{} has a harness of its own, which gets nothing that follows `--`; use `cargo test` to choose among its tests",
                test.group
            )));
        }
        // A list of only the ignored tests does not show which others are gone.
        let groups = lists.iter().filter(|_| !self.options.libtest.ignored).map(|(group, _)| group.clone()).collect();
        Ok((lists.into_iter().flat_map(|(_, tests)| tests).collect(), groups))
    }

    /// Builds, and again if that left a test binary without debug information or without a linker map.
    fn build_with_maps(&self, tools: &Tools) -> Result<Reports> {
        let mut adds_debug_info =
            !manifest::keeps_debug_info(&manifest::read(&self.root.join("Cargo.toml")), self.options.profile_name());
        let mut reports = self.run_cargo(tools, adds_debug_info)?;
        // A profile may also be set in Cargo's configuration.
        if !adds_debug_info
            && reports.artifacts.iter().any(|it| it.profile.test && it.profile.debuginfo == ArtifactDebuginfo::None)
        {
            adds_debug_info = true;
            reports = self.run_cargo(tools, adds_debug_info)?;
        }
        let unmapped = maps::place(&reports.artifacts, self.digests);
        // Cargo makes a program again if it is missing. Without a map, more tests are selected.
        if unmapped.iter().filter(|program| fs::remove_file(program).is_ok()).count() == 0 {
            return Ok(reports);
        }
        (self.notify)(Notice::Output("Linking again what plain Cargo built, to get the linker's maps".to_owned()));
        self.run_cargo(tools, adds_debug_info).inspect(|reports| _ = maps::place(&reports.artifacts, self.digests))
    }

    fn shim_variables(&self, tools: &Tools) -> Result<Vec<(OsString, OsString)>> {
        let shim = concat!("cargo-shim-", env!("ANALYSIS_VERSION"));
        if self.cache.get(shim).is_none() {
            self.cache.put(shim, &[SHIM])?;
        }
        // Cargo splits a runner at spaces, and remembers what it learnt of the compiler by its wrapper's path.
        let runner = format!("{} --report", self.cache.short_path(shim));
        let runner_of =
            |target: &String| format!("CARGO_TARGET_{}_RUNNER", target.to_uppercase().replace(['-', '.'], "_"));
        let mut variables: Vec<_> =
            tools.targets.iter().map(|target| (runner_of(target).into(), runner.clone().into())).collect();
        variables.extend(["RUSTC_WRAPPER", "RUSTDOC"].map(|name| (name.into(), self.cache.path(shim).into())));
        variables.push(("CALLGROVE_RUSTDOC".into(), tools.rustdoc.clone()));
        variables.extend(tools.rustc_wrapper.clone().map(|wrapper| ("CALLGROVE_RUSTC_WRAPPER".into(), wrapper.into())));
        variables
            .extend(self.static_flags.iter().map(|it| ("CALLGROVE_PROBE_FLAGS".into(), it.rustc.join("\n").into())));
        Ok(variables)
    }

    fn run_cargo(&self, tools: &Tools, adds_debug_info: bool) -> Result<Reports> {
        let mut variables = self.shim_variables(tools)?;
        let mut command = cargo();
        command
            .args(["test", "--no-fail-fast", "--message-format=json-render-diagnostics"])
            // A progress bar is no line, and can't be relayed.
            .arg("--config=term.progress.when='never'")
            .args(self.options.arguments(self.start)?);
        let profile = self.options.profile_name();
        if adds_debug_info {
            command.args([
                format!("--config=profile.{profile}.debug=true"),
                format!("--config=profile.{profile}.strip=false"),
            ]);
        }
        let own_folder = if self.static_flags.is_some() {
            // Inlining after the probes are in would move them to other functions.
            command.arg(format!("--config=profile.{profile}.lto='off'"));
            Some(tools.target_folder.join(concat!("callgrove/static-", env!("ANALYSIS_VERSION"))))
        } else {
            adds_debug_info.then(|| tools.target_folder.join("callgrove"))
        };
        if let Some(folder) = own_folder {
            command.arg("--target-dir").arg(&folder);
            variables.extend(tools.has_build_folder.then(|| ("CARGO_BUILD_BUILD_DIR".into(), folder.into())));
        } else if self.options.target_dir.is_some() {
            command.arg("--target-dir").arg(&tools.target_folder);
        }
        let has_colour = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
        command.args(has_colour.then_some("--color=always"));
        command.current_dir(self.start).envs(variables.iter().cloned()).stdout(Stdio::piped()).stderr(Stdio::piped());

        let mut child = command.spawn().map_err(Error::io("cargo"))?;
        let (mut output, errors) = (Vec::new(), child.stderr.take().expect("it is piped"));
        let has_finished = AtomicBool::new(false);
        // Once the build has finished, what Cargo says that it runs is only reported.
        let is_untrue = |line: &str| {
            let line = anstream::adapter::strip_str(line).to_string();
            has_finished.fetch_or(line.starts_with("    Finished "), Relaxed);
            has_finished.load(Relaxed)
                && ["     Running ", "   Doc-tests ", "    Finished "].iter().any(|start| line.starts_with(start))
        };
        let status = thread::scope(|threads| {
            threads.spawn(|| {
                relay(errors, |line| {
                    if !is_untrue(&line) {
                        (self.notify)(Notice::Output(line))
                    }
                })
            });
            child.stdout.take().expect("it is piped").read_to_end(&mut output).and_then(|_| child.wait())
        });
        let restore = |environment: &mut Environment| {
            for (name, _) in &variables {
                environment.remove(name);
                environment.extend(env::var_os(name).map(|value| (name.clone(), value)));
            }
        };
        match (status.map_err(Error::io("cargo"))?.success(), reports::read(&output, restore)) {
            (true, Some(reports))
                if reports.artifacts.iter().filter(|it| it.profile.test && it.executable.is_some()).count()
                    <= reports.tests.len() =>
            {
                Ok(reports)
            }
            (true, _) => Err(Error::Build(
                "Cargo ran a test binary itself, so its command is unknown; is a `runner` forced for this target?"
                    .into(),
            )),
            (false, _) => Err(Error::Build("the tests did not build".to_owned())),
        }
    }
}
