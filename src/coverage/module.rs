//! One binary's functions, and what each test ran of them.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::callees::{Callees, Fate};
use super::chart::{Chart, Run};
use super::routine::Routine;
use crate::binary::LineRow;
use crate::impact::{Bodies, FunctionEntry, ModuleTrace, Snapshot};
use crate::source::{LineKind, SourceFile, Sources};

/// One test's use of a binary.
pub struct Visit<'a> {
    pub test: usize,
    pub trace: &'a ModuleTrace,
    /// The functions that it entered, and that never returned.
    stuck: FxHashSet<u32>,
}

/// A binary, with the text of its files.
pub struct Module<'a> {
    pub snapshot: &'a Snapshot,
    pub bodies: &'a Bodies,
    callees: Callees<'a>,
    charts: Vec<OnceLock<Chart>>,
    files: Vec<(Arc<str>, Option<&'a SourceFile>)>,
    sources: &'a Sources,
}

impl<'a> Module<'a> {
    /// `None` if the snapshot is damaged.
    pub fn new(snapshot: &'a Snapshot, sources: &'a Sources) -> Option<Self> {
        let bodies = snapshot.bodies()?;
        let files = bodies.files.iter().map(|name| (name.as_str().into(), sources.files.get(name))).collect();
        let charts = bodies.functions.iter().map(|_| OnceLock::new()).collect();
        Some(Self { snapshot, bodies, charts, callees: Callees::new(snapshot, &bodies.functions), files, sources })
    }

    pub fn routine(&self, function: usize) -> Routine<'_> {
        Routine::new(self, function)
    }

    pub fn chart(&self, function: usize) -> &Chart {
        self.charts[function].get_or_init(|| Chart::new(&self.bodies.functions[function], &self.callees))
    }

    /// The visits of these tests, given with their traces.
    pub fn visits<'t>(&self, traces: &[(usize, &'t ModuleTrace)]) -> Vec<Visit<'t>> {
        let doomed_marks = |(function, entry): (usize, &FunctionEntry)| {
            let chart = self.chart(function);
            let marks = entry.edge_marks.clone().zip(chart.targets.iter().copied()).chain([(function as u32, Some(0))]);
            let is_doomed = |piece: usize| chart.pieces.get(piece).is_some_and(|it| it.fate != Fate::Returns);
            marks.filter(move |&(_, to)| to.is_some_and(is_doomed)).map(|(mark, _)| mark)
        };
        let doomed: FxHashSet<_> =
            self.snapshot.index.functions.par_iter().enumerate().flat_map_iter(doomed_marks).collect();
        let visit = |&(test, trace): &(usize, &'t ModuleTrace)| {
            let mut visit = Visit { test, trace, stuck: FxHashSet::default() };
            let mut may_be_stuck = trace.marks.within(0..u32::MAX).iter().any(|mark| doomed.contains(mark));
            // A function that is stuck may leave its callers stuck too.
            while std::mem::take(&mut may_be_stuck) {
                for &function in trace.marks.within(0..self.snapshot.function_count()) {
                    if trace.has_edges_of(function)
                        && !self.chart(function as usize).returns_in(&self.run(function, &visit))
                    {
                        may_be_stuck |= visit.stuck.insert(function);
                    }
                }
            }
            visit
        };
        traces.par_iter().map(visit).collect()
    }

    /// What a test that entered a function ran of it.
    pub fn run(&self, function: u32, visit: &Visit) -> Run {
        let (range, all) = (self.snapshot.index.functions[function as usize].edge_marks.clone(), &visit.trace.marks);
        let marks: Vec<_> = all.within(range.clone()).iter().map(|mark| mark - range.start).collect();
        self.chart(function as usize).run(&marks, |callee| all.contains(callee), |callee| visit.stuck.contains(&callee))
    }

    /// For each function, the visits that entered it.
    pub fn by_function<'v>(&self, visits: &'v [Visit<'v>]) -> Vec<Vec<&'v Visit<'v>>> {
        let count = self.snapshot.function_count();
        let mut entered = vec![Vec::new(); count as usize];
        for visit in visits {
            visit.trace.marks.within(0..count).iter().for_each(|&function| entered[function as usize].push(visit));
        }
        entered
    }

    /// The different ways in which these visits ran a function, each with its tests.
    pub fn runs(&self, function: u32, visits: &[&Visit]) -> FxHashMap<Run, Vec<usize>> {
        let mut runs = FxHashMap::<_, Vec<_>>::default();
        visits.iter().for_each(|visit| runs.entry(self.run(function, visit)).or_default().push(visit.test));
        runs
    }

    pub fn is_test_code(&self, function: usize) -> bool {
        let frame = &self.snapshot.frames[function];
        frame.is_test_code || self.definition(function).is_some_and(|(file, line)| file.is_test_code(line))
    }

    /// Whether an attribute, such as `derive`, wrote the function.
    pub fn is_derived(&self, function: usize) -> bool {
        self.definition(function).is_some_and(|(file, line)| {
            file.text.kind(line) == LineKind::Attribute && file.text.function_at(line).is_none()
        })
    }

    pub fn definition(&self, function: usize) -> Option<(&SourceFile, u32)> {
        let source = self.snapshot.frames[function].source.as_ref()?;
        Some((self.sources.files.get(&source.file)?, source.line))
    }

    pub fn file(&self, row: &LineRow) -> &Arc<str> {
        &self.files[row.file as usize].0
    }

    pub fn is_punctuation(&self, row: &LineRow) -> bool {
        self.files[row.file as usize].1.is_some_and(|file| file.text.kind(row.line) == LineKind::Punctuation)
    }
}
