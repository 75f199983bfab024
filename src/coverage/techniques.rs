//! What Pythia, DejaVu and data-flow selection make of a change. They are for comparison, and decide nothing.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::module::{Module, Visit};
use super::routine::{Part, Requirement, Routine, Trigger};
use crate::Precision;
use crate::impact::{Findings, ModuleTrace, Route, Snapshot, Versions};
use crate::matrix::RequirementKind;
use crate::source::{Edits, Sources, Text};

/// The recorded text, and how each file that was edited differs from it.
pub struct Change {
    sources: Sources,
    edits: FxHashMap<String, Edits>,
}

/// Which techniques select a test.
#[derive(Clone, Copy, Default)]
pub struct Votes {
    pub pythia: bool,
    pub deja_vu: bool,
    pub data_flow: bool,
}

/// The lines with code that a diff touches, or that are before an insertion.
/// A line with none, such as a brace, stands for those on each side of it in its function.
pub fn touched_lines(old: &Text, edits: &Edits, with_code: &BTreeSet<u32>) -> BTreeSet<u32> {
    let mut touched = BTreeSet::new();
    let is_inside = |&&line: &&u32| old.span_at(line).is_none_or(|lines| *lines.end() != line);
    for &line in edits.removed.iter().chain(edits.before_insertions.iter().filter(is_inside)) {
        if with_code.contains(&line) {
            touched.insert(line);
        } else if let Some(lines) = old.span_at(line) {
            let (before, after) =
                (with_code.range(*lines.start()..=line).next_back(), with_code.range(line..=*lines.end()).next());
            touched.extend(before.into_iter().chain(after));
        }
    }
    touched
}

impl Change {
    pub fn new(sources: Sources, root: &Path) -> Self {
        let edits = sources
            .files
            .par_iter()
            .filter_map(|(name, file)| Some((name.clone(), Edits::between(&file.text, &file.edited(root, name)?))));
        Self { edits: edits.collect(), sources }
    }

    /// The votes on each trace of the old binary. `None` if a snapshot is damaged.
    pub fn votes(&self, old: &Snapshot, new: &Snapshot, traces: &[&ModuleTrace]) -> Option<Vec<Votes>> {
        let no_text = Sources::default();
        let (was, is) = (Module::new(old, &self.sources)?, Module::new(new, &no_text)?);
        let mut partners = FxHashMap::<usize, Vec<usize>>::default();
        for ([was, is], _) in
            Findings::new(old, new, &[], Precision::Function).functions().filter(|(_, differs)| *differs)
        {
            partners.entry(was).or_default().push(is);
        }
        let is_edited = |function: &usize| {
            was.bodies.functions[*function]
                .lines
                .iter()
                .any(|row| row.line != 0 && self.edits.contains_key(&**was.file(row)))
        };
        let functions = (0..old.frames.len()).into_par_iter().filter(|it| partners.contains_key(it) || is_edited(it));
        let routines: Vec<_> = functions.map(|function| was.routine(function)).collect();
        let lines: Vec<_> = routines.par_iter().map(|routine| routine.requirements(RequirementKind::Line)).collect();
        let touched: FxHashMap<_, _> = (self.edits.iter())
            .map(|(name, edits)| {
                let in_file = lines.iter().flatten().filter(|(_, it)| *it.file == **name);
                let with_code = in_file.map(|(_, it)| it.line).collect();
                (name.as_str(), touched_lines(&self.sources.files[name].text, edits, &with_code))
            })
            .collect();

        let visits = was.visits(&Vec::from_iter(traces.iter().copied().enumerate()));
        let mut votes = vec![Votes::default(); traces.len()];
        for (routine, mut lines) in routines.iter().zip(lines) {
            lines.retain(|(_, it)| touched.get(&*it.file).is_some_and(|lines| lines.contains(&it.line)));
            let partners = partners.get(&(routine.function as usize)).into_iter().flatten();
            let partners: Vec<_> = partners.map(|&function| is.routine(function)).collect();
            let pairs =
                if lines.is_empty() && partners.is_empty() { Vec::new() } else { self.lost_pairs(routine, &partners) };
            let dangers: Vec<_> = partners.iter().flat_map(|partner| dangerous_edges(routine, partner)).collect();
            if lines.is_empty() && pairs.is_empty() && dangers.is_empty() {
                continue;
            }
            let first_mark = old.index.functions[routine.function as usize].edge_marks.start;
            votes.par_iter_mut().zip(&visits).filter(|(_, it)| it.trace.marks.contains(routine.function)).for_each(
                |(votes, visit @ Visit { trace, .. })| {
                    let run = if trace.has_edges_of(routine.function) {
                        was.run(routine.function, visit)
                    } else {
                        routine.chart.whole()
                    };
                    votes.pythia |= !routine.covered(&lines, &run).is_empty();
                    votes.data_flow |= !routine.covered(&pairs, &run).is_empty();
                    votes.deja_vu |=
                        dangers.iter().any(|it| it.is_none_or(|mark| trace.marks.contains(first_mark + mark)));
                },
            );
        }
        Some(votes)
    }

    /// The old function's definition-use pairs that have an end edited, or that the new one lacks.
    fn lost_pairs(&self, old: &Routine, partners: &[Routine]) -> Vec<(Trigger, Requirement)> {
        let now = partners.iter().flat_map(|partner| partner.requirements(RequirementKind::DefUse));
        let now: FxHashSet<_> = now.map(|(_, it)| (it.line, it.part)).collect();
        let survives = |Requirement { file, line, part, .. }: &Requirement| {
            let Part::Pair { variable, defined } = part else { return None };
            let moved = |line| self.edits.get(&**file).map_or(Some(line), |edits| edits.moved(line));
            let pair = (moved(*line)?, Part::Pair { variable: variable.clone(), defined: moved(*defined)? });
            (partners.is_empty() || now.contains(&pair)).then_some(())
        };
        old.requirements(RequirementKind::DefUse).into_iter().filter(|(_, it)| survives(it).is_none()).collect()
    }
}

/// The old marks after which one walk of both whole graphs finds a difference. `None` is the function's entry.
fn dangerous_edges(old: &Routine, new: &Routine) -> Vec<Option<u32>> {
    let Some(versions) = Versions::new(old.body, new.body) else { return vec![None] };
    let walk = |[was, is]: [usize; 2], marks: &[u32]| {
        let start = (old.chart.pieces.get(was)?.instructions.start, new.chart.pieces.get(is)?.instructions.start);
        versions.walk_from(start, &Route { marks: marks.to_vec(), unwound: false, is_deep: false })
    };
    if walk([0, 0], &[]).is_none() {
        return vec![None];
    }
    // Each pair of pieces here agrees up to the next decision.
    let (mut pending, mut seen, mut dangers) = (vec![[0, 0]], FxHashSet::default(), Vec::new());
    while let Some(pieces) = pending.pop() {
        let decision = old.chart.straight_from(pieces[0]).last().unwrap_or(pieces[0]);
        for (mark, to) in old.chart.exits_of(decision).filter_map(|(_, exit)| exit.mark.zip(exit.to)) {
            let Some(agreement) = walk(pieces, &[mark]) else {
                dangers.push(Some(mark));
                continue;
            };
            let onward = agreement.marks.iter().filter_map(|&mark| Some([to, new.chart.targets[mark as usize]?]));
            pending.extend(onward.filter(|&pieces| seen.insert(pieces)));
        }
    }
    dangers
}
