//! Walks two versions of a function in lockstep, along only the edges that one test took (Ball, 1998).
//!
//! The walk passes over jumps, padding, the prologue and the epilogue. It accepts an inverted condition, moved
//! stack slots, and a store that the route never reads. Anything else that differs, or any doubt, stops it.

use iced_x86::{Instruction, Mnemonic};
use rustc_hash::FxHashSet;

use super::slots::{Layout, Moves};
use super::snapshot::{Body, BodyReference};
use crate::binary::x86::{Field, Flow, Listing, Slot, SlotUse};

/// What the walk needs to know of a test.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    /// The old function's marks that it set, counted from the function's first, and sorted.
    pub marks: Vec<u32>,
    pub unwound: bool,
    pub is_deep: bool,
}

/// A route on which the two versions do the same, provided that what they refer to is the same.
#[derive(Default)]
pub struct Agreement {
    /// Old and new nodes.
    pub references: Vec<(u32, u32)>,
    /// The route's marks in the new function.
    pub marks: Vec<u32>,
}

struct Version<'a> {
    body: &'a Body,
    listing: Listing,
    layout: Option<Layout>,
}

pub struct Versions<'a>([Version<'a>; 2]);

impl<'a> Versions<'a> {
    /// `None` if either is optimised, or its control flow is not fully known, or only one can be unwound.
    pub fn new(old: &'a Body, new: &'a Body) -> Option<Self> {
        let mut versions = [old, new].map(|body| {
            let listing = body.listing();
            Version { body, layout: Layout::of(&listing, &body.locals), listing }
        });
        // Unless both frames are understood, slots must stay exactly where they were.
        if versions.iter().any(|version| version.layout.is_none()) {
            versions.iter_mut().for_each(|version| version.layout = None);
        }
        let is_plain = |Version { body, listing, .. }: &Version| {
            !body.locals.is_optimized && !listing.shape.is_irregular && listing.shape.side_entries.is_empty()
        };
        (versions.iter().all(is_plain) && old.has_unwind_table == new.has_unwind_table).then_some(Self(versions))
    }

    pub fn walk(&self, route: &Route) -> Option<Agreement> {
        self.walk_from((0, 0), route)
    }

    /// `start` is an old instruction and a new one.
    pub fn walk_from(&self, start: (usize, usize), route: &Route) -> Option<Agreement> {
        /// A frame that grows by more may overflow a stack that is not deep.
        const HARMLESS_GROWTH: i64 = 1024;
        /// A frame that is larger may all but fill the stack alone.
        const LARGE_FRAME: i64 = 64 << 10;
        let [old, new] = &self.0;
        if let (Some(old), Some(new)) = (&old.layout, &new.layout) {
            let is_deep = route.is_deep || old.frame.bottom < -LARGE_FRAME;
            (old.frame.bottom - new.frame.bottom <= if is_deep { 0 } else { HARMLESS_GROWTH }).then_some(())?;
        }
        let mut walk =
            Walk { old, new, route, pending: vec![start], moves: Moves::default(), agreement: Agreement::default() };
        let mut seen = FxHashSet::default();
        while let Some((was, is)) = walk.pending.pop() {
            // The old code ends after a call that never returned.
            let Some(settled) = old.settle(was) else { continue };
            let pair = (settled, new.settle(is)?);
            // Straight code cannot loop, so it need not be remembered.
            let is_straight = settled == was && old.listing.flows[was] == Flow::Next;
            if is_straight || seen.insert(pair) {
                walk.step(pair.0, pair.1)?;
            }
        }
        if route.unwound && !old.body.handlers.is_empty() && !new.body.handlers.is_empty() {
            (old.body.handlers.len() == new.body.handlers.len()).then_some(())?;
            walk.agreement.references.extend(old.body.handlers.iter().copied().zip(new.body.handlers.iter().copied()));
        }
        walk.moves.are_consistent().then_some(walk.agreement)
    }
}

impl Version<'_> {
    /// The first instruction from here on that does anything. A jump in a circle is one.
    fn settle(&self, mut index: usize) -> Option<usize> {
        for _ in 0..=self.listing.flows.len() {
            let is_scaffolding = || self.layout.as_ref().is_some_and(|layout| layout.frame.is_scaffolding[index]);
            index = match *self.listing.flows.get(index)? {
                Flow::Jump(target) => target,
                _ if self.listing.instructions[index].mnemonic() == Mnemonic::Nop || is_scaffolding() => index + 1,
                _ => break,
            };
        }
        Some(index).filter(|&index| index < self.listing.flows.len())
    }

    fn references(&self, index: usize) -> &[BodyReference] {
        let all = &self.body.references;
        let rest = &all[all.partition_point(|it| (it.instruction as usize) < index)..];
        &rest[..rest.partition_point(|it| it.instruction as usize == index)]
    }

    /// The slot that an instruction fills, if that is all it does.
    fn store(&self, index: usize) -> Option<Slot> {
        let is_move = matches!(
            self.listing.instructions[index].mnemonic(),
            Mnemonic::Mov | Mnemonic::Movss | Mnemonic::Movsd | Mnemonic::Movaps | Mnemonic::Movups
        );
        self.layout.as_ref()?.frame.slots[index].filter(|slot| is_move && slot.usage == SlotUse::Write)
    }

    /// The instruction without its addresses and its slot's offset.
    fn essence(&self, index: usize) -> Instruction {
        let mut instruction = self.listing.instructions[index];
        let slot = self.layout.as_ref().and_then(|layout| layout.frame.slots[index]).map(|_| Field::Displacement);
        for field in self.references(index).iter().map(|reference| reference.field).chain(slot) {
            match field {
                Field::Displacement => {
                    instruction.set_memory_displacement64(0);
                    instruction.set_memory_displ_size(0);
                }
                Field::Immediate => drop(instruction.try_set_immediate_u64(instruction.op_count() - 1, 0)),
                Field::Branch => instruction.set_near_branch64(0),
            }
        }
        instruction
    }

    /// What an exception does at a call: `None` ends the process.
    fn handling(&self, call: usize) -> Option<(Option<usize>, &[i64])> {
        if self.listing.shape.call_sites.is_empty() && self.body.handlers.is_empty() {
            return Some((None, &[]));
        }
        self.listing
            .call_site(call)
            .map(|site| (site.pad.and_then(|pad| self.listing.index_of(pad)), &site.actions[..]))
    }
}

