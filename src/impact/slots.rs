//! Checks that two versions of a function use their stack frames in the same way, though the slots have moved.
//!
//! Each old byte must stand for one new byte, and the other way round. An object whose address is taken moves as a
//! whole. A temporary has no extent in DWARF, so it is taken to reach up to the next variable.

use std::ops::Range;

use crate::binary::x86::{Frame, Listing, Slot, SlotUse};
use crate::binary::{FrameBase, Locals};

pub struct Layout {
    pub frame: Frame,
    /// Sorted and disjoint.
    variables: Vec<Range<i64>>,
    /// Below this, slots are only written: they are the arguments of calls.
    arguments_end: i64,
    /// gcc, which counts from the caller's frame, may put a larger temporary in a variable's place.
    shares_slots: bool,
}

impl Layout {
    /// `None` if the frame is irregular, or debug information says nothing of it.
    pub fn of(listing: &Listing, locals: &Locals) -> Option<Self> {
        let frame = Frame::of(listing)?;
        let mut variables: Vec<_> = locals.variables.iter().filter_map(|variable| frame.extent(variable)).collect();
        variables.sort_by_key(|extent| extent.start);
        variables.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        // A call's arguments may also be written through a copy of the stack pointer.
        let is_own = |slot: &&Slot| {
            slot.usage != SlotUse::Write && (slot.usage, slot.offset) != (SlotUse::Address, frame.bottom)
        };
        let arguments_end = frame
            .slots
            .iter()
            .flatten()
            .filter(is_own)
            .map(|slot| slot.offset)
            .fold(variables.first()?.start, i64::min);
        let shares_slots = locals.variables.iter().any(|variable| variable.base == FrameBase::Caller);
        Some(Self { frame, variables, arguments_end, shares_slots })
    }

    fn is_outgoing(&self, slot: Slot) -> bool {
        slot.is_from_bottom && slot.offset < self.arguments_end
    }

    fn variable_at(&self, offset: i64) -> Option<&Range<i64>> {
        self.variables
            .get(self.variables.partition_point(|extent| extent.end <= offset))
            .filter(|extent| extent.start <= offset)
    }

    /// The bytes that an instruction may reach through a slot.
    fn reach(&self, slot: Slot) -> Range<i64> {
        let next = self.variables.get(self.variables.partition_point(|extent| extent.start <= slot.offset));
        let unclaimed = next.map_or(0, |extent| extent.start.min(0)).max(slot.offset + 1);
        match self.variable_at(slot.offset) {
            _ if slot.usage != SlotUse::Address => slot.offset..slot.offset + slot.size,
            Some(variable) if self.shares_slots => variable.start..unclaimed.max(variable.end),
            Some(variable) => variable.clone(),
            None => slot.offset..unclaimed,
        }
    }

    /// Whether a slot is surely the function's own: a variable, or a spill that it reads back.
    fn is_local(&self, slot: Slot) -> bool {
        let reads_it = |other: &Slot| other.usage == SlotUse::Read && other.offset == slot.offset;
        slot.offset + slot.size <= -8
            && (self.variable_at(slot.offset).is_some() || self.frame.slots.iter().flatten().any(reads_it))
    }
}

/// For the old frame and the new one, ranges of bytes and how far each has moved.
#[derive(Default)]
pub struct Moves([Vec<(Range<i64>, i64)>; 2]);

impl Moves {
    /// Notes that two instructions correspond. False if their slots cannot.
    pub fn add(&mut self, layouts: [&Layout; 2], slots: [Slot; 2]) -> bool {
        let distance = slots[1].offset - slots[0].offset;
        let [old, new] = [0, 1].map(|side| {
            layouts[side].variable_at(slots[side].offset).filter(|_| slots[side].usage == SlotUse::Address)
        });
        let is_incoming = slots.iter().any(|slot| slot.offset >= -8);
        let is_outgoing = (0..2).any(|side| layouts[side].is_outgoing(slots[side]));
        let fits = (slots[0].usage, slots[0].size) == (slots[1].usage, slots[1].size)
            && (!is_incoming || distance == 0)
            && (!is_outgoing || distance == layouts[1].frame.bottom - layouts[0].frame.bottom)
            && old.zip(new).is_none_or(|(old, new)| (old.start + distance..old.end + distance) == *new);
        (0..2).for_each(|side| self.0[side].push((layouts[side].reach(slots[side]), distance)));
        fits
    }

    /// Notes a store that only one version makes. It is harmless if nothing else on the route reaches its bytes.
    pub fn add_lone_store(&mut self, side: usize, layout: &Layout, slot: Slot) -> bool {
        const NOWHERE: i64 = i64::MIN;
        self.0[side].push((slot.offset..slot.offset + slot.size, NOWHERE));
        layout.is_local(slot)
    }

    /// Whether no byte went two ways.
    pub fn are_consistent(mut self) -> bool {
        self.0.iter_mut().all(|moves| {
            moves.sort_unstable_by_key(|(range, _)| range.start);
            let mut run = (i64::MIN, 0);
            moves.iter().all(|(range, distance)| {
                let agrees = range.start >= run.0 || *distance == run.1;
                run = (run.0.max(range.end), *distance);
                agrees
            })
        })
    }
}
