//! One pass over all of a program's code, for what no single function can tell.

use std::ops::Range;

use iced_x86::{Instruction, Mnemonic, OpKind, Register};
use rayon::prelude::*;

use super::listing::decode;
use super::switches::is_indirect_jump;
use crate::binary::{Elf, Function, Pointee};

#[derive(Default)]
pub struct Survey {
    /// The places inside functions that other code jumps to, or that anything takes the address of. Sorted.
    entries: Vec<u64>,
    /// The data that code or data refers to. Sorted.
    pub data: Vec<u64>,
    /// The functions that make system calls, in order.
    pub with_syscalls: Vec<usize>,
    /// Those that may have a jump table, in order.
    pub with_indirect_jumps: Vec<usize>,
    /// Where the program finds `environ`.
    pub environ: Vec<u64>,
    /// The functions that use it, in order.
    pub with_environ: Vec<usize>,
}

/// The address of a memory operand that needs no register but, at most, an index.
pub fn memory_address(elf: &Elf, instruction: &Instruction) -> Option<u64> {
    if instruction.is_ip_rel_memory_operand() {
        return Some(instruction.ip_rel_memory_address());
    }
    let is_absolute =
        !elf.is_relocatable() && instruction.memory_displ_size() >= 4 && instruction.segment_prefix() != Register::FS;
    Some(instruction.memory_displacement64()).filter(|&address| is_absolute && elf.could_be_address(address))
}

/// An immediate that may be an address.
pub fn immediate_address(elf: &Elf, instruction: &Instruction) -> Option<u64> {
    wide_immediate(instruction).filter(|&number| !elf.is_relocatable() && elf.could_be_address(number))
}

/// An immediate wide enough for the linker to have written it.
pub fn wide_immediate(instruction: &Instruction) -> Option<u64> {
    let last = instruction.op_count().checked_sub(1)?;
    let is_wide =
        matches!(instruction.op_kind(last), OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64);
    is_wide.then(|| instruction.immediate(last))
}

impl Survey {
    pub fn new(elf: &Elf, functions: &[Function]) -> Self {
        let is_environ =
            |pointee: &Pointee| matches!(pointee, Pointee::Import("environ" | "__environ" | "_environ", _));
        let environ: Vec<_> =
            elf.pointers.iter().filter(|(_, pointee)| is_environ(pointee)).map(|&(at, _)| at).collect();
        let note = |survey: &mut Self, address: u64| match Function::index_at(functions, address) {
            Some(index) if functions[index].range.start == address => {}
            Some(_) => survey.entries.push(address),
            None => survey.data.push(address),
        };
        let scan = |mut survey: Self, (index, function): (usize, &Function)| {
            for instruction in decode(elf.bytes(function.range.clone()), function.range.start) {
                if instruction.op0_kind() == OpKind::NearBranch64 {
                    if !function.range.contains(&instruction.near_branch64()) {
                        note(&mut survey, instruction.near_branch64());
                    }
                } else if instruction.mnemonic() == Mnemonic::Syscall {
                    survey.with_syscalls.push(index);
                } else if is_indirect_jump(&instruction) {
                    survey.with_indirect_jumps.push(index);
                }
                for address in
                    [memory_address(elf, &instruction), immediate_address(elf, &instruction)].into_iter().flatten()
                {
                    note(&mut survey, address);
                    if environ.contains(&address) {
                        survey.with_environ.push(index);
                    }
                }
            }
            survey
        };
        let parts: Vec<_> = functions.par_iter().enumerate().with_min_len(256).fold(Self::default, scan).collect();
        let mut survey = Self::default();
        for mut part in parts {
            survey.entries.append(&mut part.entries);
            survey.data.append(&mut part.data);
            survey.with_syscalls.append(&mut part.with_syscalls);
            survey.with_indirect_jumps.append(&mut part.with_indirect_jumps);
            survey.with_environ.append(&mut part.with_environ);
        }
        for &(_, pointee) in &elf.pointers {
            if let Pointee::Local(address) = pointee {
                note(&mut survey, address);
            }
        }
        survey.entries.extend(elf.functions.iter().map(|symbol| symbol.address));
        for addresses in [&mut survey.entries, &mut survey.data] {
            addresses.sort_unstable();
            addresses.dedup();
        }
        survey.with_syscalls.dedup();
        survey.with_indirect_jumps.dedup();
        survey.with_environ.dedup();
        Self { environ, ..survey }
    }

    /// The entries into a function, its start aside.
    pub fn entries_in(&self, function: &Range<u64>) -> &[u64] {
        let rest = &self.entries[self.entries.partition_point(|&entry| entry <= function.start)..];
        &rest[..rest.partition_point(|&entry| entry < function.end)]
    }

    /// The first address after this one that anything refers to.
    pub fn next_data(&self, address: u64) -> u64 {
        self.data.get(self.data.partition_point(|&other| other <= address)).copied().unwrap_or(u64::MAX)
    }

    pub fn uses_environ(&self, elf: &Elf, instruction: &Instruction) -> bool {
        [memory_address(elf, instruction), immediate_address(elf, instruction)]
            .iter()
            .flatten()
            .any(|it| self.environ.contains(it))
    }
}
