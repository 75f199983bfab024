//! Says what may be missing from a test's trace.

use std::path::Path;

use crate::host::{Trace, is_system_file};
use crate::paths;
use crate::probe::layout::{event, flag};

/// Why the test may depend on something that was not seen.
pub fn why_untraced(trace: &Trace, root: &Path) -> Option<String> {
    let shown = |path: &Path| paths::shown(root, path);
    let modules = trace.modules.iter().map(|loaded| &*loaded.module);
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
    None
}

/// Why no code of the project's was seen, if none was. The test's real work may then be done out of sight.
pub fn why_no_project_code(trace: &Trace, root: &Path) -> Option<String> {
    let mut modules = trace.modules.iter().map(|loaded| &*loaded.module);
    modules.clone().all(|module| module.facts.project_functions == 0).then_some(())?;
    let own = modules.clone().find(|module| module.binary.path.starts_with(root));
    Some(match own.or_else(|| modules.next().filter(|module| !is_system_file(&module.binary.path))) {
        Some(module) if !module.facts.has_debug_info => {
            format!("{} has no debug information; build it with -g", paths::shown(root, &module.binary.path))
        }
        _ => "it runs no code that was compiled from files under the project's root".to_owned(),
    })
}

/// Why the tree may be wrong, though all that the test depends on was seen.
pub fn tree_doubts(trace: &Trace, root: &Path) -> Vec<String> {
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
