//! Chooses the instructions that move to the trampoline, and places the *gates*: the jumps that lead there.
//!
//! A probe's instruction must move. Wherever control can still arrive at a moved instruction's old address there
//! must be a gate, which takes five bytes, or two and a five-byte *hole* nearby. Only moved instructions and
//! padding give room, so the moved set grows until every gate fits. Calls stay where they are if they can,
//! because their return addresses must stay in the function for unwinding to work.

use std::ops::Range;

use iced_x86::{Code, Mnemonic};

use crate::binary::x86::{Flow, Listing, is_padding_instruction};
use crate::probe::{Moment, Probes};

pub const JUMP: usize = 5;
pub const SHORT_JUMP: usize = 2;

/// How much moves along with a probed instruction. Moving more saves jumps out and back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Least,
    /// All the code between two calls, if there are at most this many bytes of it.
    BetweenCalls(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gate {
    pub instruction: usize,
    /// Its offset: the instruction's own, or a little earlier where a moved call returns.
    pub at: usize,
    pub hole: Option<usize>,
}

pub struct Arrangement {
    /// The first instruction that may move. `endbr64` stays.
    pub entry: usize,
    pub is_moved: Vec<bool>,
    /// Padding that nothing reaches.
    pub is_dead: Vec<bool>,
    pub gates: Vec<Gate>,
    /// The runs of bytes that nothing uses any more, and that have room for a hole.
    pub spare: Vec<Range<usize>>,
}

struct Arranger<'a> {
    listing: &'a Listing,
    /// The offset of each instruction, and then of the end of the usable padding.
    offsets: Vec<usize>,
    /// Control arrives here from where it cannot be redirected.
    is_external: Vec<bool>,
    /// Each direct jump's target and source, sorted.
    jumps: Vec<(usize, usize)>,
    result: Arrangement,
}

pub fn falls_through(flow: Flow) -> bool {
    matches!(flow, Flow::Next | Flow::Call | Flow::Branch(_))
}

/// Where a short jump at this place can lead.
pub fn short_reach(at: usize) -> Range<usize> {
    (at + SHORT_JUMP).saturating_sub(128)..at + SHORT_JUMP + 128
}

pub fn arrange(listing: &Listing, padding: usize, probes: &Probes, reach: Reach) -> Option<Arrangement> {
    const MOST_ROUNDS: usize = 64;
    let mut arranger = Arranger::new(listing, padding)?;
    arranger.seed(probes, reach)?;
    for _ in 0..MOST_ROUNDS {
        let gates = arranger.gates();
        let cramped: Vec<_> = gates.iter().filter(|gate| gate.room < JUMP).collect();
        if cramped.iter().filter(|gate| arranger.widen(gate)).count() > 0 {
            continue;
        }
        match arranger.place(&gates) {
            Ok((gates, is_free)) => return Some(Arrangement { gates, spare: spare_runs(&is_free), ..arranger.result }),
            Err(stuck) => (stuck.iter().filter(|gate| arranger.force(gate)).count() > 0).then_some(())?,
        }
    }
    None
}

fn spare_runs(is_free: &[bool]) -> Vec<Range<usize>> {
    let mut end = 0;
    let with_place = |run: &[bool]| {
        end += run.len();
        (run[0] && run.len() >= JUMP).then_some(end - run.len()..end)
    };
    is_free.chunk_by(bool::eq).filter_map(with_place).collect()
}

/// A place that needs a gate.
#[derive(Clone, Copy)]
struct Need {
    instruction: usize,
    room: usize,
    /// The instruction at which the room ends, unless the function does.
    blocker: Option<usize>,
}

impl<'a> Arranger<'a> {
    fn new(listing: &'a Listing, padding: usize) -> Option<Self> {
        let (flows, count) = (&listing.flows, listing.flows.len());
        let entry = usize::from(listing.instructions.first()?.mnemonic() == Mnemonic::Endbr64);
        let usable = if falls_through(flows[count - 1]) { 0 } else { padding };
        let offsets =
            (0..count).map(|index| listing.offset(index) as usize).chain([listing.size() as usize + usable]).collect();
        let target = |flow| {
            if let Flow::Jump(target) | Flow::Branch(Some(target)) = flow { Some(target.max(entry)) } else { None }
        };
        let mut jumps: Vec<_> = (0..count).filter_map(|source| Some((target(flows[source])?, source))).collect();
        jumps.sort_unstable();

        let mut is_external = vec![false; count];
        *is_external.get_mut(entry)? = true;
        let side_entries = listing.shape.side_entries.iter().filter_map(|&offset| listing.index_of(offset));
        side_entries.chain(listing.labels.iter().copied()).for_each(|index| is_external[index] = true);
        let none = vec![false; count];
        let result = Arrangement { entry, is_moved: none.clone(), is_dead: none, gates: Vec::new(), spare: Vec::new() };
        let mut arranger = Self { listing, offsets, is_external, jumps, result };
        for index in 1..count {
            let follows = falls_through(flows[index - 1]) && !arranger.result.is_dead[index - 1];
            let is_unexplained = !follows && !arranger.is_external[index] && arranger.sources(index).next().is_none();
            if is_unexplained && is_padding_instruction(&listing.instructions[index]) {
                arranger.result.is_dead[index] = true;
            } else {
                arranger.is_external[index] |= is_unexplained || flows[index - 1] == Flow::Call;
            }
        }
        Some(arranger)
    }

