//! The gaps in one compiled function.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Gap;
use super::altered::Earlier;
use super::data_flow::control_dependences;
use super::module::Visit;
use super::routine::{Part, Requirement, Routine, Trigger};
use crate::binary::LineRow;
use crate::matrix::RequirementKind;

/// Each file's changed lines. `None` stands for every line.
pub struct Changed<'a>(pub Option<FxHashMap<&'a str, BTreeSet<u32>>>);

impl Changed<'_> {
    pub fn any_in(&self, file: &str, lines: RangeInclusive<u32>) -> bool {
        self.0.as_ref().is_none_or(|files| files.get(file).is_some_and(|it| it.range(lines).next().is_some()))
    }
}

/// What one copy of a function shows. Another copy may cover what this one leaves.
#[derive(Default)]
pub struct Survey {
    pub covered: Vec<Requirement>,
    /// If the copy never ran, its entry is first.
    pub open: Vec<(Requirement, Gap)>,
    /// It ran with no record of its edges, or is optimised, so that its lines are only rough.
    pub is_unsure: bool,
    pub inlinable: Option<Inlinable>,
}

/// An optimised function that no test entered. Tests may have run it inside its callers.
pub struct Inlinable {
    entry: Requirement,
    /// Its own lines, without those that were inlined into it.
    lines: Vec<Requirement>,
}

impl Inlinable {
    fn of(routine: &Routine) -> Option<Self> {
        let (_, entry) = routine.requirements(RequirementKind::Function).pop()?;
        let (file, line) = routine.module.definition(routine.function as usize)?;
        let span = &file.text.function_at(line)?.lines;
        let lines = routine.requirements(RequirementKind::Line).into_iter().map(|(_, line)| line);
        Some(Self { lines: lines.filter(|it| it.file == entry.file && span.contains(&it.line)).collect(), entry })
    }

    pub fn cover_if_inlined(self, covered: &mut FxHashSet<Requirement>) {
        if self.lines.iter().any(|line| covered.contains(line)) {
            // An inlined copy has no code for the heading.
            covered.extend(self.lines.into_iter().filter(|it| it.line == self.entry.line));
            covered.insert(self.entry);
        }
    }
}

pub fn survey(routine: &Routine, visits: &[&Visit], changed: &Changed, earlier: Option<&Earlier>) -> Survey {
    use RequirementKind::{DefUse, Edge, Function, Line};
    let (module, mut survey) = (routine.module, Survey::default());
    let place = |row: &LineRow| (module.file(row).clone(), row.line);
    let rows = routine.body.lines.iter().filter(|row| row.line != 0);
    let mut written: FxHashSet<_> =
        rows.filter(|row| changed.any_in(module.file(row), row.line..=row.line)).map(place).collect();
    let is_test_code = module.is_test_code(routine.function as usize);
    if let Some(earlier) = earlier.filter(|_| written.is_empty() && !is_test_code) {
        written.extend(earlier.altered_lines(routine).iter().map(place));
    }
    if written.is_empty() && visits.is_empty() {
        return survey;
    }
    let has_edges = visits.iter().all(|visit| visit.trace.has_edges_of(routine.function));
    survey.is_unsure = (!has_edges || routine.body.locals.is_optimized) && !written.is_empty() && !is_test_code;
    if survey.is_unsure && visits.is_empty() {
        survey.inlinable = Inlinable::of(routine);
    }
    let runs = module.runs(routine.function, visits);
    let has_run = |piece: usize| runs.keys().any(|run| run.pieces.contains(piece));
    let has_run_instruction = |it| has_run(routine.chart.pieces.partition_point(|piece| piece.instructions.end <= it));

    // Product code may be inlined into a test, and there only its lines can be told.
    let kinds: &[_] =
        if is_test_code || written.is_empty() { &[Function, Line] } else { &[Function, Line, Edge, DefUse] };
    for &kind in kinds {
        let requirements = routine.requirements(kind);
        let mut is_covered = vec![!has_edges; requirements.len()];
        runs.keys().flat_map(|run| routine.covered(&requirements, run)).for_each(|it| is_covered[it as usize] = true);
        let dependent =
            (kind == DefUse && changed.0.is_some()).then(|| dependent_lines(routine, &requirements, &written));
        for ((trigger, requirement), is_covered) in requirements.into_iter().zip(is_covered) {
            if is_covered {
                survey.covered.push(requirement);
                continue;
            }
            let is_written = written.contains(&(requirement.file.clone(), requirement.line));
            let (detail, is_implied) = match (trigger, &requirement.part) {
                _ if is_test_code => continue,
                (Trigger::Entry, _) if kind == Function => ("no test calls this function".to_owned(), false),
                (Trigger::Piece(_), _) if is_written => ("no test runs this line".to_owned(), visits.is_empty()),
                (Trigger::Exit(exit), _) if is_written && !routine.is_failure(trigger) => {
                    (describe_edge(routine, exit, requirement.line), !has_run(routine.chart.exits[exit].from))
                }
                (Trigger::Pair(pair), Part::Pair { variable, defined })
                    if dependent.as_ref().is_none_or(|it| it.contains(defined) || it.contains(&requirement.line)) =>
                {
                    let is_implied =
                        [(pair.definition, *defined), (pair.usage, requirement.line)].iter().any(|&(it, line)| {
                            !has_run_instruction(it) && written.contains(&(requirement.file.clone(), line))
                        });
                    (
                        format!("no test uses `{variable}` here as line {defined} sets it"),
                        is_implied || visits.is_empty(),
                    )
                }
                _ => continue,
            };
            let (file, line, function) = (requirement.file.to_string(), requirement.line, routine.frame.name.clone());
            survey.open.push((requirement, Gap { kind, file, line, function, detail, is_implied }));
        }
    }
    survey
}

fn describe_edge(routine: &Routine, exit: usize, line: u32) -> String {
    let chart = routine.chart;
    let onward: Vec<_> = chart.exits[exit].to.into_iter().flat_map(|to| chart.straight_from(to)).collect();
    let mut rows = onward.iter().flat_map(|&piece| routine.rows_of(piece));
    match (rows.find(|row| row.line != line && !routine.module.is_punctuation(row)), onward.last()) {
        (Some(row), _) => format!("no test takes the branch to line {}", row.line),
        (_, Some(&last)) if chart.pieces[last].exits.is_empty() => {
            "no test takes a branch here that ends the function".to_owned()
        }
        _ => "no test takes one of the branches on this line".to_owned(),
    }
}

/// The function's lines that were written, and those that depend on them through data or control.
fn dependent_lines(
    routine: &Routine,
    pairs: &[(Trigger, Requirement)],
    written: &FxHashSet<(Arc<str>, u32)>,
) -> FxHashSet<u32> {
    let mut dependents = FxHashMap::<u32, Vec<u32>>::default();
    for (_, requirement) in pairs {
        if let Part::Pair { defined, .. } = requirement.part {
            dependents.entry(defined).or_default().push(requirement.line);
        }
    }
    for (decider, piece) in control_dependences(routine.chart) {
        if let Some(row) = routine.deciding_row(decider) {
            dependents.entry(row.line).or_default().extend(routine.rows_of(piece).map(|row| row.line));
        }
    }
    let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(written.iter().map(|&(_, line)| line)));
    while let Some(line) = pending.pop() {
        if found.insert(line) {
            pending.extend(dependents.get(&line).into_iter().flatten());
        }
    }
    found
}
