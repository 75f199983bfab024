//! Turns a test's trace into its evidence and its tree.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::doubts::{tree_doubts, why_no_project_code, why_untraced};
use super::shell;
use crate::Precision;
use crate::host::{Binary, Invocation, LoadedModule, Trace};
use crate::impact::{Access, Evidence, Marks, ModuleTrace, Places, Surroundings, Uses, stamp_of};
use crate::probe::layout::{event, flag};
use crate::store::StoredTree;
use crate::suite::{Job, Test};

/// The loader and the allocator read these without `getenv`.
const READ_BY_EVERY_PROCESS: [&str; 4] = ["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT", "GLIBC_TUNABLES"];
/// These too, but they are so rarely set that they count among a test's settings, and take no room as its inputs.
const TUNING_PREFIXES: [&str; 5] = ["MALLOC_", "LD_BIND_", "LD_DYNAMIC_WEAK", "LD_HWCAP_MASK", "LD_ASSUME_KERNEL"];

pub struct Observation {
    pub evidence: Evidence,
    pub tree: StoredTree,
    /// The project's binaries that it ran, one for each of the evidence's modules.
    pub binaries: Vec<Binary>,
}

/// A salted hash of how a test is run and judged.
pub fn definition(test: &Test, surroundings: &Surroundings) -> u128 {
    let mut parts: Vec<OsString> = vec![format!("{:?}", (&test.after, &test.needs, test.is_fixture)).into()];
    parts.extend(test.inputs.iter().map(Into::into));
    for prefix in TUNING_PREFIXES {
        let from_prefix = test.environment().range(OsString::from(prefix)..);
        let tuning = from_prefix.take_while(|(name, _)| name.as_encoded_bytes().starts_with(prefix.as_bytes()));
        parts.extend(tuning.flat_map(|(name, value)| [name.clone(), value.clone()]));
    }
    let mut add = |label: &str, invocation: &Invocation, binary: Option<&Path>| {
        parts.extend([label.into(), invocation.folder.clone().into()]);
        let words = [invocation.program().into()].into_iter().chain(invocation.words.iter().cloned());
        parts.extend(words.filter(|word: &OsString| binary.is_none_or(|binary| word != binary)));
    };
    match &test.job {
        Job::Case(harness) | Job::Whole(harness) => add("cargo", &harness.invocation, Some(&harness.binary)),
        Job::Doctest(doctests) => parts.push(format!("{:?}", doctests.fingerprint).into()),
        Job::Command(command) => {
            let steps = [
                ("setup", command.setup.as_ref()),
                ("command", Some(&command.invocation)),
                ("teardown", command.teardown.as_ref()),
            ];
            steps.into_iter().for_each(|(label, step)| step.into_iter().for_each(|step| add(label, step, None)));
            parts
                .extend([&command.stdin, &command.expected_stdout].map(|file| file.clone().unwrap_or_default().into()));
            parts.push(format!("{:?} {:?} {:?}", command.criteria, command.required_files, command.fault).into());
        }
    }
    surroundings.salted(parts)
}

/// The files that a test depends on without opening them. Call this before it runs.
pub fn declared_inputs(test: &Test) -> Vec<Access> {
    let mut files: Vec<_> = test.inputs.iter().collect();
    let mut looked_for = Vec::new();
    if let Job::Command(command) = &test.job {
        files.extend(command.stdin.iter().chain(&command.expected_stdout));
        let steps = [&command.invocation].into_iter().chain(&command.setup).chain(&command.teardown);
        looked_for.extend(
            steps.flat_map(|step| [step.program(), step.folder.clone()]).chain(command.required_files.iter().cloned()),
        );
    }
    let looked_for = looked_for.iter().map(|file| Access { kind: event::LOOKED_FOR, ..Access::reading(file) });
    files.into_iter().map(|file| Access::reading(file)).chain(looked_for).collect()
}

/// The loader looks for a program's libraries before the probes are in. One that appears where it looked would be loaded.
fn places_searched(trace: &Trace, test: &Test) -> Vec<Access> {
    let of_module = |loaded: &LoadedModule| -> Vec<PathBuf> {
        let origin = loaded.module.binary.path.parent().unwrap_or(Path::new("")).to_string_lossy();
        loaded
            .module
            .facts
            .search_path
            .iter()
            .map(|it| it.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into())
            .collect()
    };
    // The folders that Cargo adds hold only what it built, and every Cargo test would list them all.
    let listed = if test.harness().is_some() {
        std::env::var_os("LD_LIBRARY_PATH")
    } else {
        test.environment().get(OsStr::new("LD_LIBRARY_PATH")).cloned()
    };
    let folders = listed.iter().flat_map(std::env::split_paths).chain(trace.modules.iter().flat_map(of_module));
    let names = || trace.accesses.iter().filter(|it| it.kind == event::LOADED).filter_map(|it| it.path().file_name());
    let places =
        folders.flat_map(|folder| names().skip(1).map(move |name| test.invocation().folder.join(&folder).join(name)));
    places.filter(|place| !place.exists()).map(|place| Access::new(event::LOOKED_FOR, place)).collect()
}

/// A test that has no trace.
pub fn unobserved(
    test: &Test,
    declared: &[Access],
    untraced: Option<String>,
    doubt: &str,
    surroundings: &Surroundings,
) -> Observation {
    let Uses { inputs, .. } = Uses::of(declared, &[], test.environment(), surroundings);
    let evidence = Evidence { definition: definition(test, surroundings), untraced, inputs, ..Evidence::default() };
    Observation {
        evidence,
        tree: StoredTree { doubts: vec![doubt.to_owned()], ..StoredTree::default() },
        binaries: Vec::new(),
    }
}

