//! Finds ways into the trampolines of functions that are too small for a gate, as gcc leaves them at `-O1` or `-Og`.

use std::collections::BTreeSet;

use super::gates::{JUMP, SHORT_JUMP, short_reach};
use super::patch::{Patch, Way};
use crate::binary::Program;
use crate::binary::x86::direct_calls;

/// A function's patch as it would be if there were room after the function.
pub struct Cramped {
    pub function: usize,
    /// The padding that really follows it.
    pub padding: usize,
    pub patch: Patch,
}

/// The patch of each function that can be entered through a hole in a neighbour, or by diverting every call to it.
pub fn rescue<'a>(
    program: &Program,
    cramped: Vec<Cramped>,
    neighbours: impl Iterator<Item = &'a Patch>,
) -> Vec<Option<Patch>> {
    if cramped.is_empty() {
        return Vec::new();
    }
    let runs = neighbours.flat_map(|patch| patch.spare.iter().cloned());
    let mut holes: BTreeSet<_> = runs.flat_map(|run| (run.start..=run.end - JUMP as u64).step_by(JUMP)).collect();
    let mut calls = direct_calls(program, cramped.iter().map(|it| it.function));

    let rescue_one = |Cramped { function, padding, mut patch }| {
        let range = &program.functions[function].range;
        let [(Way::Gate { at, hole: None }, _)] = patch.ways[..] else { return None };
        let reach = short_reach(at as usize);
        let hole = holes.range(reach.start as u64..reach.end as u64).next().copied();
        patch.ways[0].0 = match hole.filter(|_| at + SHORT_JUMP as u64 <= range.end + padding as u64) {
            Some(hole) => Way::Gate { at, hole: holes.take(&hole) },
            None => Way::Diversion { function: range.start, calls: calls.remove(&range.start)? },
        };
        Some(patch)
    };
    cramped.into_iter().map(rescue_one).collect()
}
