//! The fields of a function's instructions that hold an address or a thread-local's offset.
//!
//! Those bytes change whenever anything moves, so comparisons mask them and follow what they lead to.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use serde::{Deserialize, Serialize};

use super::listing::decode;
use super::survey::{immediate_address, memory_address, wide_immediate};
use super::{Listing, switches};
use crate::binary::{Elf, Program, Use};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Field {
    Displacement,
    Immediate,
    Branch,
}

impl Field {
    /// The field's bytes in the instruction that `code` starts with.
    pub fn place_in(self, code: &[u8]) -> Range<usize> {
        let mut decoder = Decoder::new(64, code, DecoderOptions::NONE);
        let instruction = decoder.decode();
        let offsets = decoder.get_constant_offsets(&instruction);
        let (offset, size) = match self {
            Self::Displacement => (offsets.displacement_offset(), offsets.displacement_size()),
            Self::Immediate | Self::Branch => (offsets.immediate_offset(), offsets.immediate_size()),
        };
        offset..offset + size
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// A call or a jump.
    Control(u64),
    Memory(u64, Use),
    /// A jump table's address and entries.
    JumpTable(u64, Vec<u64>),
    /// Data that may be a table of distances from its own start.
    MaybeDistances(u64),
    /// An offset in the thread-local block.
    ThreadLocal(u64),
}

pub struct Reference {
    /// Indexes the listing's instructions.
    pub instruction: usize,
    pub field: Field,
    /// The field's place in the function's code.
    pub bytes: Range<usize>,
    pub target: Target,
}

/// The GOT slot that a PLT stub jumps through.
pub fn stub_slot(elf: &Elf, stub: u64) -> Option<u64> {
    let jump = decode(elf.bytes(stub..stub + 16), stub).find(|it| it.flow_control() != FlowControl::Next)?;
    jump.is_ip_rel_memory_operand().then(|| jump.ip_rel_memory_address())
}

pub fn references(program: &Program, function: usize, listing: &Listing) -> Vec<Reference> {
    let (elf, range) = (&program.elf, &program.functions[function].range);
    let instructions = &listing.instructions;
    let code = program.code(function);
    let has_switch = instructions.iter().any(switches::is_indirect_jump);
    let distance_bases = distance_bases(instructions);
    let thread_locals = ThreadLocals::new(elf, listing);

    let mut found = Vec::new();
    for (index, instruction) in instructions.iter().enumerate() {
        let data = |address: u64, usage: Use| {
            let table = if has_switch { switches::table_at(program, function, address) } else { Vec::new() };
            match usage {
                _ if !table.is_empty() && elf.pointer_at(address).is_none_or(|_| program.is_anonymous(address)) => {
                    Target::JumpTable(address, table)
                }
                Use::Address if distance_bases.as_ref().is_none_or(|it| it.contains(&instruction.op0_register())) => {
                    Target::MaybeDistances(address)
                }
                _ => Target::Memory(address, usage),
            }
        };
        let is_exact = instruction.mnemonic() != Mnemonic::Lea
            && instruction.memory_index() == Register::None
            && matches!(instruction.memory_base(), Register::None | Register::RIP);
        let usage = || if is_exact { Use::Access(instruction.memory_size().size() as u32) } else { Use::Address };
        let leaves = instruction.op0_kind() == OpKind::NearBranch64
            && (instruction.mnemonic() == Mnemonic::Call || !range.contains(&instruction.near_branch64()));
        let targets = [
            (Field::Branch, leaves.then(|| Target::Control(instruction.near_branch64()))),
            (
                Field::Displacement,
                memory_address(elf, instruction)
                    .map(|it| data(it, usage()))
                    .or_else(|| thread_locals.displacement(instruction)),
            ),
            (
                Field::Immediate,
                immediate_address(elf, instruction)
                    .map(|it| data(it, Use::Address))
                    .or_else(|| thread_locals.immediate(instruction)),
            ),
        ];
        for (field, target) in targets {
            let Some(target) = target else { continue };
            let start = listing.offset(index) as usize;
            let place = field.place_in(&code[start..]);
            found.push(Reference { instruction: index, field, bytes: start + place.start..start + place.end, target });
        }
    }
    found
}

/// The registers that hold a table of distances to data, as an optimiser makes of a `switch` over pointers.
/// `None` if there is such a table, and any address may be its.
fn distance_bases(instructions: &[Instruction]) -> Option<Vec<Register>> {
    const NEAR: usize = 6;
    let is_lookup = |&(index, load): &(usize, &Instruction)| {
        let next = || instructions[index + 1..].iter().take(NEAR);
        let adds_base = |it: &Instruction| {
            it.mnemonic() == Mnemonic::Add && [it.op0_register(), it.op1_register()].contains(&load.memory_base())
        };
        load.mnemonic() == Mnemonic::Movsxd
            && load.memory_index_scale() == 4
            && next().any(adds_base)
            && !next().find(|it| it.flow_control() != FlowControl::Next).is_some_and(switches::is_indirect_jump)
    };
    let is_loaded =
        |base: &Register| instructions.iter().any(|it| it.is_ip_rel_memory_operand() && it.op0_register() == *base);
    instructions
        .iter()
        .enumerate()
        .filter(is_lookup)
        .map(|(_, load)| Some(load.memory_base()).filter(is_loaded))
        .collect()
}

/// A program's own thread-locals are at negative offsets from `fs`, which the linker always writes in four bytes.
///
/// Registers are not tracked. In a function that takes the thread pointer, every such number counts.
struct ThreadLocals<'a, 'data> {
    elf: &'a Elf<'data>,
    takes_pointer: bool,
    has_frame_pointer: bool,
}

impl<'a, 'data> ThreadLocals<'a, 'data> {
    fn new(elf: &'a Elf<'data>, listing: &Listing) -> Self {
        // The other uses of `fs` are of the thread's control block, such as the stack's canary.
        let takes = |it: &Instruction| {
            it.segment_prefix() == Register::FS
                && (it.memory_displacement64() == 0 || [it.memory_base(), it.memory_index()] != [Register::None; 2])
        };
        Self {
            elf,
            takes_pointer: listing.instructions.iter().any(takes),
            has_frame_pointer: listing.has_frame_pointer(),
        }
    }

    fn offset(&self, number: u64) -> Option<u64> {
        self.elf.thread_block_size.checked_sub(number.wrapping_neg()).filter(|_| number != 0)
    }

    fn displacement(&self, instruction: &Instruction) -> Option<Target> {
        let base = instruction.memory_base();
        let is_stack = base == Register::RSP || base == Register::RBP && self.has_frame_pointer;
        let counts = instruction.segment_prefix() == Register::FS || self.takes_pointer && !is_stack;
        let offset =
            (counts && instruction.memory_displ_size() >= 4).then(|| self.offset(instruction.memory_displacement64()));
        offset.flatten().map(Target::ThreadLocal)
    }

    fn immediate(&self, instruction: &Instruction) -> Option<Target> {
        let offset = self.offset(wide_immediate(instruction).filter(|_| self.takes_pointer)?)?;
        self.elf
            .thread_locals
            .binary_search_by_key(&offset, |symbol| symbol.address)
            .ok()
            .map(|_| Target::ThreadLocal(offset))
    }
}