struct Walk<'a> {
    old: &'a Version<'a>,
    new: &'a Version<'a>,
    route: &'a Route,
    pending: Vec<(usize, usize)>,
    moves: Moves,
    agreement: Agreement,
}

impl Walk<'_> {
    fn took(&self, mark: u32) -> bool {
        self.route.marks.binary_search(&mark).is_ok()
    }

    /// Goes on from a switch target or a landing pad, if the test was there.
    fn reach_labels(&mut self, was: usize, is: Option<usize>) -> Option<()> {
        if self.took(self.old.listing.label_mark(was)) {
            self.agreement.marks.push(self.new.listing.label_mark(is?));
            self.pending.push((was, is?));
        }
        Some(())
    }

    /// Compares two instructions, and queues where the test went from there. `None` if they differ.
    fn step(&mut self, was: usize, is: usize) -> Option<()> {
        let (old, new) = (&self.old.listing, &self.new.listing);
        let stores = [self.old.store(was), self.new.store(is)];
        if stores != [None, None] && self.old.essence(was) != self.new.essence(is) {
            // A value that another branch now needs is spilled on the way, though this route never reads it.
            let realigns = || is + 1 < new.flows.len() && self.old.essence(was) == self.new.essence(is + 1);
            let side = usize::from(stores[0].is_none() || stores[1].is_some() && realigns());
            let (layout, slot) = ([self.old, self.new][side].layout.as_ref()?, stores[side]?);
            self.pending.push((was + 1 - side, is + side));
            return self.moves.add_lone_store(side, layout, slot).then_some(());
        }
        match (old.flows[was], new.flows[is]) {
            (Flow::Jump(_), Flow::Jump(_)) => {}
            (Flow::Branch(Some(old_target)), Flow::Branch(Some(new_target))) => {
                let (before, mut after) = (old.instructions[was], new.instructions[is]);
                (before.is_jcc_short_or_near() && after.is_jcc_short_or_near()).then_some(())?;
                let is_inverted = before.condition_code() != after.condition_code();
                after.negate_condition_code();
                (!is_inverted || before.condition_code() == after.condition_code()).then_some(())?;
                for was_taken in [false, true]
                    .into_iter()
                    .filter(|&way| self.route.marks.binary_search(&old.branch_mark(was, way)).is_ok())
                {
                    let is_taken = was_taken != is_inverted;
                    self.agreement.marks.push(new.branch_mark(is, is_taken));
                    self.pending.push((
                        if was_taken { old_target } else { was + 1 },
                        if is_taken { new_target } else { is + 1 },
                    ));
                }
            }
            (Flow::Switch(before), Flow::Switch(after)) => {
                self.compare(was, is)?;
                let (before, after) = (&old.shape.switches[before].targets, &new.shape.switches[after].targets);
                (before.len() == after.len()).then_some(())?;
                for (&before, &after) in before.iter().zip(after) {
                    if let Some(label) = old.index_of(before) {
                        self.reach_labels(label, new.index_of(after))?;
                    }
                }
            }
            (Flow::Call, Flow::Call) => {
                self.compare(was, is)?;
                if self.route.unwound {
                    match (self.old.handling(was), self.new.handling(is)) {
                        (None, None) | (Some((None, _)), Some((None, _))) => {}
                        (Some((Some(before), caught)), Some((after @ Some(_), now_caught))) if caught == now_caught => {
                            self.reach_labels(before, after)?
                        }
                        _ => return None,
                    }
                }
                self.pending.push((was + 1, is + 1));
            }
            (Flow::Next, Flow::Next) => self.compare(was, is).map(|()| self.pending.push((was + 1, is + 1)))?,
            (Flow::Return, Flow::Return) | (Flow::Stop, Flow::Stop) | (Flow::Leave, Flow::Leave) => {
                self.compare(was, is)?
            }
            _ => return None,
        }
        Some(())
    }

    fn compare(&mut self, was: usize, is: usize) -> Option<()> {
        let (before, after) = (self.old.references(was), self.new.references(is));
        (before.len() == after.len() && self.old.essence(was) == self.new.essence(is)).then_some(())?;
        for (before, after) in before.iter().zip(after) {
            (before.field == after.field && before.target.map(|it| it.1) == after.target.map(|it| it.1))
                .then_some(())?;
            self.agreement
                .references
                .extend(before.target.zip(after.target).map(|(before, after)| (before.0, after.0)));
        }
        let (Some(old), Some(new)) = (&self.old.layout, &self.new.layout) else { return Some(()) };
        match (old.frame.slots[was], new.frame.slots[is]) {
            (None, None) => Some(()),
            (Some(before), Some(after)) => self.moves.add([old, new], [before, after]).then_some(()),
            _ => None,
        }
    }
}
