//! One compiled function's requirements, named so that all its copies, in any binary, share them.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::callees::Fate;
use super::chart::{Chart, Run};
use super::data_flow::{DataFlow, Pair};
use super::module::Module;
use crate::binary::LineRow;
use crate::impact::Body;
use crate::matrix::RequirementKind;
use crate::tree::Frame;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Requirement {
    pub file: Arc<str>,
    pub line: u32,
    pub part: Part,
    /// Tells functions on one line apart. Empty for a line.
    pub owner: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Part {
    Entry,
    Line,
    /// Counted along the line.
    Block(u32),
    Edge {
        decision: u32,
        way: u32,
    },
    /// The requirement's line is the use's.
    Pair {
        variable: Arc<str>,
        defined: u32,
    },
}

/// What must run for a requirement to be covered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Trigger {
    Entry,
    Piece(usize),
    Exit(usize),
    Pair(Pair),
}

pub struct Routine<'a> {
    pub module: &'a Module<'a>,
    pub function: u32,
    pub frame: &'a Frame,
    pub body: &'a Body,
    pub chart: &'a Chart,
    owner: Arc<str>,
    data_flow: OnceLock<DataFlow>,
}

impl<'a> Routine<'a> {
    pub fn new(module: &'a Module<'a>, function: usize) -> Self {
        let (frame, body) = (&module.snapshot.frames[function], &module.bodies.functions[function]);
        // Every instance of a template or a generic function is the same source.
        let stem = frame.name.split(['<', '(']).next().filter(|stem| !stem.is_empty()).unwrap_or(&frame.name);
        let (owner, chart) = (stem.trim_end_matches(':').into(), module.chart(function));
        Self { module, function: function as u32, frame, body, owner, chart, data_flow: OnceLock::new() }
    }

