//! Crossovers and mutations of orders, after Larrañaga et al. (1999).
//!
//! Each crossover takes its random choices as arguments, so that it can be checked against a worked example.

use std::ops::Range;

use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use crate::engine::{Crossover, Mutation, Random};

/// Crosses orders of the tests `0..length`. It holds the scratch space, so that a child needs no allocation.
pub struct Crosser {
    /// A flag or a place for each test.
    marks: Vec<u32>,
    /// Tests waiting for a place, with one slot to spare.
    waiting: Vec<u32>,
    /// A coin for each place.
    coins: Vec<u64>,
}

fn is_heads(coins: &[u64], place: usize) -> bool {
    coins[place / 64] >> (place % 64) & 1 == 1
}

/// A run of one or more places.
fn random_run(length: usize, random: &mut Random) -> Range<usize> {
    let (a, b) = (random.random_range(0..length), random.random_range(0..length));
    a.min(b)..a.max(b) + 1
}

impl Crosser {
    pub fn new(length: usize) -> Self {
        Self { marks: vec![0; length], waiting: vec![0; length + 1], coins: vec![0; length.div_ceil(64)] }
    }

    pub fn cross(&mut self, kind: Crossover, mother: &[u32], father: &[u32], child: &mut [u32], random: &mut Random) {
        let length = child.len();
        self.coins.iter_mut().for_each(|coins| *coins = random.next_u64());
        match kind {
            Crossover::Cx => self.cycle(mother, father, child),
            Crossover::Mpx => {
                // The run has ten tests or more, and half of them or fewer, as far as the length allows both.
                let longest = length.div_ceil(2);
                let size = random.random_range(if longest > 10 { 10 } else { 1 }..=longest);
                let start = random.random_range(0..=length - size);
                self.maximal_preservative(mother, father, start..start + size, child);
            }
            Crossover::Ox1 => self.order(mother, father, random_run(length, random), child),
            Crossover::Ox2 => self.order_based(mother, father, child),
            Crossover::Pmx => self.partially_mapped(mother, father, random_run(length, random), child),
            Crossover::Pos => self.position_based(mother, father, child),
            Crossover::Vr => self.voting(mother, father, child, random),
        }
    }

    /// Each cycle of places comes whole from one parent: the father if the coin at its first place is heads.
    fn cycle(&mut self, mother: &[u32], father: &[u32], child: &mut [u32]) {
        const UNSET: u32 = u32::MAX;
        mother.iter().zip(0..).for_each(|(&test, place)| self.marks[test as usize] = place);
        child.fill(UNSET);
        for start in 0..child.len() {
            let (parent, mut place) = (if is_heads(&self.coins, start) { father } else { mother }, start);
            while child[place] == UNSET {
                child[place] = parent[place];
                place = self.marks[father[place] as usize] as usize;
            }
        }
    }

    /// The mother's run comes first, and then the other tests in the father's order.
    fn maximal_preservative(&mut self, mother: &[u32], father: &[u32], run: Range<usize>, child: &mut [u32]) {
        self.mark(mother, |place| run.contains(&place));
        let rest = self.gather(father.iter(), 0);
        child[..run.len()].copy_from_slice(&mother[run.clone()]);
        child[run.len()..].copy_from_slice(rest);
    }

    /// The mother's run stays in place. From its end, wrapping round, the others follow as they do in the father.
    fn order(&mut self, mother: &[u32], father: &[u32], run: Range<usize>, child: &mut [u32]) {
        self.mark(mother, |place| run.contains(&place));
        let (after, before) =
            self.gather(father[run.end..].iter().chain(&father[..run.end]), 0).split_at(child.len() - run.end);
        child[..run.start].copy_from_slice(before);
        child[run.end..].copy_from_slice(after);
        child[run.clone()].copy_from_slice(&mother[run]);
    }

    /// The mother, with the tests at the father's chosen places put in the father's order.
    fn order_based(&mut self, mother: &[u32], father: &[u32], child: &mut [u32]) {
        self.mark_by_coins(father);
        self.gather(father.iter(), 1);
        self.fill(mother, 1, child);
    }

    /// The father's tests at the chosen places, and the others in the mother's order.
    fn position_based(&mut self, mother: &[u32], father: &[u32], child: &mut [u32]) {
        self.mark_by_coins(father);
        self.gather(mother.iter(), 0);
        self.fill(father, 0, child);
    }

    /// The mother with the father's run. A test that the run displaces goes where its displacer was.
    fn partially_mapped(&mut self, mother: &[u32], father: &[u32], run: Range<usize>, child: &mut [u32]) {
        child.copy_from_slice(mother);
        mother.iter().zip(0..).for_each(|(&test, place)| self.marks[test as usize] = place);
        for place in run {
            let source = self.marks[father[place] as usize];
            self.marks[child[place] as usize] = source;
            child.swap(place, source as usize);
        }
    }

    /// Places where the parents agree stay, and the rest are shuffled.
    fn voting(&mut self, mother: &[u32], father: &[u32], child: &mut [u32], random: &mut Random) {
        self.mark(mother, |place| mother[place] == father[place]);
        let disputed = self.gather(mother.iter(), 0).len();
        self.waiting[..disputed].shuffle(random);
        self.fill(mother, 0, child);
    }

    fn mark(&mut self, order: &[u32], is_chosen: impl Fn(usize) -> bool) {
        order.iter().enumerate().for_each(|(place, &test)| self.marks[test as usize] = is_chosen(place).into());
    }

    fn mark_by_coins(&mut self, order: &[u32]) {
        for (tests, coins) in order.chunks(64).zip(&self.coins) {
            tests.iter().enumerate().for_each(|(place, &test)| self.marks[test as usize] = (coins >> place) as u32 & 1);
        }
    }

    /// Sets the tests that have this mark waiting, in order. Marks are random, so it does not branch on them.
    fn gather<'a>(&mut self, tests: impl Iterator<Item = &'a u32>, mark: u32) -> &[u32] {
        let mut count = 0;
        tests.for_each(|&test| {
            self.waiting[count] = test;
            count += usize::from(self.marks[test as usize] == mark);
        });
        &self.waiting[..count]
    }

    /// Copies `base`, with the waiting tests in place of those that have this mark.
    fn fill(&self, base: &[u32], mark: u32, child: &mut [u32]) {
        let mut next = 0;
        for (slot, &test) in child.iter_mut().zip(base) {
            let is_replaced = self.marks[test as usize] == mark;
            *slot = std::hint::select_unpredictable(is_replaced, self.waiting[next], test);
            next += usize::from(is_replaced);
        }
    }
}

pub fn mutate(kind: Mutation, order: &mut [u32], random: &mut Random) {
    let run = random_run(order.len(), random);
    match kind {
        Mutation::Em => order.swap(run.start, run.end - 1),
        Mutation::Sim => order[run].reverse(),
        Mutation::Sm => order[run].shuffle(random),
        Mutation::Ism if random.random() => displace(order, run.start..run.start + 1, run.end - 1),
        Mutation::Ism => displace(order, run.end - 1..run.end, run.start),
        Mutation::Dm | Mutation::Ivm => {
            if kind == Mutation::Ivm {
                order[run.clone()].reverse();
            }
            displace(order, run.clone(), random.random_range(0..=order.len() - run.len()));
        }
    }
}

/// Moves a run so that it starts at `start`.
fn displace(order: &mut [u32], run: Range<usize>, start: usize) {
    if start < run.start {
        order[start..run.end].rotate_right(run.len());
    } else {
        order[run.start..start + run.len()].rotate_left(run.len());
    }
}

#[cfg(test)]
mod tests;
