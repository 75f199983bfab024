//! Which definitions of a function's named variables reach which uses, and which pieces control which.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};

use super::chart::{Chart, Run};
use crate::binary::Locals;
use crate::binary::x86::{Frame, SlotUse};

struct Access {
    instruction: usize,
    piece: usize,
    bytes: Range<i64>,
    reads: bool,
    writes: bool,
}

/// Each variable that is read, with its accesses in the order of the code.
#[derive(Default)]
pub struct DataFlow(Vec<(usize, Vec<Access>)>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pair {
    /// Indexes the function's locals.
    pub variable: usize,
    /// Instructions.
    pub definition: usize,
    pub usage: usize,
}

impl DataFlow {
    /// Empty unless the variables stay in a frame of fixed shape.
    pub fn new(chart: &Chart, locals: &Locals) -> Self {
        let Some(frame) = Frame::of(&chart.listing).filter(|_| !locals.is_optimized) else { return Self::default() };
        let named = locals.variables.iter().enumerate().filter(|(_, variable)| !variable.name.is_empty());
        let mut extents: Vec<_> =
            named.filter_map(|(index, variable)| Some((frame.extent(variable)?, index))).collect();
        extents.sort_by_key(|(extent, _)| extent.start);
        extents.dedup_by_key(|(extent, _)| extent.start);
        // The caller defines an argument that it passes on the stack.
        let incoming =
            |bytes: &Range<i64>| Access { instruction: 0, piece: 0, bytes: bytes.clone(), reads: false, writes: true };
        let mut accesses: Vec<_> =
            extents.iter().map(|(extent, _)| Vec::from_iter((extent.start >= 0).then(|| incoming(extent)))).collect();
        for (piece, code) in chart.pieces.iter().enumerate().filter(|(_, piece)| !piece.is_noise) {
            for (instruction, slot) in code.instructions.clone().filter_map(|it| Some((it, frame.slots[it]?))) {
                let at = extents.partition_point(|(extent, _)| extent.start <= slot.offset).checked_sub(1);
                let Some(at) = at.filter(|&at| extents[at].0.contains(&slot.offset)) else { continue };
                let (bytes, is_first) = (slot.offset..slot.offset + slot.size, accesses[at].is_empty());
                let (bytes, reads, writes) = match slot.usage {
                    SlotUse::Read => (bytes, true, false),
                    SlotUse::Write => (bytes, false, true),
                    SlotUse::Update => (bytes, true, true),
                    // What is done through an address can't be seen, but the first thing must be to give it a value.
                    SlotUse::Address => (extents[at].0.clone(), !is_first, is_first),
                };
                accesses[at].push(Access { instruction, piece, bytes, reads, writes });
            }
        }
        let variables = extents.iter().map(|&(_, variable)| variable).zip(accesses);
        Self(variables.filter(|(_, accesses)| accesses.iter().any(|access| access.reads)).collect())
    }

    /// The pairs that are joined, along this run's exits, by a path with no other definition. Some come twice.
    pub fn pairs(&self, chart: &Chart, run: &Run) -> Vec<Pair> {
        let (mut pairs, mut pending, mut seen) =
            (Vec::new(), Vec::new(), FixedBitSet::with_capacity(chart.pieces.len()));
        for &(variable, ref accesses) in &self.0 {
            for (at, definition) in
                accesses.iter().enumerate().filter(|(_, it)| it.writes && run.pieces.contains(it.piece))
            {
                let Range { start, end } = definition.bytes;
                seen.clear();
                pending.push((definition.piece, at + 1));
                'paths: while let Some((piece, first)) = pending.pop() {
                    for access in accesses[first..].iter().take_while(|access| access.piece == piece) {
                        if access.reads && access.bytes.start < end && start < access.bytes.end {
                            pairs.push(Pair {
                                variable,
                                definition: definition.instruction,
                                usage: access.instruction,
                            });
                        }
                        if access.writes && access.bytes.start <= start && end <= access.bytes.end {
                            continue 'paths;
                        }
                    }
                    let onward = chart.exits_of(piece).filter(|&(exit, _)| run.exits.contains(exit));
                    let onward = onward.filter_map(|(_, exit)| exit.to).filter(|&to| !seen.put(to));
                    pending.extend(onward.map(|to| (to, accesses.partition_point(|access| access.piece < to))));
                }
            }
        }
        pairs
    }
}

/// Each deciding piece with each piece that runs or not by its decision (Ferrante, Ottenstein and Warren, 1987).
pub fn control_dependences(chart: &Chart) -> Vec<(usize, usize)> {
    let end = chart.pieces.len();
    let onward =
        |piece| chart.real_exits_of(piece).filter(|(_, it)| !it.is_unwinding).map(|(_, it)| it.to.unwrap_or(end));
    let edges = (0..end).flat_map(|piece| {
        onward(piece).chain(onward(piece).next().is_none().then_some(end)).map(move |to| (to as u32, piece as u32))
    });
    let reversed = DiGraph::<(), ()>::from_edges(edges.chain([(end as u32, end as u32)]));
    let dominators = dominators::simple_fast(&reversed, NodeIndex::new(end));
    let join = |&piece: &usize| dominators.immediate_dominator(NodeIndex::new(piece)).map(NodeIndex::index);
    let mut dependences = Vec::new();
    for piece in 0..end {
        let arms = onward(piece).flat_map(|first| {
            std::iter::successors(Some(first), join).take_while(move |&it| it != end && Some(it) != join(&piece))
        });
        dependences.extend(arms.map(|controlled| (piece, controlled)));
    }
    dependences
}