    /// The rows from the first to the one that holds this instruction.
    fn rows_to(&self, instruction: usize) -> &'a [LineRow] {
        let (rows, offset) = (&self.body.lines, self.chart.listing.offset(instruction));
        &rows[..rows.partition_point(|row| row.offset <= offset)]
    }

    /// An instruction's row. Code of no line belongs with what is before it.
    pub fn row_of(&self, instruction: usize) -> Option<&'a LineRow> {
        self.rows_to(instruction).iter().rfind(|row| row.line != 0)
    }

    pub fn rows_of(&self, piece: usize) -> impl Iterator<Item = &'a LineRow> + use<'a> {
        let instructions = &self.chart.pieces[piece].instructions;
        let rows = &self.rows_to(instructions.end - 1)[self.rows_to(instructions.start).len().saturating_sub(1)..];
        rows.iter().filter(|row| row.line != 0)
    }

    /// The row of a piece's last instruction.
    pub fn deciding_row(&self, piece: usize) -> Option<&'a LineRow> {
        self.row_of(self.chart.pieces[piece].instructions.end - 1)
    }

    pub fn pairs(&self, run: &Run) -> Vec<Pair> {
        self.data_flow.get_or_init(|| DataFlow::new(self.chart, &self.body.locals)).pairs(self.chart, run)
    }

    fn at(&self, row: &LineRow, part: Part) -> Requirement {
        let owner = if part == Part::Line { Arc::default() } else { self.owner.clone() };
        Requirement { file: self.module.file(row).clone(), line: row.line, part, owner }
    }

    /// Sorted by trigger. A requirement may have several.
    pub fn requirements(&self, kind: RequirementKind) -> Vec<(Trigger, Requirement)> {
        let entry = self.frame.source.iter().map(|source| {
            let (file, owner) = (source.file.as_str().into(), self.owner.clone());
            (Trigger::Entry, Requirement { file, line: source.line, part: Part::Entry, owner })
        });
        let pieces = (0..self.chart.pieces.len()).filter(|&piece| !self.chart.pieces[piece].is_noise);
        let mut counts = FxHashMap::<_, u32>::default();
        let mut number = |row: &LineRow| *counts.entry((row.file, row.line)).and_modify(|it| *it += 1).or_insert(1);
        match kind {
            RequirementKind::Line => {
                let rows = pieces.flat_map(|piece| self.rows_of(piece).map(move |row| (piece, row)));
                let rows = rows.filter(|(_, row)| !self.module.is_punctuation(row));
                rows.map(|(piece, row)| (Trigger::Piece(piece), self.at(row, Part::Line))).collect()
            }
            RequirementKind::Block => {
                let leaders = self.leaders();
                let block = |piece: usize| {
                    let row = self.rows_of(piece).next().or(self.deciding_row(piece))?;
                    Some((Trigger::Piece(piece), self.at(row, Part::Block(number(row)))))
                };
                pieces.filter(|&piece| leaders[piece]).filter_map(block).collect()
            }
            RequirementKind::Edge => {
                let mut edges: Vec<_> = entry.collect();
                for piece in pieces {
                    let ways = self.chart.real_exits_of(piece).filter(|(_, exit)| !exit.is_unwinding);
                    // A decision on a closing brace is whether to drop a value.
                    let row = self.deciding_row(piece).filter(|row| !self.module.is_punctuation(row));
                    if let Some(row) = row.filter(|_| ways.clone().count() > 1) {
                        let decision = number(row);
                        let edge = |((exit, _), way)| (Trigger::Exit(exit), self.at(row, Part::Edge { decision, way }));
                        edges.extend(ways.zip(1..).map(edge));
                    }
                }
                edges
            }
            RequirementKind::DefUse => {
                let mut pairs = self.pairs(&self.chart.whole());
                pairs.sort_unstable();
                pairs.dedup();
                let requirement = |pair: Pair| {
                    let (definition, usage) = (self.row_of(pair.definition)?, self.row_of(pair.usage)?);
                    let variable = self.body.locals.variables[pair.variable].name.as_str().into();
                    let part = Part::Pair { variable, defined: definition.line };
                    (!self.module.is_punctuation(usage)).then(|| (Trigger::Pair(pair), self.at(usage, part)))
                };
                pairs.into_iter().filter_map(requirement).collect()
            }
            _ => entry.collect(),
        }
    }

    /// For each piece, whether a basic block starts with it.
    fn leaders(&self) -> Vec<bool> {
        let count = self.chart.pieces.len();
        let (mut is_leader, mut is_reached) = (vec![false; count], vec![false; count]);
        for piece in 0..count {
            let is_decision = self.chart.real_exits_of(piece).filter(|(_, exit)| !exit.is_unwinding).count() > 1;
            for (to, exit) in self.chart.real_exits_of(piece).filter_map(|(_, exit)| Some((exit.to?, exit))) {
                is_leader[to] |=
                    std::mem::replace(&mut is_reached[to], true) || is_decision || exit.is_unwinding || to == 0;
            }
        }
        is_leader.iter().zip(is_reached).map(|(&is_leader, is_reached)| is_leader || !is_reached).collect()
    }

    /// Which of these requirements, all of one kind, a run covers.
    pub fn covered(&self, requirements: &[(Trigger, Requirement)], run: &Run) -> Vec<u32> {
        if let Some((Trigger::Pair(_), _)) = requirements.first() {
            let find = |pair| requirements.binary_search_by_key(&Trigger::Pair(pair), |&(trigger, _)| trigger).ok();
            return self.pairs(run).into_iter().filter_map(find).map(|index| index as u32).collect();
        }
        let has_fired = |trigger| match trigger {
            Trigger::Piece(piece) => run.pieces.contains(piece),
            Trigger::Exit(exit) => run.exits.contains(exit),
            _ => true,
        };
        (0..).zip(requirements).filter(|&(_, &(trigger, _))| has_fired(trigger)).map(|(index, _)| index).collect()
    }

    /// Whether only a failed assertion, or another panic, goes this way.
    pub fn is_failure(&self, trigger: Trigger) -> bool {
        matches!(trigger, Trigger::Exit(exit) if self.chart.fate_of(&self.chart.exits[exit]) >= Fate::Panics)
    }
}
