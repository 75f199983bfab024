//! The code that no test runs: all of it, or what a change wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::Coverage;
use super::altered::Earlier;
use super::linked::Linked;
use super::module::Module;
use super::recorded::and_more;
use super::routine::{Part, Requirement};
use super::survey::{Changed, survey};
use crate::matrix::RequirementKind;
use crate::source::git::Revision;
use crate::source::{Edits, Sources};
use crate::store::LastChange;
use crate::suite::Project;
use crate::{Error, Result};

/// Where to look for gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent<'a> {
    /// In the last change to the product's code that a run followed.
    LastChange,
    /// In all that differs from this git revision.
    Since(&'a str),
    /// Everywhere.
    All,
}

/// Something that no test runs.
#[derive(Clone, Debug, Serialize)]
pub struct Gap {
    /// `Function`, `Line`, `Edge` or `DefUse`.
    pub kind: RequirementKind,
    /// Relative to the project.
    pub file: String,
    /// From 1. For a definition-use pair, the line of the use.
    pub line: u32,
    /// The function that it is in.
    pub function: String,
    /// What never happens, in words.
    pub detail: String,
    /// It follows from another gap, as a line does from its function.
    pub is_implied: bool,
}

/// The result of a search for gaps.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Gaps {
    /// In the order of the source.
    pub gaps: Vec<Gap>,
    /// Whether there was anything to look in. After a first recording there is no last change.
    pub has_extent: bool,
    /// The files that were edited after the tests last ran, so that the result is out of date.
    pub edited: Vec<String>,
    /// Why there may be more gaps, or fewer.
    pub doubts: Vec<String>,
}

impl Coverage<'_> {
    /// The gaps of the project that holds `folder`, as of its last run.
    pub fn gaps(&self, folder: &Path, extent: Extent) -> Result<Gaps> {
        let (root, files) = (Project::find(folder, None)?.root, &self.sources.files);
        let changed = self.changed(&root, extent)?;
        let LastChange(images) = self.store.note()?.filter(|_| extent == Extent::LastChange).unwrap_or_default();

        let (mut covered, mut open, mut unsure) = (FxHashSet::default(), Vec::new(), BTreeSet::new());
        let (mut linked, mut inlinable, no_text) = (Linked::default(), Vec::new(), Sources::default());
        self.each_module(false, |image, module, entered| {
            let earlier = images.iter().find(|&&(_, new)| new == image).map(|&(old, _)| self.snapshot(old));
            let earlier = earlier.transpose()?.flatten();
            let earlier = earlier.as_ref().and_then(|snapshot| Module::new(snapshot, &no_text)).map(Earlier::new);
            let surveys = entered.par_iter().enumerate().filter(|&(function, _)| !module.is_derived(function));
            let surveys =
                surveys.map(|(it, visits)| (it, survey(&module.routine(it), visits, &changed, earlier.as_ref())));
            for (function, survey) in surveys.collect::<Vec<_>>() {
                covered.extend(survey.covered);
                open.push(survey.open);
                inlinable.extend(survey.inlinable);
                unsure.extend(survey.is_unsure.then(|| module.snapshot.frames[function].name.clone()));
            }
            linked.add(module);
            Ok(())
        })?;
        if linked.is_empty() || files.values().all(|file| file.is_test_file) {
            return Err(self.nothing_traced());
        }
        inlinable.into_iter().for_each(|function| function.cover_if_inlined(&mut covered));
        let (maybe_inlined, unlinked): (Vec<_>, Vec<_>) =
            self.unlinked(&linked, &changed).into_iter().partition(|gap| linked.is_optimized(&gap.file));
        let mut gaps: Vec<_> = left_by_every_copy(open, &covered).chain(unlinked).collect();
        gaps.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));

        let mut doubts = self.doubts();
        doubts.extend(match (self.test_without_edges(), unsure.first()) {
            (Some(_), _) => Some("gaps inside functions need `callgrove record --precision edge`".to_owned()),
            (_, first) => first
                .map(|it| format!("some functions are optimised, or ran with no record of their edges, such as {it}")),
        });
        doubts.extend(maybe_inlined.first().map(|Gap { function, file, line, .. }| {
            format!(
                "in optimised code a function that was inlined can look like one that nothing calls, so {function} \
                 ({file}:{line}){} may be untested; a build without optimisation will tell",
                and_more(maybe_inlined.len() - 1)
            )
        }));
        let edited = files.par_iter().filter(|(name, file)| file.edited(&root, name).is_some());
        let has_extent = extent != Extent::LastChange || self.sources.has_change || !images.is_empty();
        Ok(Gaps { gaps, has_extent, edited: edited.map(|(name, _)| name.clone()).collect(), doubts })
    }

    fn nothing_traced(&self) -> Error {
        let cause = if self.tests.is_empty() {
            "no test has been recorded; run `callgrove run` first"
        } else if self.tests.iter().all(|test| test.is_behind) {
            "no test has run on the latest code; run `callgrove run` first"
        } else {
            "no test was traced in the product's code; is it built with debug information, and not stripped?"
        };
        Error::Usage(format!("cannot look for gaps: {cause}"))
    }

    /// The changed functions in the text that have no code in any binary.
    fn unlinked(&self, linked: &Linked, changed: &Changed) -> Vec<Gap> {
        let mut gaps = Vec::new();
        for (name, file) in self.sources.files.iter().filter(|(_, file)| !file.is_test_file) {
            let functions = file.text.functions().iter().filter(|it| changed.any_in(name, it.lines.clone()));
            gaps.extend(functions.filter(|it| !linked.has_code(name, it.lines.clone())).map(|function| Gap {
                kind: RequirementKind::Function,
                file: name.clone(),
                line: *function.lines.start(),
                function: function.name.clone(),
                detail: "no test's binary holds this function".to_owned(),
                is_implied: false,
            }));
        }
        gaps
    }

    fn changed(&self, root: &Path, extent: Extent) -> Result<Changed<'_>> {
        let files = self.sources.files.iter().filter(|(_, file)| !file.is_test_file);
        Ok(Changed(match extent {
            Extent::All => None,
            Extent::LastChange => {
                Some(files.map(|(name, it)| (&**name, it.changed.iter().copied().collect())).collect())
            }
            Extent::Since(revision) => {
                let revision = Revision::find(root, revision)?;
                let added = |name, text| Some(Edits::between(&revision.text(name)?, text).added.into_iter().collect());
                Some(files.filter_map(|(name, file)| Some((&**name, added(name, &file.text)?))).collect())
            }
        }))
    }
}

/// Joins what each copy of each function leaves open.
fn left_by_every_copy(
    copies: Vec<Vec<(Requirement, Gap)>>,
    covered: &FxHashSet<Requirement>,
) -> impl Iterator<Item = Gap> {
    let mut gaps = BTreeMap::new();
    for open in copies {
        // A copy that never ran, of a function that did, adds only the lines that the other copies lack.
        let is_spare = open.first().is_some_and(|(it, _)| it.part == Part::Entry && covered.contains(it));
        for (requirement, gap) in open {
            if !covered.contains(&requirement) && (!is_spare || requirement.part == Part::Line) {
                let is_implied = gap.is_implied && !is_spare;
                gaps.entry(requirement).or_insert(gap).is_implied &= is_implied;
            }
        }
    }
    gaps.into_values()
}
