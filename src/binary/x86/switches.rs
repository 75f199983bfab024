//! Finds a function's jump tables, and tells its jumps through them from tail calls.

use std::ops::Range;

use iced_x86::{FlowControl, Instruction, Mnemonic, OpKind, Register};
use rayon::prelude::*;

use super::listing::decode;
use super::survey::{immediate_address, memory_address};
use super::{Shape, Switch};
use crate::binary::{Function, Pointee, Program, SectionKind, names};

/// Where the table at `address` leads, if it is a table of places in this function or its cold part.
///
/// Entries are distances from the table, or addresses. Nothing points inside a table, so the next thing that
/// is pointed at ends it.
pub fn table_at(program: &Program, function: usize, address: u64) -> Vec<u64> {
    let (elf, range) = (&program.elf, &program.functions[function].range);
    if !elf.section_at(address).is_some_and(|it| matches!(it.kind, SectionKind::Constant | SectionKind::Variable)) {
        return Vec::new();
    }
    // In a stripped library a cold part has no name.
    let is_cold_part = |other: usize| {
        other != function && (program.are_related(function, other) || program.functions[other].name.is_empty())
    };
    // A case that cannot happen may point just past the end.
    let is_ours = |&target: &u64| {
        (range.start + 1..=range.end).contains(&target)
            || Function::index_at(&program.functions, target).is_some_and(is_cold_part)
    };
    let end = program.survey.next_data(address);
    if elf.pointer_at(address).is_some() {
        let pointer = |at| if let Some(Pointee::Local(target)) = elf.pointer_at(at) { Some(target) } else { None };
        return (address..end).step_by(8).map_while(pointer).take_while(is_ours).collect();
    }
    let distances = elf.bytes(address..end).as_chunks().0.iter().map(|&entry| i32::from_le_bytes(entry));
    distances.map(|distance| address.wrapping_add_signed(distance.into())).take_while(is_ours).collect()
}

/// The bytes of all of a program's jump tables, sorted and disjoint.
pub fn jump_tables(program: &Program) -> Vec<Range<u64>> {
    let elf = &program.elf;
    let tables_of = |&function: &usize| {
        let code = decode(program.code(function), program.functions[function].range.start);
        code.filter_map(|it| memory_address(elf, &it).or_else(|| immediate_address(elf, &it))).map(move |address| {
            let entry = if elf.pointer_at(address).is_some() { 8 } else { 4 };
            address..address + entry * table_at(program, function, address).len() as u64
        })
    };
    let tables = program.survey.with_indirect_jumps.par_iter().flat_map_iter(tables_of);
    let mut tables: Vec<_> = tables.filter(|table| !table.is_empty() && program.is_anonymous(table.start)).collect();
    tables.sort_unstable_by_key(|table| table.start);
    tables.dedup_by(|later, earlier| later.start < earlier.end);
    tables
}

pub fn is_indirect_jump(instruction: &Instruction) -> bool {
    instruction.flow_control() == FlowControl::IndirectBranch && !instruction.is_ip_rel_memory_operand()
}

/// Each table that these instructions name, with the index of the one that names it.
fn tables_named(program: &Program, function: usize, instructions: &[Instruction]) -> Vec<(usize, Vec<u64>)> {
    if !instructions.iter().any(is_indirect_jump) {
        return Vec::new();
    }
    let address = |it: &Instruction| memory_address(&program.elf, it).or_else(|| immediate_address(&program.elf, it));
    let tables = instructions
        .iter()
        .enumerate()
        .filter_map(|(index, it)| Some((index, table_at(program, function, address(it)?))));
    tables.filter(|(_, targets)| !targets.is_empty()).collect()
}

pub fn find(program: &Program, function: usize, instructions: &[Instruction], shape: &mut Shape) {
    let Function { range, name, .. } = &program.functions[function];
    let inside = |targets: &[u64]| -> Vec<u32> {
        targets.iter().filter(|it| (range.start..=range.end).contains(it)).map(|it| (it - range.start) as u32).collect()
    };
    if let Some(owner) = names::owner_of_cold_part(name) {
        for (index, other) in program.functions.iter().enumerate().filter(|(_, other)| other.name == owner) {
            let code: Vec<_> = decode(program.code(index), other.range.start).collect();
            shape
                .side_entries
                .extend(tables_named(program, index, &code).iter().flat_map(|(_, targets)| inside(targets)));
        }
    }

    let tables = tables_named(program, function, instructions);
    // A label whose address is taken is a computed `goto`'s target, or the base of a table of distances.
    let is_label = |it: &Instruction| {
        it.mnemonic() == Mnemonic::Lea
            && memory_address(&program.elf, it).is_some_and(|it| it > range.start && it < range.end)
    };
    for (index, jump) in instructions.iter().enumerate().filter(|(_, it)| is_indirect_jump(it)) {
        let block =
            instructions[..index].iter().rposition(|it| it.flow_control() != FlowControl::Next).map_or(0, |at| at + 1);
        let adds_a_base = instructions[block..index].iter().rev().take(4).any(|it| {
            jump.op0_kind() == OpKind::Register
                && it.op0_register() == jump.op0_register()
                && it.mnemonic() == Mnemonic::Add
        });
        let is_indexed = jump.memory_index() != Register::None;
        let nearest = tables.iter().rev().find(|(at, _)| (block..=index).contains(at));
        let targets = match nearest {
            Some((_, targets))
                if tables.iter().all(|(at, other)| !(block..=index).contains(at) || other == targets) =>
            {
                inside(targets)
            }
            // The table's address was loaded in another block, so any of the function's tables may be the one.
            _ if !tables.is_empty() && (adds_a_base || is_indexed || !leaves_frame(&instructions[block..index])) => {
                tables.iter().flat_map(|(_, targets)| inside(targets)).collect()
            }
            _ => {
                shape.is_irregular |=
                    adds_a_base || !shape.side_entries.is_empty() && !leaves_frame(&instructions[block..index]);
                continue;
            }
        };
        shape.is_irregular |= instructions.iter().any(is_label);
        shape.switches.push(Switch { jump: (jump.ip() - range.start) as u32, targets });
    }
    // A table that was matched with no jump still says where control may arrive.
    let matched = |offset: &u32| shape.switches.iter().any(|switch| switch.targets.contains(offset));
    let unmatched = tables.iter().filter(|(_, all)| !shape.switches.iter().any(|switch| switch.targets == inside(all)));
    let unmatched: Vec<_> =
        unmatched.flat_map(|(_, targets)| inside(targets)).filter(|offset| !matched(offset)).collect();
    shape.side_entries.extend(unmatched);
    if !shape.switches.is_empty() {
        let mut targets: Vec<_> = shape.switches.iter().flat_map(|switch| &switch.targets).collect();
        targets.sort_unstable();
        shape.side_entries.retain(|entry| targets.binary_search(&entry).is_err());
    }
}

/// Whether a block takes its frame down, as it must before a tail call.
fn leaves_frame(block: &[Instruction]) -> bool {
    block.iter().any(|it| {
        matches!(it.mnemonic(), Mnemonic::Pop | Mnemonic::Leave)
            || it.mnemonic() == Mnemonic::Add && it.op0_register() == Register::RSP
    })
}
