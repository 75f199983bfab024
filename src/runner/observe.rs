//! Turns a test's trace into its evidence and its tree, and says what may be missing from either.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::shell;
use crate::host::{Binary, Invocation, LoadedModule, Trace};
use crate::impact::{Access, Evidence, Marks, ModuleTrace, Surroundings, inputs_of};
use crate::probe::layout::{event, flag};
use crate::store::StoredTree;
use crate::suite::{Job, Test};
use crate::{Precision, paths};

/// The loader and the allocator read these without `getenv`.
const READ_BY_EVERY_PROCESS: [&str; 4] = ["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT", "GLIBC_TUNABLES"];

pub struct Observation {
    pub evidence: Evidence,
    pub tree: StoredTree,
    /// The project's binaries that it ran, one for each of the evidence's modules.
    pub binaries: Vec<Binary>,
}

/// A salted hash of how a test is run and judged.
pub fn definition(test: &Test, surroundings: &Surroundings) -> u128 {
    let mut parts: Vec<OsString> = vec![format!("{:?} {:?} {:?}", test.timeout, test.after, test.needs).into()];
    parts.extend(test.inputs.iter().map(Into::into));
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
    let inputs = inputs_of(declared, &[], test.environment(), surroundings);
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
    let untraced = why_untraced(&trace, surroundings.root);
    let doubts = untraced.iter().cloned().chain(tree_doubts(&trace, surroundings.root)).collect();
    let has = |flag| trace.flags & flag != 0;
    let processes = trace.accesses.iter().filter(|access| access.kind == event::STARTED).count();
    let mut evidence = Evidence {
        definition: definition(test, surroundings),
        untraced,
        unwound: has(flag::UNWOUND),
        is_deep: has(flag::DEEP),
        is_threaded: has(flag::THREADED),
        // Only libtest's own verdict is sure not to depend on the message.
        shows_positions: has(flag::PANICKED) && (processes > 1 || !matches!(test.job, Job::Case(_))),
        ..Evidence::default()
    };

    shell::narrow_sanitizers(&mut trace);
    let shells = shell::variables_by_shell(&trace, test.environment());
    let mut accesses = declared;
    accesses.extend(READ_BY_EVERY_PROCESS.map(|name| Access::new(event::VARIABLE, name)));
    accesses.extend(places_searched(&trace, test));
    let own_binary = test.harness().and_then(|harness| harness.binary.canonicalize().ok());
    let mut binaries = Vec::new();
    for loaded in &trace.modules {
        let (binary, facts) = (&loaded.module.binary, &loaded.module.facts);
        // The path as it was loaded, since a link there may come to lead to another version.
        let loaded_as = trace
            .accesses
            .iter()
            .find(|it| it.kind == event::LOADED && it.module == loaded.module.id)
            .map_or(&*binary.path, Access::path);
        let place = surroundings.place(loaded_as, &[]);
        accesses.extend(
            facts
                .reads_whole_environment
                .then(|| Access { module: loaded.module.id, ..Access::new(event::WHOLE_ENVIRONMENT, "") }),
        );
        if facts.project_functions == 0 {
            accesses.push(Access { file: binary.stamp, ..Access::new(event::READ, loaded_as) });
            evidence.foreign.push(place);
            continue;
        }
        let is_own = own_binary.as_ref() == Some(&binary.path);
        let unprobed = facts.shortfall.no_entry.iter().map(|&(function, _)| function).collect();
        evidence.modules.push(ModuleTrace {
            place: (!is_own).then_some(place),
            image: binary.image,
            marks: if facts.shortfall.no_entry.is_empty() {
                loaded.marks.clone()
            } else {
                loaded.marks.union(&unprobed)
            },
            without_edges: (precision == Precision::Edge)
                .then(|| facts.shortfall.no_edges.iter().copied().collect::<Marks>()),
            is_restarted: is_own && loaded.loads > 1,
        });
        binaries.push(binary.clone());
    }

    let libtest = trace.accesses.first().filter(|_| matches!(test.job, Job::Case(_))).map(|first| first.process);
    for access in std::mem::take(&mut trace.accesses)
        .into_iter()
        .filter(|access| !(libtest == Some(access.process) && is_terminal_lookup(access)))
    {
        if access.kind == event::SYMBOL {
            evidence.symbols.push(String::from_utf8_lossy(&access.text).into_owned());
        } else if access.kind == event::READ && access.path().starts_with("/proc") && access.path().ends_with("exe") {
            // A program that reads itself, as a backtrace does, sees even its comments move.
            accesses.extend(
                binaries.iter().map(|binary| Access { file: binary.stamp, ..Access::new(event::READ, &binary.path) }),
            );
        } else {
            accesses.push(access);
        }
    }
    accesses.retain(|access| access.kind != event::WHOLE_ENVIRONMENT || !shells.contains_key(&access.module));
    accesses.extend(shells.into_values().flatten().map(|name| Access::new(event::VARIABLE, name)));
    let programs: Vec<_> = binaries.iter().map(|binary| binary.path.as_path()).collect();
    evidence.inputs = inputs_of(&accesses, &programs, test.environment(), surroundings);
    Observation { evidence, tree: StoredTree { keys: trace.keys, tree: trace.tree, doubts }, binaries }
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

/// libtest looks up the terminal's colours before any test code runs, and then does not use them.
fn is_terminal_lookup(access: &Access) -> bool {
    !access.in_project
        && match access.kind {
            event::VARIABLE => matches!(&access.text[..], b"TERM" | b"TERMINFO" | b"TERMINFO_DIRS" | b"HOME"),
            _ => memchr::memmem::find(&access.text, b"terminfo").is_some(),
        }
}

/// Why the test may depend on something that was not seen.
pub fn why_untraced(trace: &Trace, root: &Path) -> Option<String> {
    let shown = |path: &Path| paths::shown(root, path);
    let mut modules = trace.modules.iter().map(|loaded| &*loaded.module);
    let projects = modules.clone().filter(|module| module.facts.project_functions > 0).count();
    if let Some(program) = trace.untraced.first() {
        return Some(format!(
            "probes did not load into {}: it may be statically linked, setuid, or not for x86-64; try --probes static for its tree",
            shown(program)
        ));
    } else if let Some((path, cause)) = trace.unpatched.first() {
        let advice = if cause.contains("patched") { "; try --probes static for its tree" } else { "" };
        return Some(format!("{} {cause}{advice}", shown(path)));
    } else if let Some(access) = trace.accesses.iter().find(|access| access.kind == event::UNSEEN) {
        return Some(format!("it uses {}, which hides what it reads", String::from_utf8_lossy(&access.text)));
    } else if let Some((module, cause)) =
        modules.clone().find_map(|it| Some((it, it.facts.shortfall.hides_inputs.as_ref()?)))
    {
        return Some(format!("{} {cause}", shown(&module.binary.path)));
    } else if trace.flags & flag::EVENTS_FULL != 0 {
        return Some("it uses more files than can be logged".to_owned());
    } else if trace.flags & flag::STARTED_LATE != 0 && projects > 1 {
        return Some("its libraries started before the probes were in".to_owned());
    }
    (projects == 0).then(|| match modules.clone().find(|it| it.binary.path.starts_with(root)).or(modules.next()) {
        Some(module) if !module.facts.has_debug_info => {
            format!("{} has no debug information; build it with -g", shown(&module.binary.path))
        }
        _ => "it runs no code that was compiled from files under the project's root".to_owned(),
    })
}

/// Why the tree may be wrong, though all that the test depends on was seen.
fn tree_doubts(trace: &Trace, root: &Path) -> Vec<String> {
    let flags = [
        (flag::TREE_FULL, "its tree outgrew the limit of 4 million nodes"),
        (flag::STACK_FULL, "its calls nest deeper than the limit of 262,144"),
        (flag::UNBALANCED, "it switches stacks or left a function unseen, so some calls may have the wrong parent"),
    ];
    let mut doubts: Vec<_> =
        flags.iter().filter(|(flag, _)| trace.flags & flag != 0).map(|(_, doubt)| (*doubt).to_owned()).collect();
    let any_project = trace.modules.iter().any(|loaded| loaded.module.facts.project_functions > 0);
    for loaded in &trace.modules {
        let (path, facts) = (&loaded.module.binary.path, &loaded.module.facts);
        let mut list = |functions: Vec<&(u32, String)>, fault: &str| {
            let others = if functions.len() > 1 { format!(" and {} more", functions.len() - 1) } else { String::new() };
            doubts.extend(functions.first().map(|(_, name)| format!("{name}{others} {fault}")));
        };
        list(facts.shortfall.no_entry.iter().collect(), "could not be patched");
        list(facts.shortfall.not_compiled_in.iter().collect(), "got no static probe from the compiler");
        list(
            facts.shortfall.no_exits.iter().filter(|(function, _)| loaded.marks.contains(*function)).collect(),
            "could be patched only on entry",
        );
        if any_project && !facts.has_debug_info && path.starts_with(root) {
            doubts.push(format!("{} has no debug information", paths::shown(root, path)));
        }
    }
    if any_project && trace.tree.is_empty() {
        doubts.push("no probe fired".to_owned());
    }
    doubts
}
