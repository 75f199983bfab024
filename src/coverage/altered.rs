//! The lines whose machine code changed though their text did not, as when a constant or a macro is edited.

use std::hash::{Hash, Hasher};

use iced_x86::Register;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::module::Module;
use super::routine::Routine;
use crate::binary::LineRow;
use crate::impact::NodeKind;

/// A binary as it was before the last change.
pub struct Earlier<'a> {
    module: Module<'a>,
    by_name: FxHashMap<&'a str, Vec<usize>>,
}

impl<'a> Earlier<'a> {
    pub fn new(module: Module<'a>) -> Self {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for (function, frame) in module.snapshot.frames.iter().enumerate() {
            by_name.entry(frame.name.as_str()).or_default().push(function);
        }
        Self { module, by_name }
    }

    /// The lines that do what no line of an earlier function of the same name did.
    pub fn altered_lines(&self, routine: &Routine) -> Vec<LineRow> {
        /// A name that is shared more widely says too little of which function is meant.
        const MOST_NAMESAKES: usize = 16;
        let namesakes = self.by_name.get(&*routine.frame.name).filter(|all| all.len() <= MOST_NAMESAKES);
        let is_plain = |&function: &usize| !self.module.bodies.functions[function].locals.is_optimized;
        let Some(namesakes) = namesakes.filter(|all| all.iter().all(is_plain) && !routine.body.locals.is_optimized)
        else {
            return Vec::new();
        };
        let earlier = namesakes.iter().flat_map(|&function| fingerprints(&self.module.routine(function)));
        let earlier: FxHashSet<_> = earlier.map(|(_, hash)| hash).collect();
        fingerprints(routine).into_iter().filter(|(_, hash)| !earlier.contains(hash)).map(|(row, _)| row).collect()
    }
}

/// For each line, a hash of its operations and constants. Registers, slots and addresses are left out.
fn fingerprints(routine: &Routine) -> Vec<(LineRow, u64)> {
    let (graph, references) = (&routine.module.snapshot.graph, &routine.body.references);
    let mut lines = FxHashMap::<_, FxHasher>::default();
    let pieces = routine.chart.pieces.iter().filter(|piece| !piece.is_noise);
    for index in pieces.flat_map(|piece| piece.instructions.clone()) {
        let Some(row) = routine.row_of(index) else { continue };
        let (hasher, instruction) =
            (lines.entry((row.file, row.line)).or_default(), &routine.chart.listing.instructions[index]);
        instruction.mnemonic().hash(hasher);
        if let Ok(at) = references.binary_search_by_key(&(index as u32), |it| it.instruction) {
            let is_constant = |&node: &_| graph.node_weight(node).is_some_and(|it| it.kind == NodeKind::Constant);
            let constant = references[at].target.map(|(node, _)| node.into()).filter(is_constant);
            let parts = constant.into_iter().flat_map(|node| graph.neighbors(node).filter(is_constant).chain([node]));
            parts.for_each(|node| graph[node].hash.hash(hasher));
        } else if instruction.op0_register() != Register::RSP {
            (0..instruction.op_count()).for_each(|operand| instruction.try_immediate(operand).ok().hash(hasher));
        }
    }
    lines.into_iter().map(|((file, line), hasher)| (LineRow { offset: 0, file, line }, hasher.finish())).collect()
}