pub fn observe(
    test: &Test,
    mut trace: Trace,
    declared: Vec<Access>,
    precision: Precision,
    surroundings: &Surroundings,
) -> Observation {
    shell::narrow_sanitizers(&mut trace);
    // A fixture is often set up with the system's tools alone, and runs again whenever one of its users does.
    let is_chore =
        test.is_fixture && !trace.modules.iter().any(|it| it.module.binary.path.starts_with(surroundings.root));
    let untraced = why_untraced(&trace, surroundings.root)
        .or_else(|| why_no_project_code(&trace, surroundings.root).filter(|_| !is_chore));
    let doubts = untraced.iter().cloned().chain(tree_doubts(&trace, surroundings.root)).collect();
    let (own, foreign): (Vec<_>, Vec<_>) = trace.modules.iter().partition(|it| it.module.facts.project_functions > 0);
    let binaries: Vec<_> = own.iter().map(|loaded| loaded.module.binary.clone()).collect();

    let mut accesses = declared;
    accesses.extend(all_accesses(test, &trace, &binaries));
    let read = |loaded: &&LoadedModule| Access {
        file: loaded.module.binary.stamp,
        ..Access::new(event::READ, loaded_as(&trace, loaded))
    };
    accesses.extend(foreign.iter().map(read));
    let programs: Vec<_> = binaries.iter().map(|binary| binary.path.as_path()).collect();
    let Uses { inputs, outputs } = Uses::of(&accesses, &programs, test.environment(), surroundings);

    let places = Places::new(surroundings.root, &accesses, test.environment());
    let harness = test.harness().map(|harness| stamp_of(harness.binary.metadata()));
    let module_trace = |loaded: &&LoadedModule| {
        let (binary, shortfall) = (&loaded.module.binary, &loaded.module.facts.shortfall);
        let is_harness = harness == Some(binary.stamp);
        ModuleTrace {
            place: (!is_harness).then(|| places.of(loaded_as(&trace, loaded))),
            image: binary.image,
            marks: loaded.marks.union(&shortfall.no_entry.iter().map(|&(function, _)| function).collect()),
            without_edges: (precision == Precision::Edge).then(|| Marks::from_iter(shortfall.no_edges.iter().copied())),
            is_restarted: is_harness && loaded.loads > 1,
        }
    };
    let has = |flag| trace.flags & flag != 0;
    let events = |kind| trace.accesses.iter().filter(move |access| access.kind == kind);
    let evidence = Evidence {
        definition: definition(test, surroundings),
        untraced,
        modules: own.iter().map(module_trace).collect(),
        foreign: foreign.iter().map(|loaded| places.of(loaded_as(&trace, loaded))).collect(),
        inputs,
        outputs,
        symbols: events(event::SYMBOL).map(|access| String::from_utf8_lossy(&access.text).into_owned()).collect(),
        unwound: has(flag::UNWOUND),
        is_deep: has(flag::DEEP),
        is_threaded: has(flag::THREADED),
        // Only libtest's own verdict is sure not to depend on the message.
        shows_positions: has(flag::PANICKED)
            && (events(event::STARTED).count() > 1 || !matches!(test.job, Job::Case(_))),
        leaves_process: trace.is_still_written,
        ..Evidence::default()
    };
    Observation { evidence, tree: StoredTree { keys: trace.keys, tree: trace.tree, doubts }, binaries }
}

/// A module's path as it was loaded, since a link there may come to lead to another version.
fn loaded_as<'a>(trace: &'a Trace, loaded: &'a LoadedModule) -> &'a Path {
    let load = trace.accesses.iter().find(|it| it.kind == event::LOADED && it.module == loaded.module.id);
    load.map_or(&loaded.module.binary.path, Access::path)
}

/// The accesses that were logged, and those that no probe can log. `binaries` are the project's.
fn all_accesses(test: &Test, trace: &Trace, binaries: &[Binary]) -> Vec<Access> {
    let mut accesses = places_searched(trace, test);
    accesses.extend(READ_BY_EVERY_PROCESS.map(|name| Access::new(event::VARIABLE, name)));
    for loaded in trace.modules.iter().filter(|loaded| loaded.module.facts.reads_whole_environment) {
        accesses.push(Access { module: loaded.module.id, ..Access::new(event::WHOLE_ENVIRONMENT, "") });
    }
    for access in &trace.accesses {
        if access.kind == event::READ && access.path().starts_with("/proc") && access.path().ends_with("exe") {
            // A program that reads itself, as a backtrace does, sees even its comments move.
            accesses.extend(binaries.iter().map(|it| Access { file: it.stamp, ..Access::new(event::READ, &it.path) }));
        } else {
            accesses.push(access.clone());
        }
    }
    let shells = shell::variables_by_shell(trace, test.environment());
    accesses.retain(|access| access.kind != event::WHOLE_ENVIRONMENT || !shells.contains_key(&access.module));
    accesses.extend(shells.into_values().flatten().map(|name| Access::new(event::VARIABLE, name)));
    accesses
}

/// Static probes give a tree, and no grounds for skipping the test.
pub fn observe_static(test: &Test, mut trace: Trace, surroundings: &Surroundings) -> Observation {
    let untraced = "static probes do not see the files and variables that it reads".to_owned();
    if trace.modules.is_empty() && trace.unpatched.is_empty() {
        let doubt = "it ran no static probe; compile and link it with what `callgrove flags` prints";
        return unobserved(test, &[], Some(untraced), doubt, surroundings);
    }
    // A wrapper script has no probes, and needs none.
    trace.untraced.clear();
    let mut observation = observe(test, trace, Vec::new(), Precision::Function, surroundings);
    observation.evidence.untraced = Some(untraced);
    observation
}
