//! Guesses from the text alone which tests a change will select. Text misses much, so nothing is skipped on its word.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::techniques::touched_lines;
use super::{Also, Coverage};
use crate::Result;
use crate::matrix::RequirementKind;
use crate::source::git::Revision;
use crate::source::{Edits, Text};
use crate::store::Chosen;
use crate::suite::Project;

/// The tests that a text diff points to.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// Always true: this is not what `run` would run.
    pub is_estimate: bool,
    /// The number of recorded tests.
    pub total: usize,
    /// In the suite's order.
    pub selected: Vec<Chosen>,
}

impl Coverage<'_> {
    /// Compares the source files of the project that holds `folder` with a git revision, or else with the last run.
    pub fn estimate(&self, folder: &Path, revision: Option<&str>, filter: Option<&str>) -> Result<Estimate> {
        self.need_edges()?;
        let root = Project::find(folder, None)?.root;
        let revision = revision.map(|name| Revision::find(&root, name)).transpose()?;
        let mut diffs = Vec::new();
        for (name, file) in &self.sources.files {
            // The recording may be of either side of the diff, or of neither.
            let then = revision.as_ref().map(|revision| revision.text(name));
            let versions = match then {
                Some(None) => continue,
                _ => file.edited(&root, name).into_iter().chain(then.flatten()),
            };
            let versions = versions.map(|text| (Edits::between(&file.text, &text), text));
            diffs.extend(
                versions.filter(|(edits, _)| !edits.is_empty()).map(|(edits, text)| (name, &file.text, edits, text)),
            );
        }

        let mut reasons: Vec<Option<String>> = vec![None; self.tests.len()];
        if !diffs.is_empty() {
            let table = self.table(RequirementKind::Line, Also::TestCode)?;
            for (name, recorded, edits, other) in diffs {
                let in_file = table.of_file(name);
                let line_of = |index: usize| table.requirements[index].0.line;
                let with_code: BTreeSet<_> = in_file.clone().map(line_of).collect();
                let touched = touched_lines(recorded, &edits, &with_code);
                let declares = |text: &Text, lines: &[u32]| lines.iter().any(|&line| text.is_declaration(line));
                let has_declaration = declares(recorded, &edits.removed) || declares(&other, &edits.added);
                for (covers, reason) in table.covers.iter().zip(&mut reasons).filter(|(_, reason)| reason.is_none()) {
                    let mut ran = in_file.clone().filter(|&index| covers.contains(index)).map(line_of).peekable();
                    let uses_file = ran.peek().is_some() || in_file.is_empty();
                    *reason = ran
                        .find(|line| touched.contains(line))
                        .map(|line| format!("it ran {name}:{line}"))
                        .or_else(|| (has_declaration && uses_file).then(|| format!("a declaration in {name} changed")));
                }
            }
            for (_, reason) in self.tests.iter().zip(&mut reasons).filter(|(test, _)| !test.is_traced()) {
                reason.get_or_insert_with(|| "what it runs is not traced".to_owned());
            }
        }
        let tests = self.tests.iter().zip(reasons).filter(|(test, _)| filter.is_none_or(|it| test.name.contains(it)));
        let selected = tests.clone().filter_map(|(test, reason)| {
            let reason =
                reason.or_else(|| test.is_behind.then(|| "it has yet to run on the latest code".to_owned()))?;
            Some(Chosen { name: test.name.clone(), reason, seconds: test.evidence.as_ref().map(|_| test.seconds) })
        });
        Ok(Estimate { is_estimate: true, total: tests.count(), selected: selected.collect() })
    }
}
