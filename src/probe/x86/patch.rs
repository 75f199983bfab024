//! A function's trampoline and the ways into it, and how those are linked once their places are known.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::gates::{JUMP, SHORT_JUMP};

const ALIGNMENT: usize = 16;
/// The size of the distance that ends a call or a jump.
const DISTANCE: u64 = 4;

/// What a 32-bit distance leads to.
#[derive(Clone, Copy, Debug)]
pub(super) enum Destination {
    /// An address in the module.
    Module(u64),
    /// The same, as the target of a call or a jump, which may be diverted.
    Code(u64),
    /// An offset in the module's region: a stub's pointer, or a mark.
    Region(usize),
    /// An instruction's copy in this trampoline.
    Moved(usize),
}

pub(super) struct Fixup {
    pub at: usize,
    /// The end of the instruction, which the distance counts from.
    pub from: usize,
    pub to: Destination,
}

/// How control gets from the module's text into a trampoline.
pub(super) enum Way {
    /// A jump, or a short one to a jump in a hole.
    Gate { at: u64, hole: Option<u64> },
    /// The function stays as it is, and the calls to it, which end at these addresses, lead to the trampoline.
    Diversion { function: u64, calls: Vec<u64> },
}

#[derive(Default)]
pub struct Patch {
    pub(super) code: Vec<u8>,
    pub(super) fixups: Vec<Fixup>,
    /// The offset of each moved instruction's copy, with the probes before it.
    pub(super) copies: Vec<usize>,
    /// Each with the offset that it leads to.
    pub(super) ways: Vec<(Way, usize)>,
    /// The function's bytes that are left with no use.
    pub(super) spare: Vec<Range<u64>>,
}

impl Patch {
    /// The room that its trampoline takes.
    pub fn size(&self) -> usize {
        self.code.len().next_multiple_of(ALIGNMENT)
    }

    /// The parts of the text that it overwrites.
    pub fn overwritten(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        self.ways.iter().flat_map(|(way, _)| match *way {
            Way::Gate { at, hole } => {
                let jump = hole.unwrap_or(at);
                vec![at..at + SHORT_JUMP as u64, jump..jump + JUMP as u64]
            }
            Way::Diversion { ref calls, .. } => calls.iter().map(|&end| end - DISTANCE..end).collect(),
        })
    }
}

/// Bytes that will be mapped at an address of the module.
pub struct Mapping<'a> {
    pub start: u64,
    pub bytes: &'a mut [u8],
}

impl Mapping<'_> {
    fn write(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[address.wrapping_sub(self.start) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn write_distance(&mut self, address: u64, from: u64, to: u64) -> Option<()> {
        self.write(address, &i32::try_from(to.wrapping_sub(from) as i64).ok()?.to_le_bytes());
        Some(())
    }
}

/// Writes the trampolines end to end, and the ways into them. `None` if a distance is too far.
pub fn link(patches: &[Patch], region: u64, mut trampolines: Mapping, mut text: Mapping) -> Option<()> {
    let first = trampolines.start;
    let placed = || {
        patches
            .iter()
            .scan(first, |next, patch| Some((patch, std::mem::replace(next, next.wrapping_add(patch.size() as u64)))))
    };
    let ways = || {
        placed()
            .flat_map(|(patch, start)| patch.ways.iter().map(move |(way, to)| (way, start.wrapping_add(*to as u64))))
    };

    // These go first: a call that has moved may have given its old bytes to a gate.
    let mut diverted = FxHashMap::default();
    for (way, to) in ways() {
        let Way::Diversion { function, calls } = way else { continue };
        calls.iter().try_for_each(|&end| text.write_distance(end - DISTANCE, end, to))?;
        diverted.insert(*function, to);
    }
    for (way, to) in ways() {
        let &Way::Gate { at, hole } = way else { continue };
        if let Some(hole) = hole {
            text.write(at, &[0xeb, hole.wrapping_sub(at + SHORT_JUMP as u64) as u8]);
        }
        let jump = hole.unwrap_or(at);
        text.write(jump, &[0xe9]);
        text.write_distance(jump + 1, jump + JUMP as u64, to)?;
    }
    for (patch, start) in placed() {
        let own = |offset: usize| start.wrapping_add(offset as u64);
        trampolines.write(start, &patch.code);
        for &Fixup { at, from, to } in &patch.fixups {
            let to = match to {
                Destination::Module(address) => address,
                Destination::Code(address) => diverted.get(&address).copied().unwrap_or(address),
                Destination::Region(offset) => region.wrapping_add(offset as u64),
                Destination::Moved(index) => own(patch.copies[index]),
            };
            trampolines.write_distance(own(at), own(from), to)?;
        }
    }
    Some(())
}
