//! Each test's requirements as bits, so that new coverage is a few population counts.
//!
//! The loops are compiled once for each family of CPU, and the right one is picked at run time.

use std::hint::select_unpredictable;

use multiversion::multiversion;

use super::suite::Suite;
use crate::matrix::Lists;

/// Dense rows are padded to whole vectors of this many words.
const LANES: usize = 8;

/// A set of requirements, as wide as the [`Bits`] that made it.
pub(super) type Covered = Vec<u64>;

/// Some tests' requirements, as the words of a bit set that are not zero.
pub(super) struct Words {
    /// Which words each test has.
    pub places: Lists,
    masks: Vec<u64>,
}

impl Words {
    pub fn new<'a>(rows: impl Iterator<Item = &'a [u32]>) -> Self {
        let (mut places, mut masks, mut row_places) = (Lists::default(), Vec::new(), Vec::new());
        for covers in rows {
            // Each id writes its word so far, and only a new word moves on, so there is no branch to mispredict.
            let start = masks.len();
            masks.resize(start + covers.len() + 1, 0);
            row_places.resize(covers.len() + 1, 0);
            let (row_masks, mut slot, mut place, mut mask) =
                (&mut masks[start..], 0, covers.first().map_or(0, |id| id / 64), 0);
            for id in covers {
                let is_new = id / 64 != place;
                (slot, place, mask) =
                    (slot + usize::from(is_new), id / 64, select_unpredictable(is_new, 0, mask) | 1 << (id % 64));
                (row_places[slot], row_masks[slot]) = (place, mask);
            }
            let count = covers.len().min(slot + 1);
            masks.truncate(start + count);
            places.push(row_places[..count].iter().copied());
        }
        Self { places, masks }
    }

    /// A test's words: where each is, and its bits.
    pub fn of(&self, test: usize) -> impl Iterator<Item = (usize, u64)> {
        self.places[test].iter().zip(&self.masks[self.places.span(test)]).map(|(&place, &mask)| (place as usize, mask))
    }

    pub fn mask(&self, test: usize, place: usize) -> u64 {
        self.places[test].binary_search(&(place as u32)).map_or(0, |index| self.masks[self.places.span(test)][index])
    }
}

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
        let Words { places: words, masks } = Words::new(suite.covers.iter());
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

    /// Folds `visit` over each test and its gain, in order, until `goal` requirements are covered.
    /// `covered` is scratch space.
    pub fn fold<T: Default>(
        &self,
        order: &[u32],
        goal: u32,
        covered: &mut [u64],
        visit: impl Fn(T, usize, u32) -> T,
    ) -> T {
        fold(self, order, goal, covered, visit)
    }

    #[inline(always)]
    fn strike_inline(&self, test: usize, covered: &mut [u64]) -> u32 {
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
fn fold<T: Default, V: Fn(T, usize, u32) -> T>(
    bits: &Bits,
    order: &[u32],
    goal: u32,
    covered: &mut [u64],
    visit: V,
) -> T {
    match (&bits.words, bits.width) {
        (None, 8) => fold_gains(order, goal, visit, InRegisters([0; 8], bits.masks.as_chunks().0)),
        (None, 16) => fold_gains(order, goal, visit, InRegisters([0; 16], bits.masks.as_chunks().0)),
        _ => {
            covered.fill(0);
            fold_gains(order, goal, visit, InMemory(covered, bits))
        }
    }
}

#[inline(always)]
fn fold_gains<T: Default>(
    order: &[u32],
    mut goal: u32,
    visit: impl Fn(T, usize, u32) -> T,
    mut covered: impl Strike,
) -> T {
    let mut folded = T::default();
    for &test in order {
        if goal == 0 {
            break;
        }
        let gain = covered.strike(test as usize);
        folded = visit(folded, test as usize, gain);
        goal -= gain;
    }
    folded
}

/// A covered set. It is a trait and not a closure so that it is sure to be inlined into each CPU's loop.
trait Strike {
    fn strike(&mut self, test: usize) -> u32;
}

struct InMemory<'a>(&'a mut [u64], &'a Bits);

impl Strike for InMemory<'_> {
    #[inline(always)]
    fn strike(&mut self, test: usize) -> u32 {
        self.1.strike_inline(test, self.0)
    }
}

/// A set so narrow that it never has to be stored, and the tests' rows.
struct InRegisters<'a, const WIDTH: usize>([u64; WIDTH], &'a [[u64; WIDTH]]);

impl<const WIDTH: usize> Strike for InRegisters<'_, WIDTH> {
    #[inline(always)]
    fn strike(&mut self, test: usize) -> u32 {
        let mut count = 0;
        for (word, &mask) in self.0.iter_mut().zip(&self.1[test]) {
            count += strike_word(mask, word);
        }
        count as u32
    }
}

#[inline(always)]
fn strike_word(mask: u64, word: &mut u64) -> u64 {
    let new = mask & !*word;
    *word |= mask;
    u64::from(new.count_ones())
}
