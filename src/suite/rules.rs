//! Gives tests the settings of `callgrove.toml`'s `[[rule]]` tables, and of their own `[[test]]`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::Glob;
use toml::Spanned;

use super::config::{Config, Rule};
use super::project::files_under;
use super::{Job, Notice, Test, commands};
use crate::binary::Patterns;
use crate::{Result, paths};

struct Rules<'a> {
    config: &'a Config,
    root: &'a Path,
    /// Tests are missing because of the command line, so a name that matches none may still be right.
    is_partial: bool,
    /// The tests of each name, whole or without its binary id.
    by_name: HashMap<String, Vec<usize>>,
    names: Vec<(String, usize)>,
}

pub fn apply(
    config: &Config,
    root: &Path,
    tests: &mut [Test],
    is_partial: bool,
    notify: &dyn Fn(Notice),
) -> Result<()> {
    tests.iter_mut().for_each(|test| test.timeout = test.timeout.or(config.timeout));
    if config.rules.is_empty() && config.tests.is_empty() {
        return Ok(());
    }
    let names: Vec<_> = tests.iter().map(|test| (test.name.clone(), test.name.len() - test.case().len())).collect();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (index, (name, case)) in names.iter().enumerate() {
        [&name[..], &name[*case..]]
            .into_iter()
            .take(if *case == 0 { 1 } else { 2 })
            .for_each(|name| by_name.entry(name.to_owned()).or_default().push(index));
    }
    // The name of a binary that was split stands for its cases.
    for (index, test) in tests.iter().enumerate() {
        if let Job::Command(command) = &test.job
            && let Some(case) = &command.case
        {
            by_name.entry(case.whole.to_string()).or_default().push(index);
        }
    }
    let rules = Rules { config, root, is_partial, by_name, names };
    for table in &config.rules {
        let matching = rules.matching(table, &table.get_ref().tests)?;
        if matching.is_empty() && !is_partial {
            notify(Notice::Warning(config.fault(table, "this rule matches no test").to_string()));
        }
        rules.give(table, table.get_ref(), &matching, tests)?;
    }
    // A test's own timeout comes last, and wins.
    let own: Vec<_> = (0..tests.len()).filter(|&index| *tests[index].group == *commands::GROUP).collect();
    config
        .tests
        .iter()
        .zip(own)
        .try_for_each(|(table, index)| rules.give(table, &table.get_ref().rule(), &[index], tests))
}

impl Rules<'_> {
    /// A pattern is a name, or else a glob.
    fn matching<T>(&self, table: &Spanned<T>, patterns: &[String]) -> Result<Vec<usize>> {
        let mut found = Vec::new();
        for pattern in patterns {
            if let Some(named) = self.by_name.get(pattern) {
                found.extend(named);
                continue;
            }
            let glob = Glob::new(pattern).map_err(|cause| self.config.fault(table, cause))?.compile_matcher();
            let matches =
                |(_, (name, case)): &(usize, &(String, usize))| glob.is_match(name) || glob.is_match(&name[*case..]);
            found.extend(self.names.iter().enumerate().filter(matches).map(|(index, _)| index));
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    fn give<T>(&self, table: &Spanned<T>, rule: &Rule, matching: &[usize], tests: &mut [Test]) -> Result<()> {
        let mut after = Vec::new();
        for pattern in &rule.after {
            let found = self.matching(table, std::slice::from_ref(pattern))?;
            if found.is_empty() && !self.is_partial {
                return Err(self.config.fault(table, format!("`after` names `{pattern}`, and there is no such test")));
            }
            after.extend(found);
        }
        let inputs = self.files(table, &rule.inputs)?;
        for &index in matching {
            let test = &mut tests[index];
            // A rule for `bank_*` may put them after `bank_setup`. A test that names itself is a cycle.
            let others = after.iter().filter(|&&other| other != index || rule.tests.is_empty());
            test.after.extend(others.map(|&other| self.names[other].0.clone()));
            test.after.sort();
            test.after.dedup();
            test.timeout = rule.timeout.or(test.timeout);
            test.always_runs |= rule.always;
            test.is_serial |= rule.serial;
            test.is_obsolete |= rule.obsolete;
            test.inputs =
                if test.inputs.is_empty() { inputs.clone() } else { [&test.inputs[..], &inputs].concat().into() };
        }
        Ok(())
    }

    /// The files that these paths, folders and globs name now.
    fn files<T>(&self, table: &Spanned<T>, patterns: &[String]) -> Result<Arc<[PathBuf]>> {
        let mut files = Vec::new();
        for pattern in patterns {
            let is_plain =
                |part: &std::path::Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
            let plain: PathBuf = Path::new(pattern).components().take_while(is_plain).collect();
            let rest = paths::shown(&plain, pattern.as_ref());
            let glob = Patterns::try_from(vec![rest.clone()]).map_err(|cause| self.config.fault(table, cause))?;
            let start = paths::normal(&self.root.join(plain));
            files.extend(
                files_under(&start, &[])
                    .filter(|file| rest.is_empty() || glob.matches(paths::relative_to(&start, file))),
            );
        }
        Ok(files.into())
    }
}
