//! The paths and variables that a package's text names. A doctest's own code is only text until rustdoc runs it.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::paths;

#[derive(Default)]
pub struct Mentions {
    /// Named by a path, or included as documentation.
    pub files: BTreeSet<PathBuf>,
    /// Named by a path.
    pub folders: BTreeSet<PathBuf>,
    /// Named by a whole string, as in `env!("NAME")`.
    pub variables: BTreeSet<String>,
}

fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "rs" || it == "md") || file.ends_with("Cargo.toml")
}

impl Mentions {
    /// Reads the sources among `files`, and those that they name. Only `variables` are looked for.
    pub fn find(files: &BTreeSet<PathBuf>, package: &Path, variables: &HashSet<&str>) -> Self {
        let mut mentions = Self::default();
        let mut unread: Vec<_> = files.iter().filter(|file| is_source(file)).cloned().collect();
        let mut seen: HashSet<_> = unread.iter().cloned().collect();
        while let Some(file) = unread.pop() {
            let text = fs::read_to_string(&file).unwrap_or_default();
            let mut before = "";
            // Quotes are not paired, since one in a comment would hide every string after it.
            for string in text.split('"').map(|string| string.trim_end_matches('\\')) {
                let is_documentation = includes_documentation(std::mem::replace(&mut before, string));
                mentions.variables.extend(variables.contains(string).then(|| string.to_owned()));
                for named in
                    climbing_paths(string).chain((is_documentation || is_relative_path(string)).then_some(string))
                {
                    for from in [file.parent().unwrap_or(package), package] {
                        let place = paths::normal(&from.join(named));
                        if place.is_file() {
                            if (is_documentation || is_source(&place)) && seen.insert(place.clone()) {
                                unread.push(place.clone());
                            }
                            mentions.files.insert(place);
                        // The folders in a manifest are dependencies, which count only if they are used.
                        } else if place.is_dir() && !file.ends_with("Cargo.toml") {
                            mentions.folders.insert(place);
                        }
                    }
                }
            }
        }
        mentions
    }
}

/// Such a path may lead into another package that lies inside this one.
fn is_relative_path(string: &str) -> bool {
    string.find('/').is_some_and(|slash| slash > 0) && !string.contains([' ', '\n', ':', '{'])
}

/// Whether a string that follows this text is the file of a `#[doc = include_str!(…)]`.
fn includes_documentation(before: &str) -> bool {
    let attribute = before.trim_end().strip_suffix("include_str!(").and_then(|it| it.trim_end().strip_suffix('='));
    attribute.is_some_and(|it| it.trim_end().ends_with("doc"))
}

/// The paths with `..` in a string. One that a format or a glob completes stands for its folder.
fn climbing_paths(string: &str) -> impl Iterator<Item = &str> {
    let ends = ['\n', '\'', '{', '}', '*'];
    let pieces = string.contains("..").then(|| string.split_inclusive(ends)).into_iter().flatten();
    let paths = pieces.map(move |piece| match piece.strip_suffix(['{', '*']) {
        Some(start) => &start[..start.rfind('/').map_or(0, |slash| slash + 1)],
        None => piece.trim_end_matches(ends),
    });
    paths
        .filter(move |path| string == ".." || path.contains("../") || path.ends_with("/.."))
        .map(|path| path.trim_start_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_cut_to_what_is_known_of_it() {
        let found = |string| climbing_paths(string).collect::<Vec<_>>().join(" ");
        assert_eq!(
            ["..", "/../a.md", "{}/../data/n{n}.txt", "../data/*.txt"].map(found),
            ["..", "../a.md", "../data/", "../data/"]
        );
        assert_eq!(["0..n", "Point {..}", "data/a"].map(found), [""; 3]);
    }
}
