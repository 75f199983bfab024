//! What `ctest --show-only=json-v1` prints.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::BuildFolder;
use crate::{Error, Result};

#[derive(Deserialize)]
pub struct Entry {
    pub name: String,
    /// Empty if CTest did not find the program.
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default, deserialize_with = "by_name")]
    pub properties: Properties,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "SCREAMING_SNAKE_CASE")]
pub struct Properties {
    pub working_directory: PathBuf,
    pub environment: Vec<String>,
    pub environment_modification: Vec<String>,
    pub required_files: Vec<PathBuf>,
    pub disabled: bool,
    pub timeout: Option<f64>,
    pub timeout_after_match: Option<AfterMatch>,
    pub will_fail: bool,
    pub pass_regular_expression: Vec<String>,
    pub fail_regular_expression: Vec<String>,
    pub skip_regular_expression: Vec<String>,
    pub skip_return_code: Option<i32>,
    /// With the links that fixtures imply.
    pub depends: Vec<String>,
    pub fixtures_setup: Vec<String>,
    pub fixtures_required: Vec<String>,
    pub fixtures_cleanup: Vec<String>,
    pub run_serial: bool,
    pub processors: u32,
    pub resource_lock: Vec<String>,
}

#[derive(Deserialize)]
pub struct AfterMatch {
    pub timeout: f64,
}

fn by_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Properties, D::Error> {
    #[derive(Deserialize)]
    struct Property {
        name: String,
        value: Value,
    }
    let all: Map<_, _> =
        Vec::<Property>::deserialize(deserializer)?.into_iter().map(|it| (it.name, it.value)).collect();
    Properties::deserialize(all).map_err(serde::de::Error::custom)
}

/// Folders may each have a test of the same name. The later ones are numbered.
fn parse(json: &[u8]) -> serde_json::Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct Listing {
        tests: Vec<Entry>,
    }
    // The scripts that discover tests may print before the object starts.
    let start = memchr::memmem::rfind(json, b"\n{\n").unwrap_or(0);
    let Listing { mut tests } = serde_json::from_slice(&json[start..])?;
    let mut uses = HashMap::<String, usize>::new();
    for Entry { name, .. } in &mut tests {
        while let count @ 2.. = *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
            *name = format!("{name} ({count})");
        }
    }
    Ok(tests)
}

impl BuildFolder {
    pub(super) fn list(&self) -> Result<Vec<Entry>> {
        let mut command = Command::new(&self.ctest);
        command.arg("--show-only=json-v1").args(self.configuration.iter().flat_map(|name| ["-C", name]));
        let output = command.current_dir(&self.path).stdin(Stdio::null()).output().map_err(Error::io(&self.ctest))?;
        let failure = |cause: &str| Error::Build(format!("CTest cannot list the tests: {}", cause.trim()));
        if !output.status.success() {
            return Err(failure(&String::from_utf8_lossy(&output.stderr)));
        }
        parse(&output.stdout).map_err(|cause| failure(&format!("{cause}; CMake 3.14 or later is needed")))
    }

    /// A test's command as CTest finds it now, for a program that an earlier test has just made.
    pub fn command_of(&self, test: &str) -> Option<Vec<OsString>> {
        let entry = self.list().ok()?.into_iter().find(|entry| entry.name == test && !entry.command.is_empty())?;
        Some(entry.command.into_iter().map(Into::into).collect())
    }
}

/// The names of the tests in a CMake build folder, as CTest knows them: no binary is split into its cases.
pub fn ctest_names(build_folder: &Path) -> Result<Vec<String>> {
    Ok(BuildFolder::open(build_folder)?.list()?.into_iter().map(|entry| entry.name).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_made_unique_and_unknown_properties_are_passed_over() {
        let json = br#"-- discovering
{
"tests": [{"name": "a", "properties": [{"name": "NEWER", "value": 1}, {"name": "TIMEOUT", "value": 1.5}]},
          {"name": "a (2)"}, {"name": "a"}]}"#;
        let tests = parse(json).unwrap();
        assert_eq!(Vec::from_iter(tests.iter().map(|test| &test.name)), ["a", "a (2)", "a (2) (2)"]);
        assert_eq!(tests[0].properties.timeout, Some(1.5));
    }
}
