//! Every way into a function, where those are all direct calls.

use iced_x86::OpKind;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::listing::decode;
use super::survey::{immediate_address, memory_address};
use crate::binary::{Pointee, Program};

/// For each of these functions, by its address, the ends of the calls and jumps that reach it by a 32-bit distance.
/// A function is left out if control may reach it in any other way.
pub fn direct_calls(program: &Program, functions: impl Iterator<Item = usize>) -> FxHashMap<u64, Vec<u64>> {
    let elf = &program.elf;
    let is_fallen_into = |function: usize| function > 0 && program.listing(function - 1).runs_off_its_end();
    let mut calls: FxHashMap<_, _> = functions
        .filter(|&function| !is_fallen_into(function))
        .map(|function| (program.functions[function].range.start, Vec::new()))
        .collect();

    let uses_in = |function: usize| {
        decode(program.code(function), program.functions[function].range.start).filter_map(|instruction| {
            let (target, call) = match instruction.op0_kind() {
                OpKind::NearBranch64 => {
                    (instruction.near_branch64(), (instruction.len() >= 5).then(|| instruction.next_ip()))
                }
                _ => {
                    let addresses = [immediate_address(elf, &instruction), memory_address(elf, &instruction)];
                    (addresses.into_iter().flatten().find(|address| calls.contains_key(address))?, None)
                }
            };
            calls.contains_key(&target).then_some((target, call))
        })
    };
    let uses: Vec<_> = (0..program.functions.len()).into_par_iter().flat_map_iter(uses_in).collect();
    let pointers = elf.pointers.iter().filter_map(|&(_, it)| if let Pointee::Local(to) = it { Some(to) } else { None });
    let called_by_loader = elf.exports.iter().map(|symbol| symbol.address).chain(elf.resolvers.iter().copied());
    for (function, call) in uses.into_iter().chain(pointers.chain(called_by_loader).map(|function| (function, None))) {
        match (calls.get_mut(&function), call) {
            (Some(known), Some(call)) => known.push(call),
            _ => _ = calls.remove(&function),
        }
    }
    calls
}
