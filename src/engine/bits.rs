//! Each test's requirements as bits, so that new coverage is a few population counts.
//!
//! The loops are compiled once for each family of CPU, and the right one is picked at run time.

use multiversion::multiversion;

use super::suite::Suite;
use crate::matrix::Lists;

/// Dense rows are padded to whole vectors of this many words.
const LANES: usize = 8;

/// A set of requirements, as wide as the [`Bits`] that made it.
pub(super) type Covered = Vec<u64>;

pub(super) struct Bits {
    /// The words in a set.
    width: usize,
    masks: Vec<u64>,
    /// `None` if each test has `width` masks. Otherwise a test has only those that are not zero, and this says
    /// which words they are: a test's neighbouring requirements tend to have neighbouring ids.
    words: Option<Lists>,
}

impl Bits {
    pub fn new(suite: &Suite) -> Self {
        let width = suite.requirements.div_ceil(64).next_multiple_of(LANES);
        let (mut masks, mut words) = (Vec::new(), Lists::default());
        for covers in suite.covers.iter() {
            words.push(covers.chunk_by(|a, b| a / 64 == b / 64).map(|run| {
                masks.push(run.iter().fold(0, |mask, id| mask | 1 << (id % 64)));
                run[0] / 64
            }));
        }
        if suite.len() * width > LANES / 2 * (masks.len() + 2 * suite.len()) {
            return Self { width, masks, words: Some(words) };
        }
        let mut dense = vec![0; suite.len() * width];
        let places = words.iter().enumerate().flat_map(|(test, words)| words.iter().map(move |&word| (test, word)));
        places.zip(masks).for_each(|((test, word), mask)| dense[test * width + word as usize] = mask);
        Self { width, masks: dense, words: None }
    }

    pub fn nothing(&self) -> Covered {
        vec![0; self.width]
    }

    pub fn holds(covered: &[u64], requirement: usize) -> bool {
        covered[requirement / 64] >> (requirement % 64) & 1 == 1
    }

    /// The mean work of one [`gain`](Self::gain).
    pub fn steps_per_test(&self) -> usize {
        self.words.as_ref().map_or(self.width / 4, |words| self.masks.len() / words.len().max(1)) + 1
    }

    /// How many of the test's requirements are not in `covered`.
    pub fn gain(&self, test: usize, covered: &[u64]) -> u32 {
        gain(self, test, covered)
    }

    /// Adds the test's requirements to `covered`, and returns how many were new.
    pub fn strike(&self, test: usize, covered: &mut [u64]) -> u32 {
        strike(self, test, covered)
    }

    /// Empties every word of `covered` that the test has a bit in.
    pub fn wipe(&self, test: usize, covered: &mut [u64]) {
        match &self.words {
            Some(words) => words[test].iter().for_each(|&word| covered[word as usize] = 0),
            None => covered.fill(0),
        }
    }

    /// Runs the tests in order until `goal` requirements are covered, and calls `visit` with each test and its gain.
    pub fn sweep(&self, order: &[u32], goal: u32, covered: &mut [u64], visit: impl FnMut(usize, u32)) {
        sweep(self, order, goal, covered, visit);
    }

    #[inline(always)]
    fn strike_inline(&self, test: usize, covered: &mut [u64]) -> u32 {
        let strike_word = |mask: u64, word: &mut u64| {
            let new = mask & !*word;
            *word |= mask;
            u64::from(new.count_ones())
        };
        let mut counts = [0; LANES];
        match &self.words {
            Some(words) => {
                for (&mask, &word) in self.masks[words.span(test)].iter().zip(&words[test]) {
                    counts[0] += strike_word(mask, &mut covered[word as usize]);
                }
                return counts[0] as u32;
            }
            None => {
                let masks = self.masks[test * self.width..][..self.width].as_chunks::<LANES>().0;
                for (&masks, words) in masks.iter().zip(covered.as_chunks_mut::<LANES>().0) {
                    (0..LANES).for_each(|lane| counts[lane] += strike_word(masks[lane], &mut words[lane]));
                }
            }
        }
        counts.iter().sum::<u64>() as u32
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vpopcntdq+popcnt", "x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn gain(bits: &Bits, test: usize, covered: &[u64]) -> u32 {
    let mut count = 0;
    match &bits.words {
        Some(words) => {
            for (mask, &word) in bits.masks[words.span(test)].iter().zip(&words[test]) {
                count += u64::from((mask & !covered[word as usize]).count_ones());
            }
        }
        None => {
            for (mask, word) in bits.masks[test * bits.width..][..bits.width].iter().zip(covered) {
                count += u64::from((mask & !word).count_ones());
            }
        }
    }
    count as u32
}

#[multiversion(targets("x86_64+avx512f+avx512vpopcntdq+popcnt", "x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn strike(bits: &Bits, test: usize, covered: &mut [u64]) -> u32 {
    bits.strike_inline(test, covered)
}

#[multiversion(targets("x86_64+avx512f+avx512vpopcntdq+popcnt", "x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn sweep<V: FnMut(usize, u32)>(bits: &Bits, order: &[u32], mut goal: u32, covered: &mut [u64], mut visit: V) {
    covered.fill(0);
    for &test in order {
        if goal == 0 {
            break;
        }
        let gain = bits.strike_inline(test as usize, covered);
        visit(test as usize, gain);
        goal -= gain;
    }
}
