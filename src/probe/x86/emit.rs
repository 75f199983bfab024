//! Writes a function's trampoline.

use std::mem::offset_of;

use iced_x86::{Code, Encoder, Instruction, Register};

use super::gates::{Arrangement, falls_through};
use super::patch::{Destination, Fixup, Patch, Way};
use crate::binary::x86::{Field, Flow, Listing};
use crate::probe::layout::{PAGE, Stubs};
use crate::probe::{Action, Moment, Probes};

pub fn write(listing: &Listing, code: &[u8], probes: &Probes, arrangement: &Arrangement) -> Option<Patch> {
    let mut probes = probes.clone();
    probes.sort_by_key(|&(moment, _)| moment);
    let at = |moment: Moment| {
        let rest = &probes[probes.partition_point(|&(other, _)| other < moment)..];
        rest.iter().take_while(move |&&(other, _)| other == moment).map(|&(_, action)| action)
    };
    let is_copied = |index: usize| arrangement.is_moved.get(index) == Some(&true) && !arrangement.is_dead[index];
    let destination =
        |instruction: &Instruction, target: Option<usize>| match target.map(|it| it.max(arrangement.entry)) {
            Some(target) if is_copied(target) => Destination::Moved(target),
            _ => Destination::Code(instruction.near_branch_target()),
        };

    let mut patch = Patch { copies: vec![0; listing.flows.len()], ..Patch::default() };
    let mut entry = 0;
    let mut taken_edges = Vec::new();
    for index in (0..listing.flows.len()).filter(|&index| is_copied(index)) {
        let instruction = &listing.instructions[index];
        if index == arrangement.entry {
            entry = patch.entry(at(Moment::Entry));
        }
        patch.copies[index] = patch.code.len();
        at(Moment::Before(index)).for_each(|action| patch.action(action));
        let bytes = &code[listing.offset(index) as usize..][..instruction.len()];
        match listing.flows[index] {
            Flow::Jump(target) => patch.distance(&[0xe9], destination(instruction, Some(target)), &[]),
            Flow::Leave if instruction.is_jmp_short_or_near() => {
                patch.distance(&[0xe9], destination(instruction, None), &[])
            }
            Flow::Branch(target) => {
                // iced numbers conditions from one, in the order of their opcodes.
                patch.distance(
                    &[0x0f, 0x7f + instruction.condition_code() as u8],
                    destination(instruction, target),
                    &[],
                );
                if at(Moment::Taken(index)).next().is_some() {
                    taken_edges.push((index, patch.fixups.pop()?));
                }
            }
            Flow::Call => {
                let gate = arrangement.gates.binary_search_by_key(&(index + 1), |gate| gate.instruction);
                let back = gate.map_or(instruction.next_ip(), |gate| listing.start + arrangement.gates[gate].at as u64);
                patch.call(instruction, back)?;
                continue;
            }
            _ => patch.copy(instruction, bytes),
        }
        at(Moment::After(index)).for_each(|action| patch.action(action));
        if falls_through(listing.flows[index]) && !is_copied(index + 1) {
            patch.distance(&[0xe9], Destination::Module(instruction.next_ip()), &[]);
        }
    }
    // Probes on taken edges are out of line, so that the other edge still falls through.
    for (index, Fixup { at: field, from, to }) in taken_edges {
        let distance = (patch.code.len() - from) as u32;
        patch.code[field..field + 4].copy_from_slice(&distance.to_le_bytes());
        at(Moment::Taken(index)).for_each(|action| patch.action(action));
        patch.distance(&[0xe9], to, &[]);
    }
    let address = |offset: usize| listing.start + offset as u64;
    for gate in &arrangement.gates {
        let offset = if gate.instruction == arrangement.entry { entry } else { patch.copies[gate.instruction] };
        patch.ways.push((Way::Gate { at: address(gate.at), hole: gate.hole.map(address) }, offset));
    }
    patch.spare = arrangement.spare.iter().map(|run| address(run.start)..address(run.end)).collect();
    Some(patch)
}

