//! The stack frame of an unoptimised function: its prologue and epilogues, and the slot that each instruction uses.

use std::ops::Range;

use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

use super::{Flow, Listing};
use crate::binary::{FrameBase, Variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SlotUse {
    Read,
    Write,
    Update,
    /// Its address is taken or indexed, so the instruction may reach the whole object.
    Address,
}

/// Offsets count from the stack pointer just before the call, so locals are negative and stack arguments are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub offset: i64,
    pub size: i64,
    pub usage: SlotUse,
    /// It is named through the stack pointer, as a call's arguments are.
    pub is_from_bottom: bool,
}

pub struct Frame {
    /// The offset of the stack pointer once the prologue has run.
    pub bottom: i64,
    has_frame_pointer: bool,
    /// For each instruction, whether it only builds or takes down the frame.
    pub is_scaffolding: Vec<bool>,
    /// For each instruction, the slot that it names.
    pub slots: Vec<Option<Slot>>,
}

/// The frame pointer is just below the return address.
const FRAME_POINTER: i64 = -16;

fn is_move(instruction: &Instruction, to: Register, from: Register) -> bool {
    instruction.mnemonic() == Mnemonic::Mov && (instruction.op0_register(), instruction.op1_register()) == (to, from)
}

/// How far `add rsp, N` or `sub rsp, N` raises the stack pointer.
fn adjustment(instruction: &Instruction) -> Option<i64> {
    let amount = instruction.try_immediate(1).ok().filter(|_| instruction.op0_register() == Register::RSP)? as i64;
    match instruction.mnemonic() {
        Mnemonic::Add => Some(amount),
        Mnemonic::Sub => Some(-amount),
        _ => None,
    }
}

impl Frame {
    /// `None` unless every slot is at a fixed distance from the caller's stack pointer.
    pub fn of(listing: &Listing) -> Option<Self> {
        let count = listing.instructions.len();
        let mut frame =
            Self { bottom: -8, has_frame_pointer: false, is_scaffolding: vec![false; count], slots: vec![None; count] };
        frame.read_prologue(listing);
        frame.mark_epilogues(listing);
        let mut factory = InstructionInfoFactory::new();
        let mut moves_stack_pointer = false;
        let mut uses_stack_pointer = false;
        for (index, instruction) in listing.instructions.iter().enumerate() {
            if frame.is_scaffolding[index] {
                continue;
            }
            let names = |register| {
                (0..instruction.op_count()).any(|it| instruction.op_register(it).full_register() == register)
            };
            let pushes =
                instruction.is_stack_instruction() && !matches!(listing.flows[index], Flow::Call | Flow::Return);
            if pushes || adjustment(instruction).is_some() {
                // gcc pushes a call's arguments, which leaves slots named through the frame pointer where they are.
                moves_stack_pointer = true;
            } else if instruction.op1_register() == Register::RSP
                && instruction.op0_kind() == OpKind::Register
                && instruction.mnemonic() == Mnemonic::Mov
            {
                uses_stack_pointer = true;
                frame.slots[index] =
                    Some(Slot { offset: frame.bottom, size: 1, usage: SlotUse::Address, is_from_bottom: true });
            } else if names(Register::RSP)
                || frame.has_frame_pointer && (names(Register::RBP) || instruction.memory_index() == Register::RBP)
            {
                return None;
            }
            let base = match instruction.memory_base() {
                Register::RSP => frame.bottom,
                Register::RBP if frame.has_frame_pointer => FRAME_POINTER,
                _ => continue,
            };
            let is_from_bottom = instruction.memory_base() == Register::RSP;
            uses_stack_pointer |= is_from_bottom;
            let access = factory
                .info(instruction)
                .used_memory()
                .iter()
                .find(|it| it.base() == instruction.memory_base())
                .map(|it| it.access());
            let size = instruction.memory_size().size() as i64;
            let usage = match access {
                _ if instruction.memory_index() != Register::None || size == 0 => SlotUse::Address,
                Some(OpAccess::Read) => SlotUse::Read,
                Some(OpAccess::Write) => SlotUse::Write,
                Some(_) => SlotUse::Update,
                None => SlotUse::Address,
            };
            let offset = base.checked_add(instruction.memory_displacement64() as i64)?;
            frame.slots[index] =
                Some(Slot { offset, size: if usage == SlotUse::Address { 1 } else { size }, usage, is_from_bottom });
        }
        (!moves_stack_pointer || frame.has_frame_pointer && !uses_stack_pointer).then_some(frame)
    }

    fn read_prologue(&mut self, listing: &Listing) {
        for (index, instruction) in listing.instructions.iter().enumerate() {
            let mut is_last = false;
            if instruction.mnemonic() == Mnemonic::Push && instruction.op0_kind() == OpKind::Register {
                self.bottom -= 8;
            } else if is_move(instruction, Register::RBP, Register::RSP) && self.bottom == FRAME_POINTER {
                self.has_frame_pointer = true;
            } else if let Some(amount @ ..0) = adjustment(instruction) {
                self.bottom += amount;
                is_last = true;
            } else if instruction.mnemonic() != Mnemonic::Endbr64 {
                return;
            }
            self.is_scaffolding[index] = true;
            if is_last {
                return;
            }
        }
    }

    fn mark_epilogues(&mut self, listing: &Listing) {
        for exit in (0..listing.flows.len()).filter(|&index| listing.flows[index] == Flow::Return) {
            for (index, instruction) in listing.instructions[..exit].iter().enumerate().rev() {
                let restores = instruction.mnemonic() == Mnemonic::Leave
                    || adjustment(instruction).is_some_and(|amount| amount > 0)
                    || is_move(instruction, Register::RSP, Register::RBP)
                    || instruction.mnemonic() == Mnemonic::Lea && instruction.op0_register() == Register::RSP;
                if !restores && instruction.mnemonic() != Mnemonic::Pop {
                    break;
                }
                self.is_scaffolding[index] = true;
            }
        }
    }

    /// A variable's bytes, as offsets of slots.
    pub fn extent(&self, variable: &Variable) -> Option<Range<i64>> {
        let base = match variable.base {
            FrameBase::Caller => 0,
            FrameBase::StackPointer => self.bottom,
            FrameBase::FramePointer => self.has_frame_pointer.then_some(FRAME_POINTER)?,
        };
        let start = base.checked_add(variable.offset)?;
        Some(start..start.checked_add_unsigned(variable.size)?)
    }
}
