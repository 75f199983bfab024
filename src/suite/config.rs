//! `callgrove.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use toml::Spanned;

use crate::binary::Patterns;
use crate::format::text;
use crate::{Error, Result};

pub const FILE: &str = "callgrove.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    pub build: Option<Words>,
    /// For every test that has none of its own.
    #[serde(with = "humantime_serde")]
    pub timeout: Option<Duration>,
    pub include: Patterns,
    pub exclude: Patterns,
    pub test_code: Patterns,
    /// The CTest tests that are not split into their cases.
    pub keep_whole: Patterns,
    #[serde(rename = "test")]
    pub tests: Vec<Spanned<TestEntry>>,
    #[serde(rename = "rule")]
    pub rules: Vec<Spanned<Rule>>,
    #[serde(skip)]
    source: (PathBuf, String),
}

/// A command: a string for the shell, or a program and its arguments.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "expected a command: a string for the shell, or an array of a program and its arguments")]
pub enum Words {
    Shell(String),
    Program(Vec<String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct TestEntry {
    pub name: String,
    pub command: Words,
    pub stdin: Option<PathBuf>,
    pub expect_stdout: Option<PathBuf>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    pub setup: Option<Words>,
    pub teardown: Option<Words>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    #[serde(default, deserialize_with = "one_or_many")]
    after: Vec<String>,
    #[serde(default)]
    always: bool,
    #[serde(default)]
    serial: bool,
    #[serde(default)]
    obsolete: bool,
    #[serde(default, deserialize_with = "one_or_many")]
    inputs: Vec<String>,
}

/// Settings for the tests whose names match.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    #[serde(alias = "test", alias = "match", alias = "name", deserialize_with = "one_or_many")]
    pub tests: Vec<String>,
    #[serde(default, with = "humantime_serde")]
    pub timeout: Option<Duration>,
    #[serde(default, deserialize_with = "one_or_many")]
    pub after: Vec<String>,
    #[serde(default)]
    pub always: bool,
    #[serde(default)]
    pub serial: bool,
    #[serde(default)]
    pub obsolete: bool,
    #[serde(default, deserialize_with = "one_or_many")]
    pub inputs: Vec<String>,
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string, or an array of strings")]
    enum Strings {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Strings::deserialize(deserializer)? {
        Strings::One(one) => vec![one],
        Strings::Many(many) => many,
    })
}

impl TestEntry {
    /// The keys that a rule could have given it.
    pub fn rule(&self) -> Rule {
        let &Self { timeout, always, serial, obsolete, .. } = self;
        Rule {
            tests: Vec::new(),
            timeout,
            after: self.after.clone(),
            always,
            serial,
            obsolete,
            inputs: self.inputs.clone(),
        }
    }
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let content = text::read(path)?;
        let located = |error: toml::de::Error| {
            Error::input_at(path, text::line_at(&content, error.span().map_or(0, |it| it.start)), error.message())
        };
        let config: Self = toml::from_str(&content).map_err(located)?;
        Ok(Self { source: (path.to_owned(), content), ..config })
    }

    /// A fault in one of the file's tables.
    pub fn fault<T>(&self, table: &Spanned<T>, message: impl std::fmt::Display) -> Error {
        Error::input_at(&self.source.0, text::line_at(&self.source.1, table.span().start), message)
    }
}
