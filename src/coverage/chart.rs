//! A function's control-flow graph, and the part of it that a test's marks show it ran.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::callees::{Callees, Fate};
use crate::binary::x86::{Flow, Listing};
use crate::impact::Body;

/// Straight code with at most one call, which is last.
pub struct Piece {
    pub instructions: Range<usize>,
    /// Indexes the chart's exits.
    pub exits: Range<usize>,
    pub fate: Fate,
    /// Only unwinding, or a failed check of the compiler's own, runs it.
    pub is_noise: bool,
    ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Plain,
    /// With the project function that it calls.
    Call(Option<u32>),
    Decision,
}

pub struct Exit {
    pub from: usize,
    /// `None` leaves the function.
    pub to: Option<usize>,
    /// Counted from the function's first. Without one, the exit is taken unless a call never comes back.
    pub mark: Option<u32>,
    pub is_unwinding: bool,
}

pub struct Chart {
    pub listing: Listing,
    /// In the order of the code. The first is the entry.
    pub pieces: Vec<Piece>,
    pub exits: Vec<Exit>,
    /// For each mark, the piece that it leads to.
    pub targets: Vec<Option<usize>>,
}

/// Some of a chart.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Run {
    pub pieces: FixedBitSet,
    pub exits: FixedBitSet,
}

impl Chart {
    pub fn new(body: &Body, callees: &Callees) -> Self {
        let listing = body.listing();
        let count = listing.flows.len();
        let side_entries: Vec<_> = listing.shape.side_entries.iter().filter_map(|&it| listing.index_of(it)).collect();
        let mut starts = [&[0, count], &listing.labels[..], &side_entries].concat();
        for (index, flow) in listing.flows.iter().enumerate().filter(|(_, flow)| **flow != Flow::Next) {
            starts.push(index + 1);
            starts.extend(if let Flow::Jump(target) | Flow::Branch(Some(target)) = *flow {
                Some(target)
            } else {
                None
            });
        }
        starts.sort_unstable();
        starts.dedup();
        let piece_at = |index: usize| starts.binary_search(&index).ok().filter(|_| index < count);

        let (mut pieces, mut exits) = (Vec::new(), Vec::new());
        let mut roots: Vec<_> = [0].iter().chain(&side_entries).filter_map(|&index| piece_at(index)).collect();
        for (from, bounds) in starts.windows(2).enumerate() {
            let (last, first_exit) = (bounds[1] - 1, exits.len());
            let mut exit = |to: Option<usize>, mark, is_unwinding| {
                exits.push(Exit { from, to: to.and_then(piece_at), mark, is_unwinding })
            };
            let (mut fate, mut ending) = (Fate::Returns, Ending::Plain);
            match listing.flows[last] {
                Flow::Next => exit(Some(last + 1), None, false),
                Flow::Jump(target) => exit(Some(target), None, false),
                Flow::Call => {
                    let callee;
                    (fate, callee) = callees.of_call(body, &listing, bounds[0], last);
                    ending = Ending::Call(callee);
                    (fate == Fate::Returns).then(|| exit(Some(last + 1), None, false));
                    // A landing pad that only cleans up is no way through the function.
                    let site = listing.call_site(last).filter(|site| site.actions.iter().any(|&action| action > 0));
                    if let Some(pad) = site.and_then(|site| listing.index_of(site.pad?)) {
                        exit(Some(pad), Some(listing.label_mark(pad)), true);
                    }
                }
                Flow::Branch(target) => {
                    ending = Ending::Decision;
                    exit(Some(last + 1), Some(listing.branch_mark(last, false)), false);
                    exit(target, Some(listing.branch_mark(last, true)), false);
                }
                Flow::Switch(switch) => {
                    ending = Ending::Decision;
                    let targets = &listing.shape.switches[switch].targets;
                    let mut labels: Vec<_> = targets.iter().filter_map(|&it| listing.index_of(it)).collect();
                    labels.sort_unstable();
                    labels.dedup();
                    labels.into_iter().for_each(|label| exit(Some(label), Some(listing.label_mark(label)), false));
                }
                Flow::Stop => fate = Fate::Traps,
                Flow::Leave | Flow::Return => {}
            }
            let (instructions, exits) = (bounds[0]..bounds[1], first_exit..exits.len());
            pieces.push(Piece { instructions, exits, fate, is_noise: true, ending });
        }
        let mut targets = vec![None; listing.mark_count() as usize];
        exits.iter().for_each(|exit| exit.mark.into_iter().for_each(|mark| targets[mark as usize] = exit.to));
        listing.labels.iter().for_each(|&label| targets[listing.label_mark(label) as usize] = piece_at(label));

        let mut chart = Self { listing, pieces, exits, targets };
        chart.spread_fates();
        while let Some(piece) = roots.pop() {
            if std::mem::replace(&mut chart.pieces[piece].is_noise, false) {
                let onward = chart.exits_of(piece).filter_map(|(_, exit)| exit.to);
                let is_doomed = chart.pieces[piece].fate == Fate::Traps;
                roots.extend(onward.filter(|&to| is_doomed || chart.pieces[to].fate != Fate::Traps));
            }
        }
        chart
    }

