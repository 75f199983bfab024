//! Which source files are the project's, and which of those are test code.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet};

use crate::paths;

/// Globs over paths relative to the project's root, or over names.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Patterns {
    written: Vec<String>,
    compiled: GlobSet,
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = globset::Error;

    fn try_from(written: Vec<String>) -> Result<Self, Self::Error> {
        let globs: Vec<_> = written.iter().map(|pattern| Glob::new(pattern)).collect::<Result<_, _>>()?;
        Ok(Self { compiled: GlobSet::new(globs)?, written })
    }
}

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// A pattern that matches a folder matches all that is in it.
    pub fn matches(&self, path: impl AsRef<Path>) -> bool {
        !self.is_empty() && path.as_ref().ancestors().any(|part| self.compiled.is_match(part))
    }
}

impl Hash for Patterns {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.written.hash(state);
    }
}

/// Everything besides a binary itself that its analysis depends on.
#[derive(Clone, Debug, Default, Hash)]
pub struct Scope {
    pub root: PathBuf,
    /// Path dependencies outside the root.
    pub other_roots: Vec<PathBuf>,
    /// Other people's packages inside the root.
    pub vendored: Vec<PathBuf>,
    pub include: Patterns,
    pub exclude: Patterns,
    pub test_code: Patterns,
    /// Some code may read a panic location's line where debug information does not show it.
    pub hides_position_reads: bool,
    /// The published crates that are optimised. Any of their functions may do so.
    pub optimised_crates: Vec<String>,
}

/// Where toolchains and registries keep sources, even when that is under the root.
const NOT_OURS: [&str; 6] = ["/registry/src/", "/git/checkouts/", "/rustlib/src/", "/rustc/", "/rust/deps/", "/_deps/"];

pub fn is_toolchain(compiled_in: &Path) -> bool {
    compiled_in.starts_with("/rustc") || compiled_in.starts_with("/rust/deps")
}

impl Scope {
    /// The name to show for a source file, if it is the project's.
    pub fn project_file(&self, compiled_in: &Path, file: &Path) -> Option<String> {
        let mut path = paths::normal(&compiled_in.join(file));
        if self.include.matches(paths::relative_to(&self.root, &path)) {
            return Some(paths::shown(&self.root, &path));
        }
        let inside = paths::relative_to(&self.root, &path).to_string_lossy();
        let inside = format!("/{}", inside.trim_start_matches('/'));
        if NOT_OURS.iter().any(|folder| inside.contains(folder)) || self.vendored.iter().any(|it| path.starts_with(it))
        {
            return None;
        }
        let is_ours =
            |path: &Path| path.starts_with(&self.root) || self.other_roots.iter().any(|it| path.starts_with(it));
        if !is_ours(&path) {
            // The compiler may have reached the root through a link, or the checkout may have moved since.
            let moved = || Some(paths::normal(&self.root.join(file))).filter(|it| file.is_relative() && it.is_file());
            path = path.canonicalize().ok().filter(|real| is_ours(real)).or_else(moved).filter(|it| is_ours(it))?;
        }
        (!self.exclude.matches(paths::relative_to(&self.root, &path))).then(|| paths::shown(&self.root, &path))
    }

    /// Whether a function is test code, by the conventions for its file and its module.
    pub fn is_test_code(&self, file: &str, name: &str) -> bool {
        let is_test_word = |word: &str| {
            let word = word.to_ascii_lowercase();
            let mut parts = word.split(['_', '-']);
            [parts.next(), parts.next_back()]
                .iter()
                .flatten()
                .any(|&part| matches!(part, "test" | "tests" | "unittest"))
        };
        let path = Path::new(file);
        let in_test_folder = path.is_relative()
            && path
                .parent()
                .into_iter()
                .flatten()
                .any(|folder| ["tests", "test", "benches"].iter().any(|it| folder == *it));
        let is_test_file = path.file_stem().is_some_and(|stem| is_test_word(&stem.to_string_lossy()));
        // Only modules count: the first segment is the crate, and the last the function.
        let in_test_module = name.split(" as ").any(|path| {
            let path = path.split('<').find(|part| !part.is_empty()).unwrap_or_default();
            let mut modules = path.rsplit_once("::").map_or("", |(modules, _)| modules).split("::").skip(1);
            modules.any(|module| matches!(module, "test" | "tests") || module.ends_with("_tests"))
        });
        in_test_folder || is_test_file || in_test_module || name.contains("_Test::") || self.test_code.matches(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn project_files_are_under_a_root_and_outside_registries() {
        let scope = Scope {
            root: "/home/shop".into(),
            other_roots: vec!["/home/rates".into()],
            vendored: vec!["/home/shop/vendor/log".into()],
            exclude: vec!["src/generated".to_owned()].try_into().unwrap(),
            ..Scope::default()
        };
        let file = |folder: &str, file: &str| scope.project_file(folder.as_ref(), file.as_ref());
        assert_eq!(file("/home/shop/build", "../src/a.c").as_deref(), Some("src/a.c"));
        assert_eq!(file("/home/rates", "src/lib.rs").as_deref(), Some("/home/rates/src/lib.rs"));
        assert_eq!(file("/home/shop", ".cargo/registry/src/index/log/lib.rs"), None);
        assert_eq!(file("/home/shop", "vendor/log/lib.rs"), None);
        assert_eq!(file("/home/shop", "src/generated/table.rs"), None);
        assert_eq!(file("/home/shop", "/usr/include/stdio.h"), None);
    }

    #[test]
    fn test_code_is_known_by_file_and_module() {
        let is_test = |file, name| Scope::default().is_test_code(file, name);
        assert!(is_test("tests/api.rs", "api::helper") && is_test("src/a_unittest.cc", "f()"));
        assert!(
            is_test("src/lib.rs", "shop::tests::helper")
                && is_test("src/lib.rs", "<shop::tests::Fake as shop::Pay>::fee")
        );
        assert!(!is_test("src/latest.rs", "shop::test") && !is_test("src/lib.rs", "tests::run"));
    }
}
