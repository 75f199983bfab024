//! One function's instructions, where each can go next, and the numbering of its edges' marks.

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, Register};
use serde::{Deserialize, Serialize};

use super::switches;
use crate::binary::{CallSite, Elf, Program};

/// A jump through a table. Offsets are from the function's start.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Switch {
    pub jump: u32,
    /// In the table's order. Entries that lead to a cold part are left out.
    pub targets: Vec<u32>,
}

/// What a function's bytes don't say about its control flow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub switches: Vec<Switch>,
    pub call_sites: Vec<CallSite>,
    /// Places that other code jumps to or takes the address of.
    pub side_entries: Vec<u32>,
    /// Control may go where none of this says.
    pub is_irregular: bool,
}

/// Where control goes after an instruction. Targets index the listing's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call,
    Jump(usize),
    /// Conditional. `None` leaves the function.
    Branch(Option<usize>),
    /// Indexes the shape's switches.
    Switch(usize),
    /// A jump out of the function: a tail call, or into its cold part.
    Leave,
    Return,
    /// A trap.
    Stop,
}

pub struct Listing {
    pub start: u64,
    pub instructions: Vec<Instruction>,
    pub flows: Vec<Flow>,
    pub shape: Shape,
    /// The conditional branches. The n-th has mark 2n for falling through, and 2n + 1 for being taken.
    pub branches: Vec<usize>,
    /// The switch targets and landing pads. Each has a mark, after the branches' marks.
    pub labels: Vec<usize>,
}

pub fn decode(code: &[u8], start: u64) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, code, start, DecoderOptions::NONE).into_iter()
}

pub fn is_padding_instruction(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Int3)
}

pub fn is_padding(code: &[u8]) -> bool {
    code.iter().all(|&byte| byte == 0xcc || byte == 0) || decode(code, 0).all(|it| is_padding_instruction(&it))
}

/// `None` unless the code ends in a jump or a return, and then only padding.
pub fn length_without_padding(code: &[u8]) -> Option<u64> {
    let ends = decode(code, 0).filter(|it| matches!(it.mnemonic(), Mnemonic::Jmp | Mnemonic::Ret));
    ends.map(|it| it.next_ip()).find(|&end| is_padding(&code[end as usize..]))
}

pub fn list(program: &Program, function: usize) -> Listing {
    let range = program.functions[function].range.clone();
    // An instruction is about four bytes.
    let mut instructions = Vec::with_capacity(program.code(function).len() / 3);
    instructions.extend(decode(program.code(function), range.start));
    let table = program.exception_table(function);
    let mut shape = Shape {
        is_irregular: table.is_none(),
        call_sites: table.unwrap_or_default().call_sites,
        side_entries: program.survey.entries_in(&range).iter().map(|entry| (entry - range.start) as u32).collect(),
        switches: Vec::new(),
    };
    switches::find(program, function, &instructions, &mut shape);
    Listing::new(range.start, instructions, shape)
}

impl Listing {
    /// A stored function, placed at address zero.
    pub fn of_code(code: &[u8], shape: Shape) -> Self {
        Self::new(0, decode(code, 0).collect(), shape)
    }

    fn new(start: u64, instructions: Vec<Instruction>, shape: Shape) -> Self {
        let mut listing =
            Self { start, instructions, flows: Vec::new(), shape, branches: Vec::new(), labels: Vec::new() };
        let mut is_irregular = false;
        listing.flows = listing.instructions.iter().map(|it| listing.flow_of(it, &mut is_irregular)).collect();
        listing.branches =
            (0..listing.flows.len()).filter(|&index| matches!(listing.flows[index], Flow::Branch(_))).collect();
        let targets = listing.shape.switches.iter().flat_map(|switch| switch.targets.iter().copied());
        let pads = listing.shape.call_sites.iter().filter_map(|site| site.pad);
        listing.labels = targets.chain(pads).filter_map(|offset| listing.index_of(offset)).collect();
        listing.labels.sort_unstable();
        listing.labels.dedup();
        listing.shape.is_irregular |= is_irregular;
        listing
    }

