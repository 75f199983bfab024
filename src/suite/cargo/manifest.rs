//! The few facts that only `Cargo.toml` and `Cargo.lock` hold. Cargo has checked them, or is about to.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use toml::{Table, Value};

use crate::format::text;

pub fn read(path: &Path) -> Table {
    text::read(path).ok().and_then(|content| content.parse().ok()).unwrap_or_default()
}

/// Whether a target has libtest's `main`. `kind` is `lib`, `bin`, `test`, `bench` or `example`.
pub fn has_harness(manifest: &Table, kind: &str, name: &str) -> bool {
    let target = manifest.get(kind).and_then(|targets| match targets {
        Value::Array(targets) => targets.iter().find(|target| target.get("name").and_then(Value::as_str) == Some(name)),
        library => Some(library),
    });
    target.and_then(|target| target.get("harness")?.as_bool()).unwrap_or(true)
}

/// Whether, by the workspace's manifest and the environment, a profile keeps debug information.
pub fn keeps_debug_info(manifest: &Table, profile: &str) -> bool {
    const LONGEST_CHAIN: usize = 16;
    let own = |profile: &str, key: &str| {
        let variable = format!("CARGO_PROFILE_{profile}_{key}").to_uppercase().replace('-', "_");
        let written =
            || Some(manifest.get("profile")?.get(profile)?.get(key)?.to_string().trim_matches('"').to_owned());
        std::env::var(variable).ok().or_else(written)
    };
    let parent = |profile: &String| match profile.as_str() {
        "test" => Some("dev".to_owned()),
        "bench" => Some("release".to_owned()),
        other => own(other, "inherits"),
    };
    let chain: Vec<_> = std::iter::successors(Some(profile.to_owned()), parent).take(LONGEST_CHAIN).collect();
    let is_on = |key| {
        chain
            .iter()
            .find_map(|profile| own(profile, key))
            .map(|value| !["false", "0", "none"].contains(&value.as_str()))
    };
    is_on("debug").unwrap_or(chain.last().is_some_and(|base| base != "release")) && !is_on("strip").unwrap_or(false)
}

/// The names of a package and of all that it depends on. `None` if the lock file does not have it.
pub fn dependency_closure<'a>(lock: &'a Table, package: &'a str) -> Option<BTreeSet<&'a str>> {
    let mut dependencies = HashMap::<_, Vec<_>>::new();
    for entry in lock.get("package")?.as_array()? {
        let listed = entry.get("dependencies").and_then(Value::as_array).into_iter().flatten();
        dependencies
            .entry(entry.get("name")?.as_str()?)
            .or_default()
            .extend(listed.filter_map(|it| it.as_str()?.split(' ').next()));
    }
    let graph = petgraph::graphmap::DiGraphMap::<_, ()>::from_edges(
        dependencies
            .iter()
            .flat_map(|(&from, all)| all.iter().chain([&from]).map(move |&to| (from, to)).collect::<Vec<_>>()),
    );
    graph
        .contains_node(package)
        .then(|| petgraph::visit::Walker::iter(petgraph::visit::Dfs::new(&graph, package), &graph).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_inherits_its_debug_setting() {
        let manifest = "[profile.dev]\ndebug = 0\n[profile.release]\ndebug = 'line-tables-only'\n[profile.ship]\ninherits = 'release'\nstrip = true";
        let keeps = |manifest: &str, profile| keeps_debug_info(&manifest.parse().unwrap(), profile);
        assert_eq!(["test", "bench", "ship"].map(|profile| keeps(manifest, profile)), [false, true, false]);
        assert_eq!(["test", "bench"].map(|profile| keeps("", profile)), [true, false]);
    }
}