impl Patch {
    fn distance(&mut self, before: &[u8], to: Destination, after: &[u8]) {
        self.code.extend(before);
        let at = self.code.len();
        self.code.extend([0; 4].iter().chain(after));
        self.fixups.push(Fixup { at, from: self.code.len(), to });
    }

    fn copy(&mut self, instruction: &Instruction, bytes: &[u8]) {
        if instruction.is_ip_rel_memory_operand() {
            let field = Field::Displacement.place_in(bytes);
            self.distance(
                &bytes[..field.start],
                Destination::Module(instruction.ip_rel_memory_address()),
                &bytes[field.end..],
            );
        } else {
            self.code.extend(bytes);
        }
    }

    /// A call that returns to `back`. A real `call` keeps the CPU's stack of return addresses in step.
    fn call(&mut self, instruction: &Instruction, back: u64) -> Option<()> {
        self.code.extend([0xe8, 1, 0, 0, 0]); // call past the trap
        let pushed = self.code.len();
        self.code.push(0xcc);
        self.distance(&[0x48, 0x81, 0x04, 0x24], Destination::Module(back), &[]); // add qword [rsp], N
        self.fixups.last_mut()?.from = pushed;
        if instruction.code() == Code::Call_rel32_64 {
            self.distance(&[0xe9], Destination::Code(instruction.near_branch_target()), &[]);
            return Some(());
        }
        let mut jump = *instruction;
        jump.set_code(Code::Jmp_rm64);
        if jump.memory_base() == Register::RSP {
            jump.set_memory_displacement64(jump.memory_displacement64().wrapping_add(8));
            jump.set_memory_displ_size(1);
        }
        let mut encoder = Encoder::new(64);
        encoder.encode(&jump, jump.ip()).ok()?;
        self.copy(&jump, &encoder.take_buffer());
        Some(())
    }

    /// Writes the probes of the function's entry, and returns the offset at which they start.
    fn entry(&mut self, actions: impl Iterator<Item = Action> + Clone) -> usize {
        let mark =
            actions.clone().find_map(|action| if let Action::Enter { mark, .. } = action { Some(mark) } else { None });
        // The mark is tested before it is set, or threads would fight over its cache line on every call.
        mark.inspect(|&mark| self.action(Action::Mark(mark)));
        let start = self.code.len();
        if let Some(mark) = mark {
            self.distance(&[0x80, 0x3d], Destination::Region(PAGE + mark as usize), &[0]); // cmp byte [mark], 0
            self.code.extend([0x74, -16_i8 as u8]); // je to the store
        }
        actions.for_each(|action| self.action(action));
        start
    }

    fn action(&mut self, action: Action) {
        const CALL_THROUGH: [u8; 2] = [0xff, 0x15];
        match action {
            Action::Mark(mark) => self.distance(&[0xc6, 0x05], Destination::Region(PAGE + mark as usize), &[1]),
            Action::Enter { frame, .. } => {
                self.code.extend([0x48, 0x89, 0x44, 0x24, 0xf0, 0x48, 0xb8]); // mov [rsp - 16], rax; mov rax, key
                self.code.extend(frame.to_le_bytes());
                self.distance(&CALL_THROUGH, Destination::Region(offset_of!(Stubs, enter)), &[]);
            }
            Action::Exit => self.distance(&CALL_THROUGH, Destination::Region(offset_of!(Stubs, exit)), &[]),
            Action::Hook(hook, argument) => {
                self.code.extend([0x48, 0x8d, 0x64, 0x24, 0x80, 0x50]); // lea rsp, [rsp - 128]; push rax
                if let Some(address) = argument {
                    self.distance(&[0x48, 0x8d, 0x05], Destination::Module(address), &[]); // lea rax, [address]
                    self.code.extend([0x48, 0x87, 0x04, 0x24]); // xchg [rsp], rax
                }
                self.code.extend([0x6a, hook as u8]); // push hook
                self.distance(&CALL_THROUGH, Destination::Region(offset_of!(Stubs, hook)), &[]);
                self.code.extend([0x48, 0x8d, 0xa4, 0x24, 0x90, 0, 0, 0]); // lea rsp, [rsp + 144]
            }
        }
    }
}