    fn flow_of(&self, instruction: &Instruction, is_irregular: &mut bool) -> Flow {
        let mut target = || {
            let offset = instruction.near_branch_target().wrapping_sub(self.start);
            let index = u32::try_from(offset).ok().and_then(|offset| self.index_of(offset));
            *is_irregular |= index.is_none() && offset < self.size();
            index
        };
        match instruction.flow_control() {
            FlowControl::Next => Flow::Next,
            FlowControl::Call if instruction.mnemonic() != Mnemonic::Call => Flow::Next,
            FlowControl::Call => {
                // A call into the middle of its own function is a retpoline, or a way to find its own address.
                *is_irregular |= target().is_some_and(|index| index != 0);
                Flow::Call
            }
            FlowControl::IndirectCall => Flow::Call,
            FlowControl::UnconditionalBranch => target().map_or(Flow::Leave, Flow::Jump),
            FlowControl::ConditionalBranch => Flow::Branch(target()),
            FlowControl::IndirectBranch => {
                let jump = (instruction.ip() - self.start) as u32;
                self.shape.switches.binary_search_by_key(&jump, |switch| switch.jump).map_or(Flow::Leave, Flow::Switch)
            }
            FlowControl::Return => Flow::Return,
            FlowControl::Interrupt => Flow::Next,
            FlowControl::Exception | FlowControl::XbeginXabortXend => {
                *is_irregular |= !matches!(instruction.mnemonic(), Mnemonic::Ud0 | Mnemonic::Ud1 | Mnemonic::Ud2);
                Flow::Stop
            }
        }
    }

    pub fn size(&self) -> u64 {
        self.instructions.last().map_or(0, |last| last.next_ip() - self.start)
    }

    pub fn offset(&self, index: usize) -> u32 {
        (self.instructions[index].ip() - self.start) as u32
    }

    /// The instruction that starts at this offset.
    pub fn index_of(&self, offset: u32) -> Option<usize> {
        self.instructions.binary_search_by_key(&(self.start + u64::from(offset)), Instruction::ip).ok()
    }

    /// Whether control may arrive between an instruction's bytes, as it does to skip a `lock` prefix.
    pub fn is_entered_inside(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        let is_inside = |address: u64| instruction.ip() < address && address < instruction.next_ip();
        self.shape.side_entries.iter().any(|&entry| is_inside(self.start + u64::from(entry)))
            || self.shape.is_irregular && self.instructions.iter().any(|other| is_inside(other.near_branch_target()))
    }

    pub fn has_frame_pointer(&self) -> bool {
        self.instructions
            .iter()
            .take(4)
            .any(|it| (it.op0_register(), it.op1_register()) == (Register::RBP, Register::RSP))
    }

    /// Hand-written code may go on into the next symbol.
    pub fn runs_off_its_end(&self) -> bool {
        let last = self.instructions.iter().zip(&self.flows).rfind(|(it, _)| !is_padding_instruction(it));
        last.is_some_and(|(it, flow)| matches!(flow, Flow::Next | Flow::Branch(_)) && it.mnemonic() != Mnemonic::Hlt)
    }

    /// The fixed addresses in or near the program that it adds a register to. Any constant may be folded into those.
    pub fn indexed_addresses(&self, elf: &Elf) -> Vec<u64> {
        const NEAR: u64 = 1 << 20;
        let near = elf.span().start.saturating_sub(NEAR).max(NEAR)..elf.span().end + NEAR;
        let is_indexed = |it: &&Instruction| it.memory_index() != Register::None || it.memory_base().is_gpr();
        let is_jump = |it: &&Instruction| it.flow_control() == FlowControl::IndirectBranch;
        let instructions = if elf.is_relocatable() { &[] } else { &self.instructions[..] };
        let indexed = instructions.iter().filter(is_indexed).filter(|it| !is_jump(it));
        indexed.map(Instruction::memory_displacement64).filter(|address| near.contains(address)).collect()
    }

    pub fn mark_count(&self) -> u32 {
        (2 * self.branches.len() + self.labels.len()) as u32
    }

    /// The mark of a conditional branch's edge.
    pub fn branch_mark(&self, branch: usize, is_taken: bool) -> u32 {
        2 * self.branches.partition_point(|&other| other < branch) as u32 + u32::from(is_taken)
    }

    /// The mark of a switch target or a landing pad.
    pub fn label_mark(&self, label: usize) -> u32 {
        (2 * self.branches.len() + self.labels.partition_point(|&other| other < label)) as u32
    }

    /// What the exception table says about a call.
    pub fn call_site(&self, call: usize) -> Option<&CallSite> {
        let (sites, offset) = (&self.shape.call_sites, self.offset(call));
        sites.get(sites.partition_point(|site| site.range.end <= offset)).filter(|site| site.range.contains(&offset))
    }
}