    fn sources(&self, target: usize) -> impl Iterator<Item = usize> + '_ {
        let first = self.jumps.partition_point(|&(other, _)| other < target);
        self.jumps[first..].iter().take_while(move |&&(other, _)| other == target).map(|&(_, source)| source)
    }

    fn can_move(&self, index: usize) -> bool {
        let instruction = &self.listing.instructions[index];
        index >= self.result.entry
            && !instruction.is_invalid()
            && !self.listing.is_entered_inside(index)
            && match self.listing.flows[index] {
                Flow::Branch(_) => instruction.is_jcc_short_or_near(),
                Flow::Call => matches!(instruction.code(), Code::Call_rel32_64 | Code::Call_rm64),
                _ => instruction.mnemonic() != Mnemonic::Xbegin,
            }
    }

    fn moves_freely(&self, index: usize) -> bool {
        self.can_move(index)
            && self.listing.flows[index] != Flow::Call
            && self.listing.instructions[index].mnemonic() != Mnemonic::Syscall
    }

    /// Whether it was not moved before.
    fn move_one(&mut self, index: usize) -> bool {
        !std::mem::replace(&mut self.result.is_moved[index], true)
    }

    fn seed(&mut self, probes: &Probes, reach: Reach) -> Option<()> {
        let entry = self.result.entry;
        let mut seeds = Vec::new();
        for &(moment, _) in probes {
            match moment {
                // A loop to the first instruction must not pass the entry's probe again.
                Moment::Entry => seeds.extend(self.sources(entry).chain([entry])),
                Moment::Before(index) | Moment::After(index) | Moment::Taken(index) => seeds.push(index),
            }
        }
        for index in seeds {
            self.can_move(index).then(|| self.move_one(index))?;
        }
        let Reach::BetweenCalls(most) = reach else { return Some(()) };
        let mut start = 0;
        for end in 0..=self.listing.flows.len() {
            if end == self.listing.flows.len() || !self.moves_freely(end) {
                if self.offsets[end] - self.offsets[start] <= most && self.result.is_moved[start..end].contains(&true) {
                    self.result.is_moved[start..end].fill(true);
                }
                start = end + 1;
            }
        }
        Some(())
    }

    /// The instructions, left in place, that pass control to this one.
    fn unmoved_predecessors(&self, index: usize) -> impl Iterator<Item = usize> + '_ {
        let before =
            index.checked_sub(1).filter(|&it| falls_through(self.listing.flows[it]) && !self.result.is_dead[it]);
        before.into_iter().chain(self.sources(index)).filter(|&source| !self.result.is_moved[source])
    }

    fn gates(&self) -> Vec<Need> {
        let Arrangement { is_moved, is_dead, .. } = &self.result;
        let mut needs = Vec::new();
        let mut blocker = None;
        for index in (0..is_moved.len()).rev().filter(|&index| !is_dead[index]) {
            let is_gate =
                is_moved[index] && (self.is_external[index] || self.unmoved_predecessors(index).next().is_some());
            if is_gate {
                let room = self.offsets[blocker.unwrap_or(is_moved.len())] - self.offsets[index];
                needs.push(Need { instruction: index, room, blocker });
            }
            if is_gate || !is_moved[index] {
                blocker = Some(index);
            }
        }
        needs.reverse();
        needs
    }

    /// Moves all that leads to a gate, so that it needs none.
    fn dissolve(&mut self, gate: usize) -> bool {
        let predecessors: Vec<_> = self.unmoved_predecessors(gate).collect();
        let is_possible = !self.is_external[gate] && predecessors.iter().all(|&index| self.moves_freely(index));
        is_possible && predecessors.into_iter().filter(|&index| self.move_one(index)).count() > 0
    }

    /// Makes room in the cheap ways.
    fn widen(&mut self, gate: &Need) -> bool {
        self.dissolve(gate.instruction)
            || gate.blocker.is_some_and(|blocker| match self.result.is_moved[blocker] {
                true => self.dissolve(blocker),
                false => self.moves_freely(blocker) && self.move_one(blocker),
            })
    }

    /// Makes room by opening a hole, or else by moving more, even a call.
    fn force(&mut self, gate: &Need) -> bool {
        // Once the call before it has moved, and then what leads to that, the gate can slide back.
        let before = (0..gate.instruction).rev().find(|&it| !self.result.is_moved[it] && !self.result.is_dead[it]);
        let others: Vec<_> = self.unmoved_predecessors(gate.instruction).collect();
        gate.room >= SHORT_JUMP && self.open_hole(self.offsets[gate.instruction])
            || gate
                .blocker
                .into_iter()
                .chain(before)
                .chain(others)
                .any(|index| self.can_move(index) && self.move_one(index))
    }

    /// Moves a straight run near `offset` that is long enough for its own gate and a hole.
    fn open_hole(&mut self, offset: usize) -> bool {
        const NEAR: usize = 110;
        let first = self.offsets.partition_point(|&other| other + NEAR < offset);
        let last = self.offsets.partition_point(|&other| other <= offset + NEAR).min(self.listing.flows.len());
        (first..last).any(|start| {
            let is_straight = |index: usize| {
                self.moves_freely(index)
                    && (index == start || !self.is_external[index] && self.sources(index).next().is_none())
            };
            let long_enough = |&index: &usize| self.offsets[index + 1] - self.offsets[start] >= 2 * JUMP;
            let end = (start..last).take_while(|&index| is_straight(index)).find(long_enough);
            end.is_some_and(|end| (start..=end).filter(|&index| self.move_one(index)).count() > 0)
        })
    }

    /// Gives each gate its bytes, and says which bytes are still free. An error lists the gates that got none.
    fn place(&self, needs: &[Need]) -> Result<(Vec<Gate>, Vec<bool>), Vec<Need>> {
        let Arrangement { is_moved, is_dead, .. } = &self.result;
        let mut is_free = vec![false; self.offsets[is_moved.len()]];
        is_free[self.listing.size() as usize..].fill(true);
        for index in (0..is_moved.len()).filter(|&index| is_moved[index] || is_dead[index]) {
            is_free[self.offsets[index]..self.offsets[index + 1]].fill(true);
        }
        let mut take = |start: usize, size: usize| {
            let bytes = is_free.get_mut(start..start + size).filter(|bytes| !bytes.contains(&false));
            bytes.map(|bytes| bytes.fill(false)).is_some()
        };
        let (sliding, fixed): (Vec<&Need>, Vec<_>) = needs.iter().partition(|need| self.may_slide(need.instruction));
        let (mut gates, mut short, mut stuck) = (Vec::new(), Vec::new(), Vec::new());
        for need in fixed.into_iter().chain(sliding) {
            let (instruction, at) = (need.instruction, self.offsets[need.instruction]);
            let earliest = if self.may_slide(instruction) { self.offsets[instruction - 1] + 1 } else { at };
            match (earliest..=at).find(|&start| (start < at || need.room >= JUMP) && take(start, JUMP)) {
                Some(at) => gates.push(Gate { instruction, at, hole: None }),
                None if need.room >= SHORT_JUMP && take(at, SHORT_JUMP) => short.push(need),
                None => stuck.push(*need),
            }
        }
        for need in short {
            let at = self.offsets[need.instruction];
            match short_reach(at).find(|&start| take(start, JUMP)) {
                Some(hole) => gates.push(Gate { instruction: need.instruction, at, hole: Some(hole) }),
                None => stuck.push(*need),
            }
        }
        gates.sort_unstable_by_key(|gate| gate.instruction);
        if stuck.is_empty() { Ok((gates, is_free)) } else { Err(stuck) }
    }

    /// Any address just past a byte of a call unwinds the same way, so a moved call may return a little early.
    fn may_slide(&self, gate: usize) -> bool {
        gate > 0
            && self.listing.flows[gate - 1] == Flow::Call
            && self.result.is_moved[gate - 1]
            && self.unmoved_predecessors(gate).next().is_none()
            && !self.listing.labels.contains(&gate)
            && !self.listing.shape.side_entries.contains(&(self.offsets[gate] as u32))
    }
}