    /// Gives each piece the fate that all its ways on share. Few doomed paths jump backwards, so few passes are made.
    fn spread_fates(&mut self) {
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for piece in (0..self.pieces.len()).rev() {
                let ways = self.exits_of(piece).filter(|(_, exit)| !exit.is_unwinding);
                let fate = ways.map(|(_, exit)| self.fate_of(exit)).min().unwrap_or(Fate::Returns);
                has_changed |= fate > self.pieces[piece].fate;
                self.pieces[piece].fate = self.pieces[piece].fate.max(fate);
            }
        }
    }

    pub fn fate_of(&self, exit: &Exit) -> Fate {
        exit.to.map_or(Fate::Returns, |to| self.pieces[to].fate)
    }

    pub fn exits_of(&self, piece: usize) -> impl Iterator<Item = (usize, &Exit)> + Clone {
        self.pieces[piece].exits.clone().map(|exit| (exit, &self.exits[exit]))
    }

    /// The exits that the program's author wrote.
    pub fn real_exits_of(&self, piece: usize) -> impl Iterator<Item = (usize, &Exit)> + Clone {
        let is_real = move |piece: usize| !self.pieces[piece].is_noise;
        self.exits_of(piece).filter(move |(_, exit)| is_real(exit.from) && exit.to.is_none_or(is_real))
    }

    /// The pieces that follow one another from `start`, up to a decision or the end.
    pub fn straight_from(&self, start: usize) -> impl Iterator<Item = usize> {
        let next = |&piece: &usize| self.exits_of(piece).find(|(_, exit)| exit.mark.is_none())?.1.to;
        std::iter::successors(Some(start), next).take(self.pieces.len())
    }

    /// All that is not noise.
    pub fn whole(&self) -> Run {
        let mut run = self.nothing();
        run.pieces.extend((0..self.pieces.len()).filter(|&piece| !self.pieces[piece].is_noise));
        run.exits.extend((0..self.pieces.len()).flat_map(|piece| self.real_exits_of(piece)).map(|(exit, _)| exit));
        run
    }

    pub fn returns_in(&self, run: &Run) -> bool {
        let flow = |piece: usize| self.listing.flows[self.pieces[piece].instructions.end - 1];
        run.pieces.ones().any(|piece| matches!(flow(piece), Flow::Return | Flow::Leave | Flow::Branch(None)))
    }

    fn nothing(&self) -> Run {
        Run {
            pieces: FixedBitSet::with_capacity(self.pieces.len()),
            exits: FixedBitSet::with_capacity(self.exits.len()),
        }
    }

    /// What a test ran that entered the function, and set these sorted marks.
    /// `has_entered` and `is_stuck` say whether it entered a callee, and whether that never returned.
    pub fn run(&self, marks: &[u32], has_entered: impl Fn(u32) -> bool, is_stuck: impl Fn(u32) -> bool) -> Run {
        let took = |exit: &Exit| exit.mark.is_some_and(|mark| marks.binary_search(&mark).is_ok());
        let (mut run, mut path) = (self.nothing(), Vec::new());
        let starts = marks.iter().filter_map(|&mark| *self.targets.get(mark as usize)?);
        for start in (!self.pieces.is_empty()).then_some(0).into_iter().chain(starts) {
            for piece in self.straight_from(start).take_while(|&piece| !run.pieces.contains(piece)) {
                let is_unreached = match self.pieces[piece].ending {
                    Ending::Decision => !self.exits_of(piece).any(|(_, exit)| took(exit)),
                    Ending::Call(callee) => callee.is_some_and(|callee| !has_entered(callee)),
                    Ending::Plain => false,
                };
                if is_unreached {
                    // So one of the calls on the way did not come back. The last is the furthest that it can have got.
                    match path.iter().rposition(|&it: &usize| matches!(self.pieces[it].ending, Ending::Call(_))) {
                        Some(call) => path.truncate(call + 1),
                        None => path.push(piece),
                    }
                    break;
                }
                path.push(piece);
                if matches!(self.pieces[piece].ending, Ending::Call(Some(callee)) if is_stuck(callee)) {
                    break;
                }
            }
            run.pieces.extend(path.drain(..));
        }
        let is_taken = |exit: &Exit| {
            if exit.mark.is_some() { took(exit) } else { exit.to.is_some_and(|to| run.pieces.contains(to)) }
        };
        let exits = run.pieces.ones().flat_map(|piece| self.exits_of(piece)).filter(|(_, exit)| is_taken(exit));
        run.exits.extend(exits.map(|(index, _)| index));
        run
    }
}
