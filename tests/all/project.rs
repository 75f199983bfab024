//! Small C, C++ and Cargo projects, and the questions that tests ask about them.

use std::collections::BTreeSet;
use std::ops::Deref;

use serde_json::Value;

use crate::common::Sandbox;

pub struct Project(pub Sandbox);

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

/// The names in a JSON list of tests, without their binary ids.
pub fn names(tests: &Value) -> Vec<String> {
    let name = |test: &Value| test["name"].as_str().unwrap().splitn(2, ' ').last().unwrap().to_owned();
    tests.as_array().unwrap().iter().map(name).collect()
}

/// A `callgrove.toml` with a test `NAME` that runs `./main NAME`, for each word of `tests`.
pub fn commands(build: &str, tests: &str) -> String {
    let tests =
        tests.split_whitespace().map(|name| format!("[[test]]\nname = '{name}'\ncommand = ['./main', '{name}']\n"));
    format!("build = '{build}'\n{}", tests.collect::<String>())
}

/// In C, `IS(name)` says whether this is the test of that name.
const PRELUDE: &str =
    "#define _GNU_SOURCE 1\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>
#define IS(name) !strcmp(argv[1], #name)\n";

impl Project {
    /// `compiler` is the command and its flags. One whose name has `++` compiles C++.
    pub fn native(compiler: &str, source: &str, tests: &str) -> Self {
        let file = if compiler.contains("++") { "main.cc" } else { "main.c" };
        let config = commands(&format!("{compiler} -g -w -pthread -include prelude.h {file} -o main"), tests);
        Self(Sandbox::with(&[(file, source), ("prelude.h", PRELUDE), ("callgrove.toml", &config)]))
    }

    /// A package named `demo`, with no doctests.
    pub fn cargo(library: &str) -> Self {
        let manifest =
            "[package]\nname = 'demo'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n[workspace]\n";
        Self(Sandbox::with(&[("Cargo.toml", manifest), ("src/lib.rs", &format!("#![allow(warnings)]\n{library}"))]))
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert_eq!(text.matches(old).count(), 1, "`{old}` in {file}");
        self.write(file, text.replace(old, new));
    }

    pub fn append(&self, file: &str, text: &str) {
        self.write(file, self.read(file) + text);
    }

    /// Commits every file, in a repository that is made if there is none.
    pub fn commit(&self) {
        let commit = ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Edit"];
        for arguments in [&["init", "-q"][..], &["add", "."], &commit] {
            let output = self.program("git").env("GIT_CONFIG_GLOBAL", "/dev/null").args(arguments).output().unwrap();
            assert!(output.status.success(), "{output:?}");
        }
    }

    /// The JSON of a command that runs tests, whether they pass or not.
    #[track_caller]
    pub fn results(&self, arguments: &[&str]) -> Value {
        let output = self.command(arguments).arg("--json").output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// The tests that `run` runs, sorted and separated by spaces.
    #[track_caller]
    pub fn ran(&self) -> String {
        sorted(&self.results(&["run"])["tests"])
    }

    /// The tests that `select` lists, sorted and separated by spaces.
    #[track_caller]
    pub fn selected(&self, precision: &str) -> String {
        sorted(&self.json(&["select", "--precision", precision])["selected"])
    }

    /// Makes each edit in turn, checks which tests it selects, and undoes it.
    #[track_caller]
    pub fn check_edits(&self, file: &str, precision: &str, edits: &[(&str, &str, &str)]) {
        let original = self.read(file);
        for (old, new, expected) in edits {
            self.edit(file, old, new);
            let selection = self.json(&["select", "--precision", precision]);
            assert_eq!(sorted(&selection["selected"]), *expected, "after `{old}` became `{new}`: {selection:#}");
            self.write(file, &original);
        }
    }

    /// A test's root-to-leaf paths, test code aside, each as its functions' last names joined by `>`.
    #[track_caller]
    pub fn paths(&self, test: &str) -> BTreeSet<String> {
        let matrix = self.json(&["matrix"]);
        let row = names(&matrix["tests"]).iter().position(|name| name == test).unwrap();
        let short =
            |frame: &Value| frame.as_str().unwrap().split('(').next().unwrap().rsplit("::").next().unwrap().to_owned();
        let path = |index: &Value| {
            matrix["requirements"][index.as_u64().unwrap() as usize].as_array().unwrap().iter().map(short)
        };
        matrix["tests"][row]["covers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|index| Vec::from_iter(path(index)).join(">"))
            .collect()
    }
}

pub fn sorted(tests: &Value) -> String {
    Vec::from_iter(BTreeSet::from_iter(names(tests))).join(" ")
}

pub fn words(text: &str) -> BTreeSet<String> {
    text.split_whitespace().map(str::to_owned).collect()
}
